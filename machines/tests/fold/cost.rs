//! The newest event costs about the same however long its aggregate is. The measure is the memory that it asks
//! for, which a fold of the whole aggregate multiplies, and which no busy machine changes.

use hookfold_machines::{Edits, FactStore, Kind};
use serde_json::{Value, json};

use crate::facts::{Event, image, of_payment, step};

const SHORT: usize = 40;
const LONG: usize = 4000;
const MEASURED: usize = 21;

/// The median, since a list that doubles its room does so on one event.
fn bytes_for_newest(count: usize, fact: &impl Fn(usize) -> Value) -> u64 {
    let mut store = FactStore::default();
    let mut costs = Vec::new();
    for number in 0..count {
        let event = Event::numbered(number, [fact(number)]);
        let allocated = allocation_counter::measure(|| {
            let updates = store.apply(&event.id, &event.facts).updates;
            assert!(!updates.is_empty(), "event {number} changes nothing");
            for update in &updates {
                let edits = Edits::of_movements(update.before.as_deref(), update.after.as_deref());
                assert!(edits.changed.len() <= 2, "event {number} rewrites old movements");
            }
        });
        costs.push(allocated.bytes_total);
    }
    let newest = &mut costs[count - MEASURED..];
    newest.sort_unstable();
    newest[MEASURED / 2]
}

fn assert_is_flat(fact: impl Fn(usize) -> Value) {
    let short = bytes_for_newest(SHORT, &fact);
    let long = bytes_for_newest(LONG, &fact);
    assert!(long < 2 * short, "{short} bytes at {SHORT} events, and {long} at {LONG}");
}

#[test]
fn of_any_kind_that_is_updated() {
    for &kind in Kind::BUILT_IN {
        assert_is_flat(|number| {
            let values = json!({"amount": number, "amount_due": number, "monthly_amount": number});
            step("object", number as i64, image(kind, kind.states()[0], values))
        });
    }
}

#[test]
fn of_a_payment_with_many_refunds_or_disputes() {
    for (kind, state) in [(Kind::REFUND, "succeeded"), (Kind::DISPUTE, "lost")] {
        assert_is_flat(|number| {
            let now = image(kind, state, json!({"amount": 1, "currency": "EUR"}));
            of_payment("pay", step(&format!("object_{number}"), number as i64, now))
        });
    }
}

#[test]
fn of_a_payment_with_a_running_total_of_refunds() {
    assert_is_flat(|number| {
        let values = json!({"amount": 1_000_000, "amount_captured": 1_000_000, "amount_refunded": number + 1});
        step("pay", number as i64, image(Kind::PAYMENT, "partially_refunded", values))
    });
}

#[test]
fn of_a_payment_with_many_captures_or_attempts() {
    for claim in ["captured", "failed"] {
        assert_is_flat(|number| {
            let mut now = image(Kind::PAYMENT, claim, json!({"amount_captured": 1, "currency": "EUR"}));
            now["evidence"] = json!({"capture": "operation"});
            let mut fact = of_payment("pay", step(&format!("charge_{number}"), number as i64, now));
            fact["says"]["observed"]["subject"] = json!("charge");
            fact
        });
    }
}
