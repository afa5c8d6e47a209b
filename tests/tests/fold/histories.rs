//! Properties of the fold, over generated histories. A failure names its seed.
//!
//! `HOOKFOLD_SEEDS=20000` searches further than the default.

use std::{
    collections::{BTreeSet, HashSet},
    env,
    sync::LazyLock,
};

use hookfold_generators::history::History;
use hookfold_machines::{Kind, Time};
use hookfold_tests::scenario::{check_rows, shuffled};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};

use crate::run::{Decoded, Run, decode};

struct Case {
    seed: u64,
    history: History,
    events: Vec<Decoded>,
}

static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let seeds = env::var("HOOKFOLD_SEEDS").map_or(400, |seeds| seeds.parse().unwrap());
    let case = |seed| {
        let history = History::generate(seed);
        Case { seed, events: decode("stripe", &history.events), history }
    };
    (0..seeds).map(case).collect()
});

impl Case {
    /// What is left of the history after losing about so many events in ten.
    fn losing(&self, tenths: u32) -> Vec<&Decoded> {
        let mut rng = StdRng::seed_from_u64(self.seed * 10 + u64::from(tenths));
        self.events.iter().filter(|_| !rng.random_ratio(tenths, 10)).collect()
    }

    /// The events, to read when a test fails.
    fn story(&self) -> String {
        let line = |event: &Value| {
            let (object, previous) = (&event["data"]["object"], &event["data"]["previous_attributes"]);
            let fields = [&event["created"], &event["id"], &event["type"], &object["id"], &object["status"]];
            let amounts = [&object["amount"], &object["amount_captured"], &object["amount_refunded"]];
            format!("\n{} {} was {:.90}", json!(fields), json!(amounts), previous.to_string())
        };
        format!("seed {}{}", self.seed, self.history.events.iter().map(line).collect::<String>())
    }
}

#[test]
fn rows_equal_the_truth() {
    let fault = |case: &Case| {
        let run = Run::of(&case.events);
        let rejected = (!run.rejections.is_empty()).then(|| format!("{:?}", run.rejections));
        Some(format!("{}\n{}", check_rows(&case.history.rows, &run.rows()).err().or(rejected)?, case.story()))
    };
    let faults: Vec<_> = CASES.iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn order_and_repeats_change_no_row_and_no_history_even_with_events_lost() {
    for case in CASES.iter() {
        for events in [case.losing(0), case.losing(3)] {
            let in_order = Run::of(events.iter().copied());
            let disordered = Run::of(shuffled(&events, case.seed).into_iter().copied());
            assert_eq!(disordered.entities, in_order.entities, "{}", case.story());
        }
    }
}

#[test]
fn batch_boundaries_change_no_row_and_no_change() {
    for case in CASES.iter() {
        let events = shuffled(&case.events, case.seed);
        let (whole, mut batched) = (Run::of(events.iter().copied()), Run::default());
        let mut rng = StdRng::seed_from_u64(case.seed);
        // One history in twenty has a restart after every event.
        let most = if case.seed % 20 == 0 { 1 } else { 20 };
        let mut waiting = events.as_slice();
        while !waiting.is_empty() {
            let (batch, rest) = waiting.split_at(rng.random_range(1..=most).min(waiting.len()));
            batched.apply_batch(batch.iter().copied());
            if most == 1 || rng.random_ratio(2, 3) {
                batched.reload();
            }
            waiting = rest;
        }
        assert_eq!(batched.entities, whole.entities, "{}", case.story());
        assert_eq!(batched.changes, whole.changes, "{}", case.story());
        assert_eq!(batched.rejections, whole.rejections, "{}", case.story());
        assert_eq!(batched.late, whole.late, "{}", case.story());
    }
}

#[test]
fn a_duplicate_writes_nothing_in_its_own_batch_or_in_a_later_one() {
    for case in CASES.iter().take(40) {
        let once = Run::of(&case.events);
        let mut repeated = Run::default();
        repeated.apply_batch(case.events.iter().chain(&case.events));
        repeated.reload();
        repeated.apply_batch(&case.events);
        assert_eq!(repeated.recorded, once.recorded, "{}", case.story());
        assert_eq!(repeated.changes, once.changes, "{}", case.story());
    }
}

/// Every prefix of a shuffle is the history with some events lost.
#[test]
fn losing_events_makes_no_other_impossible() {
    for case in CASES.iter() {
        for shuffle in 0..3 {
            let mut run = Run::default();
            for event in shuffled(&case.events, case.seed * 3 + shuffle) {
                run.apply(event);
                assert_eq!(run.rejections, [].into(), "shuffle {shuffle} of {}", case.story());
            }
        }
    }
}

#[test]
fn each_captured_payment_is_announced_once_and_no_other_ever() {
    for case in CASES.iter() {
        let run = Run::of(shuffled(&case.events, !case.seed));
        run.assert_ships_once(&case.history.rows, &format!("seed {}", case.seed));
        for key in run.entities.keys() {
            let states = run.first_reached(key.kind, key.id.as_str());
            assert_eq!(states.iter().collect::<HashSet<_>>().len(), states.len(), "{}", case.story());
        }
        let unshipped = run.changes.iter().filter(|change| change.retracted.iter().any(|state| state == "captured"));
        assert_eq!(unshipped.count(), 0, "{}", case.story());
    }
}

#[test]
fn live_since_announces_the_captures_from_then_on_and_changes_no_row() {
    for case in CASES.iter() {
        let everything = Run::of(&case.events);
        let middle = &case.history.events[case.history.events.len() / 2];
        let live_since = Time::try_from(middle["created"].clone()).unwrap();
        let run = Run::live_since(Some(live_since), shuffled(&case.events, case.seed));
        assert_eq!(run.entities, everything.entities, "{}", case.story());

        for (key, payment) in everything.entities.iter().filter(|(key, _)| key.kind == Kind::PAYMENT) {
            let is_capture = |event: &&Value| {
                let object = &event["data"]["object"];
                let paid = object["captured"] == true && object["status"] == "succeeded";
                paid && [&object["id"], &object["payment_intent"]].contains(&&json!(key.id))
            };
            let captures = case.history.events.iter().filter(is_capture);
            let first_is_new =
                captures.clone().next().is_some_and(|it| it["created"].as_i64() >= middle["created"].as_i64());
            // Until the first of several partial captures arrives, a later one passes for it.
            let in_parts = captures.filter(|event| event["type"] == "charge.captured").count() > 1;
            let shipped = run.shipped().contains(&payment.row.id.as_str());
            assert!(shipped == first_is_new || shipped && in_parts, "{key:?} since {live_since}, {}", case.story());
        }
    }
}

#[test]
fn a_seed_always_gives_the_same_history_and_shares_no_id() {
    assert_eq!(History::generate(7), CASES[7].history);
    let mut ids = HashSet::new();
    for item in CASES.iter().flat_map(|case| case.history.events.iter().chain(&case.history.rows)) {
        assert!(ids.insert(item["id"].as_str().unwrap()), "{item}");
    }
}

#[test]
fn histories_end_in_nearly_every_state_and_are_full_of_ties() {
    let rows = CASES.iter().flat_map(|case| &case.history.rows);
    let endings: BTreeSet<_> = rows.map(|row| format!("{} {}", row["table"], row["state"])).collect();
    // All 35 states but an incomplete subscription, a draft invoice and an open checkout.
    assert_eq!(endings.len(), 32, "{endings:?}");

    let facts = CASES.iter().flat_map(|case| &case.events).map(|event| &event.facts[0]);
    let instants: BTreeSet<_> = facts.clone().map(|fact| (fact.key(), fact.at)).collect();
    assert!(instants.len() * 4 < facts.count() * 3, "at least a quarter of events tie with another of their object");
}
