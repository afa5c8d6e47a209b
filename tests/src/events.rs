//! Events to send.

use std::ops::Range;

use hookfold_sandbox::history::History;
use serde_json::{Value, json};

/// 2026-01-01T00:00:00Z
pub const START: i64 = 1_767_225_600;

/// A generic event, `second` seconds after [`START`], whose id follows from the rest.
pub fn generic(kind: &str, second: i64, data: Value) -> Value {
    let id = format!("{}-{kind}-{second}", data["id"].as_str().unwrap());
    json!({"id": id, "type": kind, "created": START + second, "data": data})
}

/// A generic payment of 10 euros enters `state`.
pub fn payment(id: &str, state: &str, second: i64) -> Value {
    generic(&format!("payment.{state}"), second, json!({"id": id, "amount": 1000, "currency": "eur"}))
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
