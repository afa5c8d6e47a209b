//! Stripe events of one object that share a second.

use crate::{run::Run, script};

fn check(script: &str) {
    script::check("stripe", script);
}

#[test]
fn a_cycle_is_chained_from_the_snapshot_before_it() {
    check(
        "1 customer.subscription.created status=active
         2 customer.subscription.updated status=past_due was.status=active
         2 customer.subscription.updated status=active was.status=past_due
         2 customer.subscription.updated status=paused was.status=active
         => subscriptions sub state=paused",
    );
}

#[test]
fn a_tie_that_nothing_decides_is_in_doubt_until_a_later_snapshot() {
    let tie = "2 customer.subscription.updated status=past_due was.status=active
               2 customer.subscription.updated status=active was.status=past_due\n";
    check(&format!("{tie} => subscriptions sub in_doubt=true"));
    let again = tie.replace("2 ", "3 ");
    check(&format!("{tie} {again} => subscriptions sub in_doubt=true"));
    check(&format!("{tie} 3 customer.subscription.updated status=active\n => subscriptions sub state=active"));
}

#[test]
fn a_steps_own_event_may_come_a_second_after_its_update() {
    check(
        "1 customer.subscription.updated status=paused was.status=trialing
         2 customer.subscription.paused status=paused
         2 customer.subscription.updated status=active was.status=paused
         2 customer.subscription.resumed status=active
         => subscriptions sub state=active in_doubt=false",
    );
}

#[test]
fn two_events_for_one_change_stay_together() {
    check(
        "1 customer.subscription.created status=incomplete
         1 customer.subscription.updated status=active was.status=incomplete
         1 customer.subscription.updated status=active was.status=incomplete
         1 customer.subscription.updated status=past_due was.status=active
         => subscriptions sub state=past_due",
    );
}

#[test]
fn a_snapshot_that_changes_nothing_goes_where_it_fits() {
    check(
        "1 customer.subscription.created status=trialing
         2 customer.subscription.trial_will_end status=trialing
         2 customer.subscription.updated status=active was.status=trialing
         2 customer.subscription.updated status=active metadata={\"a\":1} was.metadata={}
         => subscriptions sub state=active metadata={\"a\":1}",
    );
}

#[test]
fn a_step_comes_before_an_update_that_only_shows_it() {
    check(
        r#"1 charge.succeeded metadata={}
           1 charge.updated metadata={"order_id":"o"} was.metadata={"order_id":null}
           => payments pi state=captured reference=o"#,
    );
    check(
        "1 invoice.created status=draft
         1 invoice.finalized status=open next_payment_attempt=1767225600
         1 invoice.payment_action_required status=open
         => invoices in state=open next_attempt_at=null",
    );
}

#[test]
fn counters_rise() {
    check(
        "1 invoice.finalized status=open attempt_count=0
         1 invoice.payment_failed status=open attempt_count=1
         1 invoice.payment_failed status=open attempt_count=2
         => invoices in state=open attempt_count=2",
    );
    check(
        "1 charge.succeeded
         1 charge.updated amount_refunded=100
         1 charge.refunded amount_refunded=300
         1 charge.refunded amount_refunded=1000 refunded=true
         => payments pi state=refunded amount_refunded=1000",
    );
}

#[test]
fn the_last_capture_follows_one_that_left_the_hold_open() {
    check(
        "1 payment_intent.amount_capturable_updated status=requires_capture amount_received=700
         1 payment_intent.succeeded status=succeeded amount_received=700
         => payments pi state=captured provider_status=succeeded amount_captured=700",
    );
}

#[test]
fn a_capture_comes_before_the_refunds_of_its_second() {
    check(
        "1 charge.succeeded
         1 charge.refunded amount_refunded=1000 refunded=true
         1 charge.updated was.amount_refunded=1000 was.refunded=true
         => payments pi state=captured",
    );
}

#[test]
fn one_way_steps_need_no_previous_values() {
    check(
        "1 payment_intent.created status=requires_payment_method
         1 payment_intent.payment_failed status=requires_payment_method last_payment_error={}
         1 payment_intent.requires_action status=requires_action
         1 payment_intent.amount_capturable_updated status=requires_capture
         1 payment_intent.canceled status=canceled
         => payments pi state=canceled",
    );
    check(
        "1 charge.dispute.created status=needs_response
         1 charge.dispute.updated status=under_review
         1 charge.dispute.closed status=lost
         1 charge.dispute.closed status=won
         => disputes dp state=won
         => payments pi state=captured dispute_state=won",
    );
    check(
        "1 charge.pending status=pending
         1 charge.failed status=failed failure_code=declined
         => payments pi state=failed failure_code=declined amount_captured=0",
    );
}

#[test]
fn a_long_chain_is_followed_up_to_the_limit_and_doubted_past_it() {
    for (updates, in_doubt) in [(128, false), (129, true)] {
        // Event ids rise while time goes back, so the order of ids ends at the first update.
        let update =
            |n| format!("2 customer.subscription.updated status=active trial_end={n} was.trial_end={}\n", n - 1);
        let script: String = (1..=updates).rev().map(update).collect();
        let events =
            script::events("stripe", &format!("{script}1 customer.subscription.created status=active trial_end=0"));
        let row = Run::at_once(&events).rows().remove(0);
        let trial_end = if in_doubt { "1970-01-01T00:00:01Z" } else { "1970-01-01T00:02:08Z" };
        assert_eq!((&row["in_doubt"], &row["trial_end"]), (&in_doubt.into(), &trial_end.into()));
    }
}
