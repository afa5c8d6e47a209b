//! The changes of the last batches, on their way to the relay. That spares it reading back what was just written.
//!
//! Invariant: a batch here is committed, and has all of the outbox's changes for its records. Any other is only in the
//! outbox.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use hookfold_projections::{ChangeRow, Cursor};

const MAX_BATCHES: usize = 3;

pub(crate) struct CommittedBatch {
    /// The checkpoint before it, and after it.
    pub from: u64,
    pub through: u64,
    pub changes: Vec<ChangeRow>,
}

/// Clones share what they hold.
#[derive(Clone, Default)]
pub(crate) struct Committed(Arc<Mutex<VecDeque<CommittedBatch>>>);

impl Committed {
    pub fn offer(&self, batch: CommittedBatch) {
        let mut batches = self.lock();
        if batches.len() < MAX_BATCHES {
            batches.push_back(batch);
        }
    }

    /// The one that begins right after `cursor`. Earlier ones are dropped.
    pub fn take_after(&self, cursor: Cursor) -> Option<CommittedBatch> {
        let mut batches = self.lock();
        batches.retain(|batch| Cursor::after_record(batch.from) >= cursor);
        batches.pop_front_if(|batch| Cursor::after_record(batch.from) == cursor)
    }

    /// For a new holder of the lease, whose tables may be a restore that never had them.
    pub fn clear(&self) {
        self.lock().clear();
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<CommittedBatch>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
