//! Reads the log, decodes it, folds it and commits the result.
//!
//! Invariant: one transaction claims a batch's event ids, writes its rows and changes, and moves the
//! checkpoint. What cannot be understood is dead-lettered; a server that is down is waited for.

mod alerts;
mod control;
mod decode;
mod duties;
mod error;
mod feed;
mod fetch;
mod fold;
mod intake;
mod leader;
mod offline;
mod outbound;
mod overview;
mod privacy;
mod projector;
mod push;
mod repair;
mod report;
mod story;
mod trace;
mod troubles;

use std::{sync::Arc, time::Duration};

use hookfold_log::{Log, Mark};
use hookfold_projections::{Checkpoint, Database};
use tokio::sync::{Mutex, Notify, watch};

pub use alerts::{AlertFormat, Alerts};
pub use decode::{Source, Sources};
pub use error::Error;
pub use feed::{ChangeData, CloudEvent, Follower, InvalidFilter, Start, check_state, mark_as_heard};
pub use fetch::{ApiAccess, ApiError, Backfill, Refetch, Swept};
pub use offline::{Offline, Unfolded};
pub use overview::{Concern, Overview, SourceOverview, Vitals};
pub use privacy::{Erasure, Subject};
pub use push::Destination;
pub use repair::{Cutoff, Progress, Rebuilt, Replayed};
pub use story::Story;
use troubles::Troubles;

#[derive(Clone)]
pub struct Settings {
    pub sources: Sources,
    /// The most records in one transaction.
    pub batch_size: usize,
    /// How long a change is kept after it was published.
    pub change_retention: Duration,
    /// How long a payload is kept whole.
    pub payload_retention: Duration,
    pub destinations: Vec<Destination>,
    pub alerts: Alerts,
    /// The sources that have an API key.
    pub apis: Vec<ApiAccess>,
}

#[derive(Clone, Copy)]
enum Role {
    Live,
    /// It writes no outbox, tells no one of its progress, and only reads the log.
    Copy(Option<Cutoff>),
}

/// Clones are handles on the same engine.
#[derive(Clone)]
pub struct Engine {
    log: Log,
    database: Database,
    settings: Arc<Settings>,
    role: Role,
    troubles: Arc<Troubles>,
    letters_changed: Arc<Notify>,
    /// Held while a record is being replaced with a copy.
    redacting: Arc<Mutex<()>>,
    /// The last checkpoint that this process has heard of.
    progress: watch::Sender<u64>,
}

impl Engine {
    pub fn new(log: Log, database: Database, settings: Settings) -> Self {
        Self {
            log,
            database,
            settings: Arc::new(settings),
            role: Role::Live,
            troubles: Arc::default(),
            letters_changed: Arc::default(),
            redacting: Arc::default(),
            progress: watch::Sender::new(0),
        }
    }

    /// A handle whose queries use connections of their own.
    pub fn for_readers(&self) -> Self {
        Self { database: self.database.with_own_pool(), ..self.clone() }
    }

    /// A handle with new settings, and the same connections and health.
    pub fn with_settings(&self, settings: Settings) -> Self {
        Self { settings: Arc::new(settings), ..self.clone() }
    }

    pub fn sources(&self) -> &Sources {
        &self.settings.sources
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    pub fn database(&self) -> &Database {
        &self.database
    }

    /// The last record that the tables reflect.
    async fn mark(&self) -> Result<Mark, Error> {
        let Checkpoint { sequence, fingerprint } = self.database.checkpoint().await?;
        Ok(Mark { sequence, fingerprint })
    }

    /// Fails unless the tables come from this log.
    pub async fn check_origin(&self) -> Result<(), Error> {
        Ok(self.log.check_mark(&self.mark().await?).await?)
    }

    /// Ready means that both servers answer and that nothing is being retried. A standby is ready.
    pub async fn check_ready(&self) -> Result<(), String> {
        self.database.check_schema().await.map_err(|error| error.to_string())?;
        self.log.last_sequence().await.map_err(|error| error.to_string())?;
        self.troubles.first().map_or(Ok(()), Err)
    }
}
