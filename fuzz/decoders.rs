//! No bodies panic a decoder or the fold, facts survive storage, and order changes no row. Each line is a body.

#![no_main]

use std::collections::BTreeMap;

use hookfold_machines::{Fact, Id, Ledger};
use hookfold_providers::{Meaning, Options, Provider};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let options = Options::default();
    for provider in Provider::ALL {
        let mut events = BTreeMap::<Id, Vec<Fact>>::new();
        for piece in input.split(|byte| *byte == b'\n').flat_map(|body| provider.pieces(&Default::default(), body, &options)) {
            if let Meaning::Facts(facts) = provider.decode(piece.body, &piece.context, &options).meaning {
                assert_eq!(serde_json::from_str::<Vec<Fact>>(&serde_json::to_string(&facts).unwrap()).unwrap(), facts);
                provider.reduce(piece.body, &piece.context, &options);
                events.insert(piece.id, facts);
            }
        }
        let (mut forwards, mut backwards) = (Ledger::default(), Ledger::default());
        for ((id, facts), (other_id, other_facts)) in events.iter().zip(events.iter().rev()) {
            forwards.apply(id, facts);
            backwards.apply(other_id, other_facts);
        }
        assert_eq!(forwards.fold(), backwards.fold());
    }
});
