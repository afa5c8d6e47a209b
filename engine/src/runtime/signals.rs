//! How the parts of one process wake each other.

use std::sync::Arc;

use tokio::sync::{Notify, watch};

use super::{committed::Committed, health::Health};

/// Clones share everything.
#[derive(Clone, Default)]
pub(crate) struct Signals {
    pub health: Arc<Health>,
    /// Wakes the alerts.
    pub letters_changed: Arc<Notify>,
    /// The last checkpoint that this process knows of. It wakes those who follow the outbox.
    pub checkpoint: watch::Sender<u64>,
    pub committed: Committed,
}
