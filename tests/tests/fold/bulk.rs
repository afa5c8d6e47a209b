//! A rebuild's driver gives what the live one does, down to each event's outcome.

use hookfold_generators::history::History;
use hookfold_providers::{CaptureMode, Options};
use hookfold_tests::{events::START, scenario::shuffled};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use crate::{
    projections::{project, projection},
    run::{Decoded, Run, decode_with},
};

/// Shuffled, with a tenth of them lost, and as many repeated. Returns how many were late, and how many rejected.
fn assert_drivers_agree(events: &[Decoded], seed: u64) -> (usize, usize) {
    let mut log = shuffled(events, seed);
    log.truncate(events.len() * 9 / 10);
    log.extend(shuffled(events, seed + 1).into_iter().take(events.len() / 10));
    let mut live = Run::default();
    log.chunks(200).for_each(|batch| live.apply_batch(batch.iter().copied()));

    let (bulk, partitions) = Run::in_bulk(log, 500);
    assert!(partitions > 10, "seed {seed}: {partitions} partitions");
    assert!(bulk.entities == live.entities, "seed {seed}: the rows or their histories differ");
    assert_eq!(
        (&bulk.recorded, &bulk.late, &bulk.rejections),
        (&live.recorded, &live.late, &live.rejections),
        "seed {seed}"
    );
    (live.late.len(), live.rejections.len())
}

#[test]
fn on_the_histories_of_every_provider() {
    let options = Options { capture: Some(CaptureMode::Manual), ..Options::default() };
    for provider in History::PROVIDERS {
        let history: History = (0..60).filter_map(|seed| History::generate_at(provider, seed)).collect();
        let events = Vec::from_iter(history.events.iter().map(|event| decode_with(provider, event, &options)));
        for seed in 0..3 {
            assert!(assert_drivers_agree(&events, seed).0 > 0, "{provider}");
        }
    }
}

/// Refunds move between payments, one id may stand for two events, and much is impossible.
fn random_event(rng: &mut StdRng) -> Value {
    let types = [
        "payment.authorized payment.captured payment.canceled payment.refunded",
        "refund.pending refund.succeeded refund.failed",
        "checkout.open checkout.paid checkout.expired",
    ];
    let types = Vec::from_iter(types.iter().flat_map(|names| names.split(' ')));
    let [id, payment] = [60, 240].map(|count| rng.random_range(0..count).to_string());
    let data =
        json!({"id": id, "payment_id": payment, "amount": rng.random_range(1..4), "currency": "eur", "reference": "r"});
    let event_id = format!("evt_{}", rng.random_range(0..2000));
    json!({"id": event_id, "type": types.choose(rng), "created": START + rng.random_range(0..4), "data": data})
}

#[test]
fn on_random_events_with_a_projection_beside_them() {
    let own = projection("bulk_checkouts", "types = ['checkout.*']\nsteps.expired = ['open']\nfields.it = '/amount'");
    for seed in 0..20 {
        let mut rng = StdRng::seed_from_u64(seed);
        let decode = |event: Value| {
            let mut decoded = decode_with("generic", &event, &Options::default());
            decoded.facts.extend(project("generic", &event, &own).facts);
            decoded
        };
        let events = Vec::from_iter((0..500).map(|_| random_event(&mut rng)).map(decode));
        assert!(assert_drivers_agree(&events, seed).1 > 0);
    }
}
