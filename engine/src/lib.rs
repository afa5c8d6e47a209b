//! Reads the log, decodes it, folds it and commits the result.
//!
//! Invariant: one transaction claims a batch's event ids, writes its rows and changes, and moves the
//! checkpoint. What cannot be understood is dead-lettered; a server that is down is waited for.

mod decode;
mod error;
mod fold;
mod intake;
mod leader;
mod offline;
mod projector;
mod report;
mod story;

use std::sync::{Arc, Mutex, PoisonError};

use hookfold_log::Log;
use hookfold_projections::Database;

pub use decode::{Source, Sources};
pub use error::Error;
pub use offline::{Offline, Unfolded};
pub use story::Story;

#[derive(Clone)]
pub struct Settings {
    pub sources: Sources,
    /// The most records in one transaction.
    pub batch_size: usize,
}

/// Clones are handles on the same engine.
#[derive(Clone)]
pub struct Engine {
    log: Log,
    database: Database,
    settings: Arc<Settings>,
    /// What [`Engine::run`] is waiting for, if anything.
    trouble: Arc<Mutex<Option<String>>>,
}

impl Engine {
    pub fn new(log: Log, database: Database, settings: Settings) -> Self {
        Self { log, database, settings: Arc::new(settings), trouble: Arc::default() }
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    pub fn database(&self) -> &Database {
        &self.database
    }

    /// How many records of the log the tables do not reflect yet.
    pub async fn lag(&self) -> Result<u64, Error> {
        let newest = self.log.last_sequence().await?;
        Ok(newest.saturating_sub(self.database.checkpoint().await?.sequence))
    }

    /// Ready means that both servers answer and that nothing is being retried. A standby is ready.
    pub async fn check_ready(&self) -> Result<(), String> {
        self.database.check_schema().await.map_err(|error| error.to_string())?;
        self.log.last_sequence().await.map_err(|error| error.to_string())?;
        self.trouble.lock().unwrap_or_else(PoisonError::into_inner).clone().map_or(Ok(()), Err)
    }

    /// Logs a trouble once, however often it is met, and again when it is over.
    fn note_trouble(&self, error: Option<&Error>) {
        let now = error.map(ToString::to_string);
        let mut known = self.trouble.lock().unwrap_or_else(PoisonError::into_inner);
        match &now {
            _ if *known == now => return,
            Some(error) => tracing::error!(error, "the engine is waiting, and will try again"),
            None => tracing::info!("the engine is working again"),
        }
        *known = now;
    }
}
