//! The generic provider. Where a line gives no id, it is `x`.

use hookfold_providers::{Ignored, Meaning, Options};
use hookfold_tests::scenario::provider_named;
use serde_json::json;

use crate::{
    run::{Run, decode},
    script,
};

fn check(script: &str) {
    script::check("generic", script);
}

#[test]
fn refunded_captured_authorised_in_that_order_end_as_refunded() {
    let arrivals = "3 payment.refunded
                    2 payment.captured amount=1000
                    1 payment.authorised amount=1000 currency=eur";
    check(&format!("{arrivals}\n=> payments x state=refunded currency=EUR amount_captured=1000 amount_refunded=1000"));

    let events = script::events("generic", arrivals);
    let run = Run::of(&events);
    let history = run.entities.values().flat_map(|payment| payment.transitions()).map(|step| step.state);
    assert_eq!(history.collect::<Vec<_>>(), ["authorized", "captured", "refunded"]);
    assert_eq!(run.late, [events[1].id.clone(), events[2].id.clone()]);
    assert_eq!(run.shipped(), ["x"]);
}

#[test]
fn a_capture_dated_after_the_refund_is_rejected() {
    check(
        "1 payment.authorised amount=1000
         2 payment.refunded
         3 payment.captured amount=1000 ! capture_after_full_refund
         => payments x state=refunded amount_refunded=1000 in_doubt=true",
    );
    check(
        "1 payment.captured amount=1000
         2 refund.succeeded id=r payment_id=x amount=1000
         3 payment.captured amount=1000 ! capture_after_full_refund
         => payments x state=refunded in_doubt=true
         => refunds r state=succeeded",
    );
}

#[test]
fn a_rejection_keeps_the_row_in_doubt_after_later_events() {
    check(
        "1 subscription.cancelled
         2 subscription.active ! subscription_already_ended
         3 subscription.canceled
         => subscriptions x state=canceled in_doubt=true",
    );
}

#[test]
fn steps_of_one_second_go_forwards() {
    check(
        "1 payment.pending amount=1000
         1 payment.authorized amount=1000
         1 payment.captured amount=700
         1 payment.partially_refunded amount_refunded=100
         1 payment.partially_refunded amount_refunded=300
         => payments x state=partially_refunded amount=1000 amount_captured=700 amount_refunded=300",
    );
}

#[test]
fn sequence_outranks_time_only_if_every_event_has_one() {
    check(
        "9 subscription.active ^sequence=1
         1 subscription.past_due ^sequence=2
         => subscriptions x state=past_due",
    );
    check(
        "1 subscription.past_due ^sequence=2
         5 subscription.paused
         9 subscription.active ^sequence=1
         => subscriptions x state=active",
    );
}

#[test]
fn an_omitted_field_keeps_its_value_and_null_clears_it() {
    check(
        "1 subscription.trialing customer_id=c trial_end=1767225600 reference=order
         2 subscription.active trial_end=null
         => subscriptions x state=active customer_id=c reference=order trial_end=null",
    );
    for (later, payment_ids) in [("", r#"["a"]"#), (r#"payment_ids=["b"]"#, r#"["b"]"#), ("payment_ids=null", "null")] {
        check(&format!(
            r#"1 invoice.open payment_ids=["a"]
               2 invoice.paid {later}
               => invoices x payment_ids={payment_ids}"#
        ));
    }
}

#[test]
fn an_unknown_status_keeps_the_state_and_doubts_it_until_the_next_event() {
    check("1 payment.frozen\n => payments x state=null provider_status=frozen in_doubt=true");
    let frozen = "1 payment.authorized\n 2 payment.frozen\n";
    check(&format!("{frozen} => payments x state=authorized provider_status=frozen in_doubt=true"));
    check(&format!("{frozen} 3 payment.captured\n => payments x state=captured"));
}

#[test]
fn refunds_that_overflow_are_rejected() {
    check(
        "1 refund.succeeded id=a payment_id=x amount=9223372036854775807
         2 refund.succeeded id=b payment_id=x amount=1 ! refunds_overflow
         => payments x amount_refunded=9223372036854775807 in_doubt=true
         => refunds a
         => refunds b",
    );
}

#[test]
fn a_checkouts_reference_reaches_its_payment() {
    check(
        "1 payment.captured amount=5
         2 checkout.paid id=c payment_id=x subscription_id=unseen reference=order
         => payments x reference=order
         => checkouts c state=paid",
    );
}

#[test]
fn the_envelope_takes_either_id_and_needs_a_time() {
    let mut event =
        json!({"event_id": "e", "type": "payment.failed", "created": "2026-01-05T15:22:29+01:00", "data": {"id": "x"}});
    let decoded = decode("generic", [&event]);
    assert_eq!(decoded[0].id.as_str(), "e");
    assert_eq!(Run::of(&decoded).rows()[0]["updated_at"], "2026-01-05T14:22:29Z");

    event.as_object_mut().unwrap().remove("created");
    let decoded =
        provider_named("generic").read(event.to_string().as_bytes(), &Default::default(), &Options::default());
    assert!(matches!(decoded.meaning, Meaning::Unreadable(why) if why.to_string() == "created is missing"));

    event["type"] = "customer.created".into();
    assert_eq!(decode("generic", [&event])[0].ignored, Some(Ignored::UntrackedObject));
}

#[test]
fn a_refund_is_known_to_be_partial_only_as_far_as_the_sender_has_said_so() {
    let partial = "1 payment.partially_refunded amount=900 amount_refunded=200";
    check(&format!("{partial}\n=> payments x state=partially_refunded amount_captured=null"));
    check(&format!(
        "{partial}
         2 refund.succeeded id=r payment_id=x amount=700
         => payments x amount_refunded=900 in_doubt=true doubt=unknown_amount
         => refunds r"
    ));
}
