//! Properties that hold at all seven providers, over generated histories. A failure names its provider and seed.

use std::{collections::HashSet, env, sync::LazyLock};

use hookfold_generators::history::History;
use hookfold_machines::Kind;
use hookfold_providers::{CaptureMode, Options};
use hookfold_tests::scenario::{check_rows, provider_named, shuffled};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::Value;

use crate::run::{Decoded, Run, decode_with};

struct Case {
    provider: &'static str,
    seed: u64,
    history: History,
    events: Vec<Decoded>,
}

static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let seeds = env::var("HOOKFOLD_SEEDS").map_or(150, |seeds| seeds.parse().unwrap());
    History::PROVIDERS.into_iter().flat_map(|provider| (0..seeds).map(move |seed| Case::new(provider, seed))).collect()
});

fn options() -> Options {
    Options { capture: Some(CaptureMode::Manual), ..Options::default() }
}

impl Case {
    fn new(provider: &'static str, seed: u64) -> Self {
        let history = History::generate_at(provider, seed).unwrap();
        let events = history.events.iter().map(|event| decode_with(provider, event, &options())).collect();
        Self { provider, seed, history, events }
    }

    fn name(&self) -> String {
        format!("{}, seed {}", self.provider, self.seed)
    }

    /// What is left of the history after losing about so many events in ten, in any order.
    fn losing(&self, tenths: u32) -> Vec<&Decoded> {
        let mut rng = StdRng::seed_from_u64(self.seed * 10 + u64::from(tenths));
        let kept: Vec<_> = self.events.iter().filter(|_| !rng.random_ratio(tenths, 10)).collect();
        shuffled(&kept, self.seed).into_iter().copied().collect()
    }

    /// A bank can fail a GoCardless payment after it was confirmed, and it was captured all the same.
    fn was_ever(&self, kind: Kind, id: &str, states: &[&str]) -> bool {
        let is_row = |row: &Value| {
            row["table"] == kind.table() && row["id"] == id && states.iter().any(|it| row["state"] == *it)
        };
        let confirms = |event: &Value| event["action"] == "confirmed" && event["links"]["payment"] == id;
        self.history.rows.iter().any(is_row) || self.history.events.iter().any(|body| confirms(&body["events"][0]))
    }
}

const PAID: [(Kind, &str, &[&str]); 2] =
    [(Kind::PAYMENT, "captured", &["captured", "partially_refunded", "refunded"]), (Kind::CHECKOUT, "paid", &["paid"])];

#[test]
fn rows_equal_the_truth_in_any_order() {
    let mut faults = Vec::new();
    for case in CASES.iter() {
        let run = Run::of(case.losing(0));
        let rejected = (!run.rejections.is_empty()).then(|| format!("{:?}", run.rejections));
        let fault = check_rows(&case.history.rows, &run.rows()).err().or(rejected);
        faults.extend(fault.map(|fault| format!("{}: {fault}", case.name())));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn what_was_paid_is_announced_once() {
    for case in CASES.iter() {
        let run = Run::of(case.losing(0));
        for key in run.entities.keys() {
            let announced = run.first_reached(key.kind, key.id.as_str());
            assert_eq!(announced.iter().collect::<HashSet<_>>().len(), announced.len(), "{}", case.name());
            if let Some((kind, state, states)) = PAID.into_iter().find(|(kind, ..)| *kind == key.kind) {
                assert_eq!(
                    announced.contains(&state),
                    case.was_ever(kind, key.id.as_str(), states),
                    "{}: {key:?}",
                    case.name()
                );
            }
        }
    }
}

#[test]
fn with_events_lost_nothing_unpaid_is_announced_as_paid() {
    for case in CASES.iter() {
        for tenths in [2, 5, 8] {
            for change in Run::of(case.losing(tenths)).changes {
                for (kind, state, states) in PAID.into_iter().filter(|(kind, ..)| *kind == change.key.kind) {
                    let is_announced = change.first_reached.iter().any(|reached| reached == state);
                    let was_paid = case.was_ever(kind, change.key.id.as_str(), states);
                    assert!(was_paid || !is_announced, "{}, losing {tenths}: {:?}", case.name(), change.key);
                }
            }
        }
    }
}

#[test]
fn with_events_lost_the_order_changes_no_row_and_no_history() {
    for case in CASES.iter() {
        let events = case.losing(3);
        assert_eq!(
            Run::of(events.iter().copied()).entities,
            Run::of(events.into_iter().rev()).entities,
            "{}",
            case.name()
        );
    }
}

#[test]
fn retention_can_reduce_every_event() {
    for case in CASES.iter().filter(|case| case.seed < 60) {
        let provider = provider_named(case.provider);
        for body in case.history.events.iter().map(Value::to_string) {
            let piece = provider.pieces(&Default::default(), body.as_bytes(), &options()).remove(0);
            assert!(
                provider.reduce(piece.body, &piece.context, std::slice::from_ref(&options()), &[]).is_some(),
                "{}: {body}",
                case.name()
            );
        }
    }
}
