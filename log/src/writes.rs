//! How a connection's recent writes went.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

use crate::Error;

/// How this connection's recent writes went.
#[derive(Default)]
pub(crate) struct WriteHistory(Mutex<Writes>);

#[derive(Default)]
pub(crate) struct Writes {
    pub last_stored: Option<Instant>,
    pub failed_append: Option<FailedAppend>,
}

#[derive(Clone)]
pub(crate) struct FailedAppend {
    pub at: Instant,
    pub bytes: u64,
    pub error: Error,
}

impl WriteHistory {
    pub fn note_stored(&self) {
        self.lock().last_stored = Some(Instant::now());
    }

    pub fn has_stored_within(&self, span: Duration) -> bool {
        self.lock().last_stored.is_some_and(|at| at.elapsed() < span)
    }

    pub fn note_appended(&self) {
        self.lock().failed_append = None;
    }

    pub fn note_failed_append(&self, bytes: u64, error: &Error) {
        // These are the fault of one record, and say nothing of the log.
        if !matches!(error, Error::TooLarge | Error::FirstCopyPending) {
            let failure = FailedAppend { at: Instant::now(), bytes, error: error.clone() };
            self.lock().failed_append = Some(failure);
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, Writes> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
