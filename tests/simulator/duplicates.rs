//! Checks that of all the copies of an event in the log, the first took effect and no other did.
//!
//! The key of `events` hides a second effect, so this looks for one where no key would: among the facts and the changes.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use hookfold_machines::Id;
use hookfold_projections::Outcome;

use crate::{SHOP, rig::Observer, subscriber::Received};

/// Where the events of [`SHOP`] are in the log.
#[derive(Default)]
struct Copies {
    first: HashMap<String, u64>,
    /// The id at each sequence that holds a later copy.
    later: BTreeMap<u64, String>,
}

/// The sequences that have left a trace in the tables.
#[derive(Default)]
struct Effects {
    /// By id, without the events that are dead or rejected.
    events: HashMap<String, u64>,
    facts: HashSet<u64>,
    changes: HashSet<u64>,
}

/// What speaks against each of the `acknowledged` events having taken effect once.
pub(crate) async fn check(observer: &Observer, acknowledged: &[Id], changes: &[Received]) -> Result<Vec<String>> {
    let mut copies = Copies::default();
    let mut reader = observer.log.read_after_sequence(0).await?;
    for _ in 0..observer.log.last_sequence().await? {
        let stored = reader.next().await?;
        if stored.record.source.as_str() == SHOP {
            copies.add(&stored.record.id, stored.sequence);
        }
    }
    eprintln!("{} duplicate(s) reached the log.", copies.later.len());

    let mut effects = Effects::default();
    for event in observer.database.events(Some(SHOP), acknowledged).await? {
        if !matches!(event.outcome, Outcome::Dead | Outcome::Rejected) {
            effects.events.insert(event.event_id.as_str().into(), event.sequence);
        }
    }
    let mut tx = observer.database.begin_reading().await?;
    for &sequence in copies.later.keys() {
        if !tx.objects_at(&[sequence]).await?.is_empty() {
            effects.facts.insert(sequence);
        }
    }
    effects.changes.extend(changes.iter().map(|change| change.data.version));
    Ok(problems(acknowledged.iter().map(Id::as_str), &copies, &effects))
}

impl Copies {
    fn add(&mut self, id: &str, sequence: u64) {
        if self.first.contains_key(id) {
            self.later.insert(sequence, id.into());
        } else {
            self.first.insert(id.into(), sequence);
        }
    }
}

fn problems<'a>(acknowledged: impl IntoIterator<Item = &'a str>, copies: &Copies, effects: &Effects) -> Vec<String> {
    let mut problems = Vec::new();
    for id in acknowledged {
        match (copies.first.get(id), effects.events.get(id)) {
            (None, _) => problems.push(format!("{id} is not in the log")),
            (Some(_), None) => problems.push(format!("{id} took no effect")),
            (Some(first), Some(recorded)) if first != recorded => {
                problems.push(format!("{id} is recorded at {recorded}, and its first copy is at {first}"));
            }
            (Some(_), Some(_)) => {}
        }
    }
    for (sequence, id) in &copies.later {
        if effects.facts.contains(sequence) {
            problems.push(format!("the duplicate of {id} at {sequence} has stored facts"));
        }
        if effects.changes.contains(sequence) {
            problems.push(format!("the duplicate of {id} at {sequence} has caused a change"));
        }
    }
    problems
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_event_and_each_trace_of_a_duplicate_are_found() {
        let mut copies = Copies::default();
        for (id, sequence) in [("a", 1), ("b", 2), ("a", 3)] {
            copies.add(id, sequence);
        }
        let effects_of = |a: u64| Effects {
            events: [("a".into(), a), ("b".into(), 2)].into(),
            facts: [1, 2, a].into(),
            changes: [1, 2, a].into(),
        };
        assert_eq!(problems(["a", "b"], &copies, &effects_of(1)), [""; 0]);
        assert_eq!(problems(["b", "c"], &copies, &Effects::default()), ["b took no effect", "c is not in the log"]);
        assert_eq!(
            problems(["a", "b"], &copies, &effects_of(3)),
            [
                "a is recorded at 3, and its first copy is at 1",
                "the duplicate of a at 3 has stored facts",
                "the duplicate of a at 3 has caused a change",
            ]
        );
    }
}
