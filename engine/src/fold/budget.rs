//! What one batch may cost, so that its transaction is short and a slow aggregate holds up no other.
//!
//! Time and memory are charged to the aggregate that caused them. One that is slow is *parked*: the batch only stores
//! its facts, and `projector/lane.rs` folds them.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use hookfold_machines::{Fact, Update};
use hookfold_projections::EntityId;

const BATCH_TIME: Duration = Duration::from_millis(300);
/// Of the rows that a batch writes, and sends as changes.
const BATCH_BYTES: usize = 8 << 20;
const ROW_BYTES: usize = 1000;

/// An aggregate is slow once it has taken this long in one batch, at more than `EVENT_TIME` an event.
const AGGREGATE_TIME: Duration = Duration::from_millis(100);
const EVENT_TIME: Duration = Duration::from_micros(300);
/// A smaller one has only been unlucky with the scheduler.
const SMALLEST_SLOW: usize = 64 * Fact::BYTES;
/// The most rows that one event changes in a batch.
const EVENT_ROWS: usize = 1500;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SlowAggregates {
    Parked,
    /// For a caller that has no one to leave them to.
    Folded,
}

pub(super) struct Budget {
    slow_aggregates: SlowAggregates,
    began: Instant,
    bytes: usize,
    /// With the number of events.
    time_of: HashMap<EntityId, (Duration, u32)>,
}

impl Budget {
    pub fn new(slow_aggregates: SlowAggregates) -> Self {
        Self { slow_aggregates, began: Instant::now(), bytes: 0, time_of: HashMap::new() }
    }

    pub fn may_park(&self) -> bool {
        self.slow_aggregates == SlowAggregates::Parked
    }

    pub fn is_spent(&self) -> bool {
        self.began.elapsed() > BATCH_TIME || self.bytes > BATCH_BYTES
    }

    /// False, and nothing is charged, if they are too many for one event.
    pub fn charge_rows(&mut self, updates: &[Update]) -> bool {
        if updates.len() > EVENT_ROWS && self.may_park() {
            return false;
        }
        let bytes_of = |update: &Update| ROW_BYTES + update.after.as_ref().map_or(0, |after| after.bulk());
        self.bytes += updates.iter().map(bytes_of).sum::<usize>();
        true
    }

    /// For one event of an aggregate that takes `bytes` in memory. True if that is slow.
    pub fn charge_time(&mut self, aggregate: impl FnOnce() -> EntityId, bytes: usize, time: Duration) -> bool {
        if bytes < SMALLEST_SLOW || !self.may_park() {
            return false;
        }
        let (total, events) = self.time_of.entry(aggregate()).or_default();
        *total += time;
        *events += 1;
        *total > AGGREGATE_TIME.max(EVENT_TIME * *events)
    }
}
