//! A payload that retention has reduced, or an erasure anonymised, loses its personal data and decodes to the same
//! facts, and so folds to the same rows.

use std::fs;

use hookfold_providers::{Catalog, Meaning, Options, Piece};
use hookfold_tests::{
    events::histories,
    personal::{self, CONTACT, Planted, found_in},
    providers,
    scenario::{self, provider_named},
};
use serde_json::{from_value, json};

use crate::samples;

/// What is left of a body's events.
#[derive(Default)]
struct Left {
    by_retention: Vec<u8>,
    by_erasure: Vec<u8>,
}

fn options_of(provider: &str) -> Options {
    let mut options = Options::default();
    if provider == "custom" {
        let payment = json!({
            "kind": "payment", "id": "/order/id", "statuses": {"paid": "captured"}, "fields": {"metadata": "/order/notes"},
        });
        options.event = from_value(json!({"type": "/type", "time": "/at"})).unwrap();
        options.entities = vec![from_value(payment).unwrap()];
    }
    options
}

/// Reduces the body in both ways, and checks that it means the same.
fn check(provider: &str, body: &[u8], name: &str) -> Left {
    let options = options_of(provider);
    let provider = provider_named(provider);
    let mut left = Left::default();
    for Piece { body, context, .. } in provider.pieces(&Default::default(), body, &options) {
        let decode = |body: &[u8]| provider.read(body, &context, &options);
        let mut event = decode(body);
        assert!(!matches!(event.meaning, Meaning::Unreadable(_)), "{name}: {:?}", event.meaning);
        let reduced = provider
            .reduce(body, &context, std::slice::from_ref(&options), &[])
            .unwrap_or_else(|| panic!("{name} cannot be reduced"));
        assert_eq!(
            (decode(&reduced).meaning, decode(&reduced).lookup),
            (event.meaning.clone(), event.lookup.clone()),
            "{name}"
        );

        let anonymous = provider.anonymise(body, &context, std::slice::from_ref(&options), &[]);
        let mut erased = decode(&anonymous);
        [&mut event, &mut erased].into_iter().for_each(|event| event.drop_personal_data());
        assert_eq!(erased.meaning, event.meaning, "{name}");

        left.by_retention.extend(reduced);
        left.by_erasure.extend(anonymous);
    }
    left
}

#[test]
fn every_provider_has_a_buyers_details_planted() {
    let all = personal::all();
    for provider in Catalog::built_in().providers() {
        let Some(planted) = all.iter().find(|it| it.provider == provider.name()) else {
            panic!("{provider:?} has no events in tests/src/personal.rs");
        };
        let bodies = json!([planted.in_fields, planted.in_metadata]).to_string();
        let found = found_in(bodies.as_bytes());
        assert!(CONTACT.iter().all(|detail| found.contains(detail)), "{provider:?} has only {found:?}");
    }
}

#[test]
fn details_in_the_providers_fields_outlast_neither_retention_nor_erasure() {
    let mut leaks = Vec::new();
    for Planted { provider, in_fields, .. } in personal::all() {
        for (number, event) in in_fields.iter().enumerate() {
            let name = format!("{provider}, event {number}");
            let body = event.to_string().into_bytes();
            assert!(!found_in(&body).is_empty(), "{name} has nothing to lose");

            let left = check(provider, &body, &name);
            leaks.extend(found_in(&left.by_retention).iter().map(|it| format!("{name}: retention left {it}")));
            leaks.extend(found_in(&left.by_erasure).iter().map(|it| format!("{name}: erasure left {it}")));
        }
    }
    assert_eq!(leaks, [""; 0]);
}

#[test]
fn details_in_metadata_outlast_retention_but_not_erasure() {
    for Planted { provider, in_metadata, .. } in personal::all() {
        let Some(event) = in_metadata else { continue };
        let body = event.to_string().into_bytes();
        assert_eq!(found_in(&body), CONTACT, "{provider}");

        let left = check(provider, &body, provider);
        assert_eq!(found_in(&left.by_retention), CONTACT, "{provider}");
        assert_eq!(found_in(&left.by_erasure), [""; 0], "{provider}");
    }
}

#[test]
fn every_scenario_and_generated_history_means_the_same() {
    for scenario in scenario::all().into_iter().chain(providers::all().into_iter().flat_map(|it| it.lifecycles)) {
        for event in &scenario.events {
            let left = check(&scenario.provider, event.to_string().as_bytes(), &scenario.name);
            assert!(!left.by_erasure.contains(&b'@'), "{} still has an email address", scenario.name);
        }
    }
    for event in histories(0..50).events {
        check("stripe", event.to_string().as_bytes(), "a history");
    }
}

#[test]
#[ignore = "needs HOOKFOLD_SAMPLES, a folder of payloads that is not part of the project"]
fn every_sample_means_the_same_and_loses_its_email_addresses() {
    for provider in providers::all().map(|it| it.provider).into_iter().chain(["stripe"]) {
        let paths = fs::read_dir(samples::folder(provider)).unwrap().map(|entry| entry.unwrap().path());
        let paths: Vec<_> = paths.filter(|path| path.extension().unwrap() == "json").collect();
        assert!(paths.len() >= 10);
        for path in paths {
            let name = path.display().to_string();
            let left = check(provider, &fs::read(path).unwrap(), &name);
            assert!(!left.by_erasure.contains(&b'@'), "{name} still has an email address");
        }
    }
}
