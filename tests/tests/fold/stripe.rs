//! What Stripe's other objects, its links and its envelope mean.

use hookfold_machines::{Kind, Time};
use hookfold_providers::{Ignored, Options};
use serde_json::json;

use crate::{
    run::{Run, decode_with},
    script,
};

fn check(script: &str) {
    script::check("stripe", script);
}

#[test]
fn a_link_makes_no_row_and_reaches_one_that_comes() {
    let link = r#"2 invoice_payment.paid payment={"payment_intent":"pi"}"#;
    check(link);
    check("1 invoice.paid status=paid\n => invoices in payment_ids=null");
    check(&format!("1 invoice.paid status=paid\n {link}\n => invoices in payment_ids=[\"pi\"]"));
}

#[test]
fn a_checkouts_reference_outranks_metadata() {
    check(
        r#"1 payment_intent.succeeded status=succeeded metadata={"order_id":"from_metadata"}
           1 customer.subscription.created status=active
           2 checkout.session.completed payment_status=paid client_reference_id=order payment_intent=pi subscription=sub
           => payments pi reference=order
           => subscriptions sub reference=order
           => checkouts cs state=paid reference=order"#,
    );
}

#[test]
fn a_paid_invoice_and_a_won_dispute_are_final() {
    check(
        "1 invoice.paid status=paid
         2 invoice.updated status=open ! invoice_already_closed
         => invoices in state=paid in_doubt=true",
    );
    check(
        "1 charge.dispute.closed status=won payment_intent=null
         2 charge.dispute.closed status=lost payment_intent=null ! dispute_already_won
         => disputes dp state=won in_doubt=true",
    );
}

#[test]
fn the_monthly_amount_leaves_out_metered_items_and_is_null_if_a_price_is_unknown() {
    let item = |amount, recurring| json!({"quantity": 3, "price": {"unit_amount": amount, "recurring": recurring}});
    let yearly = item(Some(1200), json!({"interval": "year"}));
    let cases = [
        (item(Some(300), json!({"interval": "month", "interval_count": 3})), "600"),
        (item(Some(50), json!({"interval": "month", "usage_type": "metered"})), "300"),
        (item(None, json!({"interval": "month"})), "null"),
    ];
    for (second, monthly) in cases {
        let items = json!({"data": [yearly, second]});
        check(&format!(
            "1 customer.subscription.created status=active items={items}
             => subscriptions sub quantity=3 monthly_amount={monthly}"
        ));
    }
}

#[test]
fn options_choose_the_mode_and_the_reference_key() {
    let mut options = Options::default();
    (options.livemode, options.reference_key) = (Some(true), "cart".into());
    let decode = |line: &str| decode_with("stripe", &script::event("stripe", line), &options);

    assert_eq!(decode("1 charge.succeeded ^livemode=false").ignored, Some(Ignored::OtherMode));
    let live = decode(r#"1 charge.succeeded ^livemode=true ^account=acct metadata={"cart":7,"order_id":"no"}"#);
    let row = Run::of([&live]).rows().remove(0);
    assert_eq!(json!([row["livemode"], row["account"], row["reference"]]), json!([true, "acct", "7"]));
}

#[test]
fn a_thin_event_is_ignored() {
    let thin = json!({
        "id": "evt", "object": "v2.core.event", "type": "v1.charge.succeeded", "created": "2026-01-05T14:22:29.123Z",
        "related_object": {"id": "ch", "type": "charge", "url": "/v1/charges/ch"},
    });
    assert_eq!(decode_with("stripe", &thin, &Options::default()).ignored, Some(Ignored::ThinEvent));
}

#[test]
fn todays_refund_of_an_unseen_old_payment_announces_the_refund_and_no_capture() {
    // The charge was made at second 0.
    let live_since = Time::try_from(json!("2026-01-01T00:01:00Z")).unwrap();
    let events = script::events(
        "stripe",
        "100 refund.created created=1767225700
         100 charge.refunded amount_refunded=1000 refunded=true was.amount_refunded=0 was.refunded=false
         101 charge.updated amount_refunded=1000 refunded=true",
    );
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let run = Run::live_since(Some(live_since), order.map(|index| &events[index]));
        let announced = run.first_reached(Kind::PAYMENT, "pi");
        assert!(announced.contains(&"refunded") && !announced.contains(&"captured"), "{order:?}: {announced:?}");
        assert_eq!(run.first_reached(Kind::REFUND, "re"), ["succeeded"]);
    }
    assert_eq!(Run::of(&events).shipped(), ["pi"], "without live_since the refund implies the capture");
}
