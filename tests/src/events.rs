//! Events to send.

use std::ops::Range;

use hookfold_generators::history::History;
use serde_json::{Value, json};

/// 2026-01-01T00:00:00Z
pub const START: i64 = 1_767_225_600;

/// In seconds after [`START`].
pub fn now() -> i64 {
    chrono::Utc::now().timestamp() - START
}

/// A generic event, `second` seconds after [`START`], whose id follows from the rest.
pub fn generic(kind: &str, second: i64, data: Value) -> Value {
    let id = format!("{}-{kind}-{second}", data["id"].as_str().unwrap());
    json!({"id": id, "type": kind, "created": START + second, "data": data})
}

/// A generic payment of 10 euros enters `state`.
pub fn payment(id: &str, state: &str, second: i64) -> Value {
    generic(&format!("payment.{state}"), second, json!({"id": id, "amount": 1000, "currency": "eur"}))
}

/// As [`payment`], by a customer whose `name` is in the metadata.
pub fn purchase(id: &str, customer: &str, name: &str) -> Value {
    let data =
        json!({"id": id, "amount": 1000, "currency": "eur", "customer_id": customer, "metadata": {"name": name}});
    generic("payment.captured", 0, data)
}

/// A generic refund of one cent, `number` seconds after [`START`].
pub fn refund(payment: &str, number: i64) -> Value {
    let data = json!({"id": format!("{payment}_{number}"), "payment_id": payment, "amount": 1, "currency": "eur"});
    generic("refund.succeeded", number, data)
}

/// A generic payout, and the balance entry that it is made of. No generated history has those.
pub fn payout_with_entry() -> [Value; 2] {
    [
        generic("payout.paid", 0, json!({"id": "po_1", "amount": 970, "currency": "eur"})),
        generic("balance_entry.available", 0, json!({"id": "be_1", "payout_id": "po_1", "gross": 1000, "fee": 30})),
    ]
}

/// A generic subscription whose quantity rises by one each second, from 1.
pub fn subscription_updates(id: &str, count: usize) -> Vec<Value> {
    (1..=count as i64)
        .map(|number| generic("subscription.active", number, json!({"id": id, "quantity": number})))
        .collect()
}

/// Stripe's totals after each of so many refunds of one cent, a hundred to a second.
pub fn running_totals(charge: &str, count: i64) -> Vec<Value> {
    let event = |total: i64| {
        let object = json!({
            "id": charge, "object": "charge", "status": "succeeded", "captured": true, "currency": "eur",
            "amount": 1_000_000, "amount_refunded": total, "created": START,
        });
        let data = json!({"object": object, "previous_attributes": {"amount_refunded": total - 1}});
        let id = format!("evt_{charge}_{total}");
        json!({"id": id, "object": "event", "type": "charge.refunded", "created": START + total / 100, "data": data})
    };
    (1..=count).map(event).collect()
}

/// The Stripe histories of these seeds, as one.
pub fn histories(seeds: Range<u64>) -> History {
    seeds.map(History::generate).collect()
}

/// A generic payment that is unreadable while `order_id` is its source's `reference_key`.
pub fn unreadable(id: &str, metadata: &str) -> Value {
    let metadata = json!({"order_id": "x".repeat(3000), "note": metadata});
    generic("payment.captured", 0, json!({"id": id, "amount": 1000, "currency": "eur", "metadata": metadata}))
}

/// Makes [`unreadable`] events readable, as a release that fixes a decoder would.
pub const FIX: &str = "sources.generic.reference_key = 'cart'\n";
