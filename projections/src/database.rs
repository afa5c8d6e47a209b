//! The handle on the tables. Each other module adds the methods of its own job.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use hookfold_machines::Kinds;
use sqlx::PgPool;
use tokio::sync::{Semaphore, watch};

use crate::schema::Schema;

/// One schema of one database. Clones share a pool, which connects when it is first used.
#[derive(Clone)]
pub struct Database {
    pub(crate) pool: PgPool,
    pub(crate) schema: Schema,
    /// No one reads its reports.
    pub(crate) is_scratch: bool,
    /// One for each report that is under way on this pool.
    pub(crate) reports: Arc<Semaphore>,
    pub(crate) connections: Arc<Connections>,
    /// Whoever reads the log's definitions replaces them. A transaction keeps those that it began with.
    pub(crate) kinds: watch::Receiver<Kinds>,
}

impl Database {
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Those that have tables. They are the built-in ones, unless it is told otherwise.
    pub fn kinds(&self) -> Kinds {
        self.kinds.borrow().clone()
    }

    pub fn following(&self, kinds: watch::Receiver<Kinds>) -> Self {
        Self { kinds, ..self.clone() }
    }

    pub fn with_kinds(&self, kinds: &Kinds) -> Self {
        self.following(watch::channel(kinds.clone()).1)
    }
}

/// What the pools of one database share.
pub(crate) struct Connections {
    /// A connection that is older is closed, and not used.
    pub valid_since: Mutex<Instant>,
    pub warnings: Vec<&'static str>,
}

impl Connections {
    pub fn max_age(&self) -> Duration {
        self.valid_since.lock().unwrap_or_else(PoisonError::into_inner).elapsed()
    }
}
