//! How a Stripe payment gathers its intent, charges, refunds and disputes.

use crate::script;

fn check(script: &str) {
    script::check("stripe", script);
}

/// The same, in an API version that reports a released hold as a refund.
fn check_before_basil(script: &str) {
    let dated = |line: &str| format!("{line}{}\n", if line.contains("=>") { "" } else { " ^api_version=2024-06-20" });
    check(&script.lines().map(dated).collect::<String>());
}

#[test]
fn a_refund_or_dispute_that_names_only_a_charge_waits_for_it() {
    let children = "2 refund.created payment_intent=null amount=100
                    3 charge.dispute.created payment_intent=null status=needs_response\n";
    check(&format!("{children} => refunds re payment_id=null\n => disputes dp payment_id=null"));
    for (charge, payment) in [("payment_intent=pi", "pi"), ("payment_intent=null", "ch")] {
        check(&format!(
            "1 charge.succeeded {charge}
             {children}
             => refunds re payment_id={payment}
             => disputes dp payment_id={payment}
             => payments {payment} state=partially_refunded amount_refunded=100 dispute_state=open"
        ));
    }
}

#[test]
fn evidence_of_a_capture_outruns_a_lagging_intent() {
    let lagging = "1 payment_intent.payment_failed status=requires_payment_method last_payment_error={\"code\":\"no\"}";
    check(&format!("{lagging}\n => payments pi state=failed failure_code=no"));
    check(&format!("{lagging}\n 2 charge.succeeded\n => payments pi state=captured failure_code=null"));
    check(&format!(
        "{lagging}\n 2 charge.dispute.created status=lost\n => payments pi state=captured\n => disputes dp"
    ));
    // The captured amount is unknown, so the refund is not known to be full.
    check(&format!(
        "{lagging}\n 2 refund.created\n => payments pi state=partially_refunded in_doubt=true\n => refunds re"
    ));
}

#[test]
fn without_an_intent_the_best_charge_speaks() {
    check(
        "1 charge.succeeded
         2 charge.failed id=other status=failed captured=false amount_captured=0 failure_code=no
         => payments pi state=captured failure_code=null amount_captured=1000",
    );
}

#[test]
fn a_pending_debit_is_pending_whatever_its_flag_says() {
    check("1 charge.pending status=pending\n => payments pi state=pending amount_captured=0");
}

#[test]
fn an_intent_that_restates_its_success_undoes_no_refund() {
    check(
        "1 charge.refunded amount_refunded=1000 refunded=true
         2 payment_intent.succeeded status=succeeded amount_received=1000
         => payments pi state=refunded amount_refunded=1000",
    );
}

#[test]
fn a_capture_and_a_cancellation_contradict_each_other() {
    check(
        "1 payment_intent.canceled status=canceled
         2 charge.succeeded ! capture_after_cancel
         => payments pi state=canceled amount_captured=0 in_doubt=true",
    );
    check(
        "1 charge.succeeded
         2 payment_intent.canceled status=canceled ! cancel_after_capture
         => payments pi state=captured in_doubt=true",
    );
}

#[test]
fn a_lapsed_hold_stays_canceled() {
    check(
        "1 charge.succeeded captured=false amount_captured=0
         2 charge.expired captured=false amount_captured=0
         3 charge.updated captured=false amount_captured=0
         => payments pi state=canceled",
    );
}

#[test]
fn a_refund_may_come_between_two_captures() {
    check(
        "1 charge.captured amount_captured=300
         1 payment_intent.amount_capturable_updated status=requires_capture amount_received=300
         2 refund.created amount=300
         3 charge.captured amount_captured=800 amount_refunded=300
         => payments pi state=partially_refunded amount_captured=800 amount_refunded=300
         => refunds re",
    );
}

#[test]
fn the_running_total_is_corrected_for_what_came_after_it() {
    // The first 300 belong to a refund whose own events are lost.
    let start = "1 charge.refunded amount_refunded=500
                 2 refund.created id=after amount=100 created=1767225602
                 3 refund.failed id=counted amount=200 status=failed
                 => refunds after
                 => refunds counted state=failed
                 => payments pi state=partially_refunded amount_refunded=400\n";
    check(start);
    check(&format!("{start} 3 charge.updated amount_refunded=400 was.amount_refunded=600"));
    check(&format!("{start} 4 charge.updated amount_refunded=400"));
}

#[test]
fn a_failure_is_taken_off_once_when_only_previous_values_show_that_the_total_fell() {
    check(
        "3 refund.failed amount=200 status=failed
         3 charge.updated amount_refunded=300 was.amount_refunded=500
         => refunds re state=failed
         => payments pi state=partially_refunded amount_refunded=300",
    );
}

#[test]
fn a_refunds_own_events_outrank_its_copy() {
    let copy = r#"refunds={"data":[{"id":"re","amount":400,"status":"succeeded"}]}"#;
    check_before_basil(&format!(
        "1 charge.refunded amount_refunded=400 {copy}
         2 charge.refund.updated amount=400 status=failed
         3 charge.updated {copy}
         => payments pi state=captured amount_refunded=0
         => refunds re state=failed payment_id=pi"
    ));
}

#[test]
fn a_released_hold_is_no_refund() {
    let refunds = "2 refund.created id=hold amount=500 created=1767225602
                   3 refund.created amount=500 created=1767225603";
    let rows = "=> payments pi state=refunded amount=1000 amount_captured=500 amount_refunded=500\n => refunds re";
    check_before_basil(&format!("1 charge.captured amount_captured=500\n {refunds}\n {rows}"));
    check_before_basil(&format!(
        "1 payment_intent.succeeded status=succeeded amount_received=500\n {refunds}\n {rows}"
    ));
    check_before_basil("1 payment_intent.canceled status=canceled\n 1 refund.created\n => payments pi state=canceled");
}

#[test]
fn before_basil_a_refund_proves_no_capture() {
    check_before_basil("2 refund.created\n => refunds re payment_id=pi");
    check_before_basil(
        "1 payment_intent.amount_capturable_updated status=requires_capture
         2 refund.created
         => payments pi state=authorized amount_refunded=0
         => refunds re",
    );
}

#[test]
fn from_basil_on_a_refund_of_the_uncaptured_amount_is_a_refund() {
    check(
        "1 charge.captured amount_captured=700
         2 refund.created amount=300
         2 charge.refunded amount_captured=700 amount_refunded=300
         => payments pi state=partially_refunded amount_refunded=300
         => refunds re",
    );
}

#[test]
fn a_hold_stays_a_hold_when_the_api_version_changes() {
    check(
        "1 charge.captured amount_captured=700 amount_refunded=300 ^api_version=2024-06-20
         1 refund.created id=hold amount=300 ^api_version=2024-06-20
         5 refund.created amount=100 created=1767225605
         5 charge.refunded amount_captured=700 amount_refunded=100
         => payments pi state=partially_refunded amount_refunded=100
         => refunds re",
    );
}

#[test]
fn the_dispute_that_matters_most_gives_the_state() {
    let cases = [
        ("lost", "appeal_under_review", "under_review"),
        ("won", "lost", "lost"),
        ("prevented", "won", "won"),
        ("prevented", "warning_closed", "closed"),
    ];
    for (one, other, state) in cases {
        check(&format!(
            "1 charge.succeeded
             2 charge.dispute.updated id=a status={one}
             3 charge.dispute.updated id=b status={other}
             => payments pi state=captured amount_refunded=0 dispute_state={state}
             => disputes a
             => disputes b"
        ));
    }
}
