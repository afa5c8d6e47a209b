//! No bodies panic a decoder or the fold, facts survive storage, and order changes no row.
//! The first line names the provider, and each other line is a body.

#![no_main]

use std::collections::BTreeMap;

use hookfold_machines::{Fact, Id, FactStore};
use hookfold_providers::{Meaning, Options, Provider};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (options, mut lines) = (Options::default(), input.split(|byte| *byte == b'\n'));
    let Some(provider) = lines.next().and_then(|name| str::from_utf8(name).ok()?.parse::<Provider>().ok()) else {
        return;
    };
    let mut events = BTreeMap::<Id, Vec<Fact>>::new();
    for piece in lines.flat_map(|body| provider.pieces(&Default::default(), body, &options)) {
        if let Meaning::Facts(facts) = provider.read(piece.body, &piece.context, &options).meaning {
            assert_eq!(serde_json::from_str::<Vec<Fact>>(&serde_json::to_string(&facts).unwrap()).unwrap(), facts);
            provider.reduce(piece.body, &piece.context, std::slice::from_ref(&options), &[]);
            events.insert(piece.id, facts);
        }
    }
    let (mut forwards, mut backwards) = (FactStore::default(), FactStore::default());
    for ((id, facts), (other_id, other_facts)) in events.iter().zip(events.iter().rev()) {
        forwards.apply(id, facts);
        backwards.apply(other_id, other_facts);
    }
    assert_eq!(forwards.fold(), backwards.fold());
});
