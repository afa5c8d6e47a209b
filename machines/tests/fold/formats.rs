//! Stored facts come back as they were.
//!
//! Each line of `stored-facts.tsv` has a kind, a random fact in format 1, and what release 0.2.0 stored for it in
//! format 2. It never changes.

use hookfold_machines::{Fact, Id, Kind};
use serde_json::Value;

use crate::random;

#[test]
fn a_fact_is_read_back_as_it_was() {
    for fact in (0..200).flat_map(random::history).flat_map(|event| event.facts) {
        assert_eq!(Fact::from_stored(fact.key().kind, fact.id.clone(), &fact.to_stored().unwrap()), Some(fact));
    }
}

#[test]
fn what_the_releases_stored_is_read_as_they_read_it() {
    for line in include_str!("stored-facts.tsv").lines() {
        let [kind, format_1, format_2] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let kind = *Kind::BUILT_IN.iter().find(|it| it.name() == kind).unwrap();
        let id = Id::new(serde_json::from_str::<Value>(format_1).unwrap()["id"].as_str().unwrap()).unwrap();
        for stored in [format_1, format_2] {
            let fact = Fact::from_stored(kind, id.clone(), stored).unwrap();
            assert_eq!(fact.to_stored().unwrap(), format_2, "{stored}");
        }
    }
}
