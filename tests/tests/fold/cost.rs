//! How often decoding and folding an event asks for memory. No busy machine changes that.

use hookfold_core::{Catalog, Fold};
use hookfold_tests::Corpus;

const EVENTS: usize = 1000;
/// Change it only if the growth is meant.
const ALLOCATIONS: u64 = 183;

#[test]
fn allocations_have_not_grown_by_over_a_tenth() {
    let corpus = Corpus::generated();
    let bodies = Vec::from_iter((0..EVENTS).map(|number| corpus.event(number)));
    let mut fold = Fold::new(&Catalog::built_in(), "stripe").unwrap();
    let counted = allocation_counter::measure(|| bodies.iter().for_each(|body| drop(fold.apply(body).unwrap())));
    let each = counted.count_total / EVENTS as u64;
    assert!((1..=ALLOCATIONS + ALLOCATIONS / 10).contains(&each), "{each} for an event");
}
