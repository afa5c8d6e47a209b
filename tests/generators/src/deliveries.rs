//! The order in which a provider delivers events: most soon, some late, and some again.

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

/// Indexes of `count` events, each at least once. Only the seed decides.
pub fn schedule(count: usize, seed: u64) -> Vec<usize> {
    let (mut rng, mut deliveries) = (Xoshiro256PlusPlus::seed_from_u64(seed), Vec::new());
    for event in 0..count {
        let copies = if rng.random_ratio(1, 4) { rng.random_range(2..=4) } else { 1 };
        for _ in 0..copies {
            let longest_delay = if rng.random_ratio(1, 5) { 2000 } else { 20 };
            deliveries.push(((event + rng.random_range(0..=longest_delay)) % count, event));
        }
    }
    deliveries.sort_unstable();
    deliveries.into_iter().map(|(_, event)| event).collect()
}
