//! Folding the newest event onto a subscription's row gives what a whole fold gives.

use hookfold_machines::Kind;
use hookfold_tests::events::generic;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::json;

use crate::run::{Run, decode};

#[test]
fn after_every_event_of_random_histories() {
    let states =
        [Kind::Subscription.states(), vec!["active", "past_due", "active", "past_due", "something_new"]].concat();
    for seed in 0..300 {
        let (mut rng, mut second, mut events) = (StdRng::seed_from_u64(seed), 0, Vec::new());
        for number in 0..12 {
            second += rng.random_range(-1..4);
            let fields = [
                ("quantity", json!(number)),
                ("monthly_amount", json!(number / 3)),
                ("reference", json!("own")),
                ("quantity", json!(null)),
            ];
            let (name, value) = &fields[rng.random_range(0..fields.len())];
            let mut event = match rng.random_ratio(1, 12) {
                true => generic(
                    "checkout.paid",
                    second,
                    json!({"id": "cs", "subscription_id": "sub", "reference": "linked"}),
                ),
                false => generic(
                    &format!("subscription.{}", states[rng.random_range(0..states.len())]),
                    second,
                    json!({"id": "sub", *name: value}),
                ),
            };
            event["id"] = format!("evt_{number}").into();
            event["sequence"] =
                json!((seed % 2 == 0 && rng.random_ratio(11, 12)).then(|| number + rng.random_range(-1..2)));
            events.push(event);
        }
        let (events, mut run) = (decode("generic", &events), Run::default());
        for (count, event) in (1..).zip(&events) {
            run.apply(event);
            assert!(run.entities == Run::at_once(&events[..count]).entities, "seed {seed}, after {count} events");
        }
    }
}
