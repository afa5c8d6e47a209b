//! Random machines and histories, against a plain reference.

use std::collections::{BTreeMap, BTreeSet};

use hookfold_machines::Kind;
use hookfold_providers::Projection;
use hookfold_tests::{events::START, scenario::shuffled};
use itertools::Itertools;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use crate::{
    projections::{erased, project, projection},
    run::{Decoded, Run, decode},
};

const FIELDS: &str = "
    status = '/status'
    fields.note = '/note'
    fields.count = { at = '/count', type = 'integer', personal = false }\n";

struct Machine {
    steps: BTreeMap<String, Vec<String>>,
    projection: Projection,
}

impl Machine {
    /// Its steps mostly go forward, so that it has both cycles and dead ends.
    fn random(seed: u64) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let count = rng.random_range(2..7);
        let mut steps = BTreeMap::new();
        for from in 0..count {
            let next = (0..count).filter(|&to| to != from && rng.random_bool(if to > from { 0.5 } else { 0.1 }));
            steps.insert(format!("s{from}"), next.map(|to| format!("s{to}")).collect_vec());
        }
        let lines = steps.iter().map(|(from, next)| format!("steps.{from} = {next:?}")).join("\n");
        Self { steps, projection: projection(&format!("machine_{seed}"), &format!("{FIELDS}{lines}")) }
    }

    fn leads(&self, from: &str, to: &str) -> bool {
        let mut reached = BTreeSet::from([from]);
        for _ in 0..self.steps.len() {
            let next = reached.iter().flat_map(|state| &self.steps[*state]).map(String::as_str).collect_vec();
            reached.extend(next);
        }
        reached.contains(to)
    }

    fn decode(&self, events: &[Value]) -> Vec<Decoded> {
        events.iter().map(|event| project("generic", event, &self.projection)).collect()
    }

    fn event(&self, second: i64, rng: &mut StdRng) -> Value {
        let mut data = json!({"id": "it", "status": self.steps.keys().collect_vec().choose(rng).unwrap()});
        let values =
            [("note", [json!("a"), json!("b"), Value::Null]), ("count", [json!(1), json!("many"), Value::Null])];
        for (field, choices) in values {
            if rng.random_bool(0.5) {
                data[field] = choices.choose(rng).unwrap().clone();
            }
        }
        json!({"id": format!("evt_{}", rng.random::<u32>()), "type": "it.moved", "created": START + second, "data": data})
    }

    /// In true order. Two events share a second only where the steps allow one order and not the other.
    fn history(&self, rng: &mut StdRng) -> Vec<Value> {
        let mut events: Vec<Value> = Vec::new();
        for second in 0..rng.random_range(1..12) {
            let mut event = self.event(second, rng);
            if let Some(last) = events.last()
                && self.leads(status(last), status(&event))
                && !self.leads(status(&event), status(last))
                && rng.random_bool(0.7)
            {
                event["created"] = last["created"].clone();
            }
            events.push(event);
        }
        events
    }

    /// The row and the transitions.
    fn reference<'a>(&self, history: &'a [Value]) -> (Value, Vec<&'a str>) {
        let mut path: Vec<&str> = Vec::new();
        let mut fields = json!({"note": null, "count": null});
        let mut is_contradicted = false;
        for event in history {
            if path.last().is_some_and(|state| !self.leads(state, status(event))) {
                is_contradicted = true;
                continue;
            }
            path.push(status(event));
            for field in ["note", "count"] {
                if let Some(value) = event["data"].get(field) {
                    fields[field] = value.clone();
                }
            }
        }
        let is_unfit = fields["count"] == "many";
        let doubt = if is_contradicted { Some("impossible_step") } else { is_unfit.then_some("unfit_value") };
        let count = if is_unfit { &Value::Null } else { &fields["count"] };
        path.dedup();
        (json!([path.last(), fields["note"], count, doubt]), path)
    }
}

fn status(event: &Value) -> &str {
    event["data"]["status"].as_str().unwrap()
}

/// Shuffled, with repeats, in batches of any size, and with restarts.
fn deliver(events: &[Decoded], rng: &mut StdRng) -> Run {
    let mut arrivals = shuffled(events, rng.random());
    arrivals.extend(shuffled(events, rng.random()).into_iter().take(3));
    let mut run = Run::default();
    for batch in arrivals.chunks(rng.random_range(1..5)) {
        run.apply_batch(batch.iter().copied());
        if rng.random_bool(0.3) {
            run.reload();
        }
    }
    run
}

#[test]
fn any_arrival_gives_the_row_and_the_transitions_of_the_reference() {
    let mut ties = 0;
    for seed in 0..60 {
        let (machine, mut rng) = (Machine::random(seed), StdRng::seed_from_u64(seed));
        for _ in 0..30 {
            let history = machine.history(&mut rng);
            ties += history.iter().tuple_windows().filter(|(a, b)| a["created"] == b["created"]).count();
            let run = deliver(&machine.decode(&history), &mut rng);
            let row = &run.rows()[0];
            let path = run.entities.values().flat_map(|entity| entity.transitions()).map(|it| it.state).collect_vec();
            let found = (json!([row["state"], row["note"], row["count"], row["doubt"]]), path);
            assert_eq!(found, machine.reference(&history), "seed {seed}: {:?} {}", machine.steps, json!(history));

            let announced = run.first_reached(machine.projection.kind(), "it");
            assert!(announced.iter().all_unique() && found.1.iter().all(|state| announced.contains(state)));
            assert!(run.rejections.is_empty() && run.late.is_empty(), "a projection has judged an event");
        }
    }
    assert!(ties > 500, "{ties}");
}

#[test]
fn any_ties_give_one_row_in_every_order_and_an_erasure_changes_only_personal_columns() {
    for seed in 0..60 {
        let (machine, mut rng) = (Machine::random(seed), StdRng::seed_from_u64(seed));
        for _ in 0..20 {
            let history = (0..8).map(|_| machine.event(rng.random_range(0..3), &mut rng)).collect_vec();
            let events = machine.decode(&history);
            let row = Run::at_once(&events).rows().remove(0);
            assert_eq!(deliver(&events, &mut rng).rows()[0], row, "seed {seed}");

            let after = Run::at_once(&events.iter().map(erased).collect_vec()).rows().remove(0);
            let public = |row: &Value| json!([row["state"], row["count"], row["state_since"], row["updated_at"]]);
            assert_eq!(
                (public(&after), &after["note"]),
                (public(&row), &Value::Null),
                "seed {seed}: {}",
                json!(history)
            );
        }
    }
}

#[test]
fn the_lifecycle_of_a_checkout_restated_as_a_definition_reaches_the_same_states() {
    let restated = projection(
        "restated_checkouts",
        "types = ['checkout.*']
        steps = { open = ['completed', 'expired'], completed = ['paid', 'failed'] }",
    );
    let mut rng = StdRng::seed_from_u64(0);
    for round in 0..500 {
        let event = |number| {
            let state = *Kind::CHECKOUT.states().choose(&mut rng).unwrap();
            let created = START + rng.random_range(0..6);
            json!({"id": format!("evt_{number}"), "type": format!("checkout.{state}"), "created": created, "data": {"id": "it"}})
        };
        let history = (0..round % 6 + 1).map(event).collect_vec();
        let own = history.iter().map(|event| project("generic", event, &restated)).collect_vec();
        let [built_in, own] = [decode("generic", &history), own].map(|events| {
            let entity = Run::of(shuffled(&events, round)).entities.into_values().next().unwrap();
            (entity.transitions().cloned().collect_vec(), entity.row.doubt)
        });
        assert_eq!(own, built_in, "{}", json!(history));
    }
}
