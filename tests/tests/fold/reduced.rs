//! A payload that retention has reduced decodes to the same facts, and so folds to the same rows.

use std::{env, fs, path::PathBuf};

use hookfold_providers::{Meaning, Options, Provider};
use hookfold_tests::{events::histories, scenario};

fn check(provider: &str, body: &[u8], name: &str) {
    let (provider, options): (Provider, _) = (provider.parse().unwrap(), Options::default());
    let mut event = provider.decode(body, &options);
    assert!(!matches!(event.meaning, Meaning::Unreadable(_)), "{name}");
    let reduced = provider.reduce(body, &options).unwrap_or_else(|| panic!("{name} cannot be reduced"));
    assert_eq!(provider.decode(&reduced, &options).meaning, event.meaning, "{name}");

    let anonymous = provider.anonymise(body, &options);
    assert!(!anonymous.contains(&b'@'), "{name} still has an email address");
    let mut erased = provider.decode(&anonymous, &options);
    [&mut event, &mut erased].into_iter().for_each(|event| event.drop_personal_data());
    assert_eq!(erased.meaning, event.meaning, "{name}");
}

#[test]
fn for_every_scenario_and_generated_history() {
    for scenario in scenario::all() {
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
    let folder = PathBuf::from(env::var_os("HOOKFOLD_SAMPLES").expect("HOOKFOLD_SAMPLES is not set")).join("stripe");
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<_> = paths.filter(|path| path.extension().unwrap() == "json").collect();
    assert!(paths.len() > 20);
    paths.iter().for_each(|path| check("stripe", &fs::read(path).unwrap(), &path.display().to_string()));
}
