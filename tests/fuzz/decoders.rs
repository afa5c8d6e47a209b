//! No bodies panic a decoder or the fold, facts survive storage, and order changes no row.
//! The first line names the provider, and each other line is a body.

#![no_main]

use std::collections::BTreeMap;

use hookfold_machines::{Fact, FactStore, Id};
use hookfold_providers::{Catalog, Meaning, Options};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (options, mut lines) = (Options::default(), input.split(|byte| *byte == b'\n'));
    let Some(provider) =
        lines.next().and_then(|name| Catalog::built_in().provider_named(str::from_utf8(name).ok()?).ok())
    else {
        return;
    };
    let mut events = BTreeMap::<Id, Vec<Fact>>::new();
    let read = |body| provider.read_all(body, &options).into_iter().zip(provider.pieces(&Default::default(), body, &options));
    for ((piece, event), as_at_ingest) in lines.flat_map(read) {
        assert_eq!(piece.id, as_at_ingest.id);
        if let Meaning::Facts(facts) = event.meaning {
            for fact in &facts {
                let stored = fact.to_stored().unwrap();
                assert_eq!(Fact::from_stored(fact.key().kind, fact.id.clone(), &stored).as_ref(), Some(fact));
            }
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
