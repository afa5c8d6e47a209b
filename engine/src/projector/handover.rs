//! The aggregates that the lane has folded. It goes on from them, or the batches take them back.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hookfold_machines::FactStore;
use hookfold_projections::EntityId;

use crate::sources::Projections;

/// Beside the newest.
const MAX_BYTES: usize = 32 << 20;

/// An aggregate in memory, as its rows have it.
pub(super) struct Folded {
    pub object: EntityId,
    pub store: FactStore,
    /// The last record that it reflects.
    pub through: u64,
    /// Those by which its facts were read.
    pub projections: Arc<Projections>,
}

/// Clones share what they hold.
#[derive(Clone, Default)]
pub(super) struct Handover(Arc<Mutex<Vec<Folded>>>);

impl Handover {
    pub fn put(&self, folded: Folded) {
        let mut all = self.lock();
        let mut bytes = 0;
        all.retain(|other| {
            bytes += other.store.bytes();
            bytes <= MAX_BYTES
        });
        all.insert(0, folded);
    }

    /// That of `object`, if it reflects the records through this one and no others, by these definitions.
    pub fn take(&self, object: &EntityId, through: u64, projections: &Arc<Projections>) -> Option<FactStore> {
        let mut all = self.lock();
        let index = all.iter().position(|folded| folded.object == *object)?;
        let folded = all.remove(index);
        (folded.through == through && Arc::ptr_eq(&folded.projections, projections)).then_some(folded.store)
    }

    pub fn clear(&self) {
        self.lock().clear();
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Folded>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
