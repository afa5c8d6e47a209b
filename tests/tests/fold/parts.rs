//! An order that is paid in parts, and a dispute that is made of several chargebacks.

use hookfold_tests::{
    providers::{paddle, paypal, with},
    scenario::orders,
};
use serde_json::{Value, json};

use crate::run::{Run, decode};

/// These columns of the table's one row, which must be the same in every order of arrival.
fn columns(provider: &str, events: &[Value], table: &str, names: &str) -> Value {
    let events = decode(provider, events);
    let rows = Run::at_once(&events).rows();
    orders(&events, 20).into_iter().for_each(|order| assert_eq!(Run::of(order).rows(), rows));
    let row = rows.iter().find(|row| row["table"] == table).unwrap();
    names.split(' ').map(|name| row[name].clone()).collect()
}

/// An order with units of these amounts. Each capture is its id, its status and its amount.
fn checkout(units: &[Option<&str>], captures: &[(&str, &str, &str)]) -> Value {
    let amount = |value: Option<&str>| json!({"amount": value.map(|it| json!({"value": it, "currency_code": "USD"}))});
    let units = json!({"purchase_units": Vec::from_iter(units.iter().copied().map(amount))});
    let mut events = vec![paypal::event("CHECKOUT.ORDER.APPROVED", "order", "APPROVED", 0, units)];
    for (second, (id, status, value)) in (1..).zip(captures) {
        let more = with(amount(Some(value)), json!({"supplementary_data": {"related_ids": {"order_id": "order"}}}));
        events.push(paypal::event(&format!("PAYMENT.CAPTURE.{status}"), id, status, second, more));
    }
    columns("paypal", &events, "checkouts", "state amount in_doubt")
}

#[test]
fn an_order_is_paid_once_the_captures_that_stand_cover_its_units() {
    let two = [Some("100.00"), Some("50.00")];
    let [first, second] = [("a", "COMPLETED", "100.00"), ("b", "COMPLETED", "50.00")];
    let [held, denied] = [("a", "PENDING", "100.00"), ("a", "DENIED", "100.00")];
    let second_denied = ("b", "DECLINED", "50.00");
    assert_eq!(checkout(&two, &[first, second]), json!(["paid", 15_000, false]));
    assert_eq!(checkout(&two, &[first, held, denied, second]), json!(["completed", 15_000, false]));
    assert_eq!(checkout(&two, &[held, second_denied]), json!(["completed", 15_000, false]));
    assert_eq!(checkout(&two, &[denied, second_denied]), json!(["failed", 15_000, false]));
    assert_eq!(checkout(&two[..1], &[first, held]), json!(["paid", 10_000, false]));
    assert_eq!(checkout(&two[..1], &[first, held, denied]), json!(["failed", 10_000, false]));

    let without_total = [Some("100.00"), None];
    assert_eq!(checkout(&without_total, &[first, second_denied]), json!(["completed", null, false]));
    assert_eq!(checkout(&without_total, &[first, second]), json!(["paid", null, false]));
}

/// Each adjustment is its id, its action, its status and its amount. Other fields go on the last.
fn dispute(adjustments: &[&str], last: Value) -> Value {
    let mut events = vec![paddle::event("transaction.completed", 0, paddle::transaction("txn_1", "completed", &[], 0))];
    for (second, words) in (1..).zip(adjustments) {
        let [id, action, status, amount] = Vec::from_iter(words.split(' '))[..] else { panic!("{words}") };
        let more = if events.len() == adjustments.len() { last.clone() } else { json!({}) };
        events.push(paddle::event(
            "adjustment.updated",
            second,
            with(paddle::adjustment(id, action, status, amount, second), more),
        ));
    }
    columns("paddle", &events, "disputes", "state amount amount_lost doubt")
}

#[test]
fn chargebacks_add_up_and_each_reversal_counts_once() {
    let [first, second] = ["a chargeback approved 200", "b chargeback approved 300"];
    let marked = "b chargeback reversed 300";
    let cases: [(&[&str], Value); 5] = [
        (&[first, "b chargeback pending_approval 300"], json!(["lost", 500, 200, null])),
        (&[first, second, "c chargeback_reverse approved 300", marked], json!(["lost", 500, 200, null])),
        (&[first, second, "c chargeback_reverse approved 200", marked], json!(["won", 500, null, null])),
        (&[first, second, "c chargeback_reverse approved 150", marked], json!(["lost", 500, 350, null])),
        (&[second, "c chargeback_reverse approved 100", marked], json!(["lost", 300, 200, null])),
    ];
    for (adjustments, expected) in cases {
        assert_eq!(dispute(adjustments, json!({})), expected, "{adjustments:?}");
    }
    assert_eq!(dispute(&[first, second], json!({"totals": null})), json!(["lost", null, null, "unknown_amount"]));
    assert_eq!(
        dispute(&[first, second], json!({"currency_code": "JPY"})),
        json!(["lost", null, null, "mixed_currencies"])
    );
}
