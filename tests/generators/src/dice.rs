//! Everything that the seed decides.

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::IndexedRandom};

use crate::calendar::{HOUR, midnight};

pub struct Dice {
    rng: Xoshiro256PlusPlus,
    seed: u64,
    ids_made: u64,
    /// It keeps apart the ids of two stories with one seed.
    mark: char,
}

impl Dice {
    pub fn new(seed: u64, mark: char) -> Self {
        Self { rng: Xoshiro256PlusPlus::seed_from_u64(seed), seed, ids_made: 0, mark }
    }

    /// Both ends included.
    pub fn between(&mut self, low: i64, high: i64) -> i64 {
        self.rng.random_range(low..=high.max(low))
    }

    pub fn one_in(&mut self, times: u32) -> bool {
        self.rng.random_ratio(1, times)
    }

    pub fn pick<T: Copy + Default>(&mut self, options: &[T]) -> T {
        options.choose(&mut self.rng).copied().unwrap_or_default()
    }

    /// A time on the same day, early enough that a charge an hour later is still far from midnight.
    pub fn daytime(&mut self, day: i64) -> i64 {
        midnight(day) + self.between(4 * HOUR, 19 * HOUR)
    }

    /// The random part comes first, so that ids do not sort by time.
    pub fn id(&mut self, prefix: &str) -> String {
        self.ids_made += 1;
        format!("{prefix}_{:08x}{:x}{}{}", self.rng.random::<u32>(), self.seed, self.mark, self.ids_made)
    }
}
