//! Facts, written as JSON.

use chrono::DateTime;
use hookfold_machines::{Entry, Fact, FactStore, Id, Kind, kind::Column};
use serde_json::{Value, json};

/// 2026-01-01T00:00:00Z
const START: i64 = 1_767_225_600;

#[derive(Clone)]
pub struct Event {
    pub id: Id,
    pub facts: Vec<Fact>,
}

impl Event {
    pub fn numbered(number: usize, facts: impl IntoIterator<Item = Value>) -> Self {
        Self::among(Kind::BUILT_IN, number, facts)
    }

    pub fn among(kinds: &[Kind], number: usize, facts: impl IntoIterator<Item = Value>) -> Self {
        let parse = |fact: Value| {
            let kind = *kinds.iter().find(|kind| fact["kind"] == kind.name()).unwrap();
            Fact::from_stored(kind, Id::new(fact["id"].as_str().unwrap()).unwrap(), &stored(&fact).to_string()).unwrap()
        };
        Self { id: Id::new(&format!("evt_{number}")).unwrap(), facts: facts.into_iter().map(parse).collect() }
    }
}

fn stored(fact: &Value) -> Value {
    let Some(observed) = fact["says"].get("observed") else { return fact.clone() };
    let looks = |image: &Value| {
        json!([image["claim"], image["status"], image["values"], image.get("evidence").unwrap_or(&json!({}))])
    };
    let rest = json!({
        "n": fact["sequence"],
        "r": observed["common"]["reference"],
        "c": observed["common"]["created_at"],
        "p": observed["parent"],
        "h": observed["subject"] == "charge",
        "z": observed["coverage"]["part"]["cleared"],
        "b": observed.get("before").map(looks),
    });
    json!([fact["at"], observed["occasion"], looks(&observed["now"]), rest])
}

/// The kinds and columns that a history may have.
pub type Schema = Vec<(Kind, Vec<Column>)>;

pub fn schema_of(kinds: &[Kind]) -> Schema {
    kinds.iter().map(|&kind| (kind, kind.description().columns().copied().collect())).collect()
}

pub fn time(second: i64) -> Value {
    json!(DateTime::from_timestamp(START + second, 0))
}

pub fn image(kind: Kind, claim: &str, values: Value) -> Value {
    json!({"kind": kind, "claim": claim, "status": claim, "values": values})
}

/// The whole object has just come to look like `now`.
pub fn step(id: &str, second: i64, now: Value) -> Value {
    let observed = json!({"occasion": "step", "coverage": "whole", "subject": "entity", "common": {}, "now": now});
    json!({"kind": now["kind"], "id": id, "at": time(second), "says": {"observed": observed}})
}

pub fn of_payment(payment: &str, mut fact: Value) -> Value {
    fact["says"]["observed"]["parent"] = json!({"payment": payment});
    fact
}

pub fn loaded<'a>(events: impl IntoIterator<Item = &'a Event>) -> FactStore {
    let mut store = FactStore::default();
    for event in events {
        for fact in &event.facts {
            store.load(Entry { event_id: event.id.clone(), fact: fact.clone() });
        }
    }
    store
}
