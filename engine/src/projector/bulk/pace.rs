//! How much of a load runs at once, and how far it has come.

use std::thread::available_parallelism;

/// Each has a connection, and the lease needs one too.
const MAX_WORKERS: usize = 8;

pub(super) fn workers() -> usize {
    available_parallelism().map_or(1, usize::from).saturating_add(1).min(MAX_WORKERS)
}

#[derive(Clone, Copy)]
pub(super) enum Phase {
    Read,
    Load,
}

impl Phase {
    /// How many of all `records` count as done, when this phase has done `done` of its `total`. The phases count for
    /// their usual share of the time, and the last fifth is for the indexes.
    pub fn records_done(self, done: u64, total: u64, records: u64) -> u64 {
        let (start, share) = match self {
            Self::Read => (0.0, 0.45),
            Self::Load => (0.45, 0.35),
        };
        (records as f64 * (start + share * done as f64 / total.max(1) as f64)) as u64
    }
}
