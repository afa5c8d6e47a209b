//! A payload that retention has reduced decodes to the same facts, and so folds to the same rows.

use std::fs;

use hookfold_providers::{Meaning, Options, Piece, Provider};
use hookfold_tests::{events::histories, providers, scenario};

use crate::samples;

fn check(provider: &str, body: &[u8], name: &str) {
    let (provider, options): (Provider, _) = (provider.parse().unwrap(), Options::default());
    for Piece { body, context, .. } in provider.pieces(&Default::default(), body, &options) {
        let decode = |body: &[u8]| provider.decode(body, &context, &options);
        let mut event = decode(body);
        assert!(!matches!(event.meaning, Meaning::Unreadable(_)), "{name}");
        let reduced = provider.reduce(body, &context, &options).unwrap_or_else(|| panic!("{name} cannot be reduced"));
        assert_eq!(
            (decode(&reduced).meaning, decode(&reduced).lookup),
            (event.meaning.clone(), event.lookup.clone()),
            "{name}"
        );

        let anonymous = provider.anonymise(body, &context, &options);
        assert!(!anonymous.contains(&b'@'), "{name} still has an email address");
        let mut erased = decode(&anonymous);
        [&mut event, &mut erased].into_iter().for_each(|event| event.drop_personal_data());
        assert_eq!(erased.meaning, event.meaning, "{name}");
    }
}

#[test]
fn for_every_scenario_and_generated_history() {
    for scenario in scenario::all().into_iter().chain(providers::all().into_iter().flat_map(|it| it.lifecycles)) {
        scenario
            .events
            .iter()
            .for_each(|event| check(&scenario.provider, event.to_string().as_bytes(), &scenario.name));
    }
    histories(0..50).events.iter().for_each(|event| check("stripe", event.to_string().as_bytes(), "a history"));
}

#[test]
#[ignore = "needs HOOKFOLD_SAMPLES, a folder of payloads that is not part of the project"]
fn for_every_sample() {
    for provider in providers::all().map(|it| it.provider).into_iter().chain(["stripe"]) {
        let paths = fs::read_dir(samples::folder(provider)).unwrap().map(|entry| entry.unwrap().path());
        let paths: Vec<_> = paths.filter(|path| path.extension().unwrap() == "json").collect();
        assert!(paths.len() >= 10);
        paths.iter().for_each(|path| check(provider, &fs::read(path).unwrap(), &path.display().to_string()));
    }
}
