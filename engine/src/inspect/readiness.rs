//! Whether work is getting done, and if not, why.

use std::{sync::Arc, time::Duration};

use hookfold_log::Log;
use hookfold_projections::{self as projections, Database};
use tokio::time::timeout;

use crate::{error::Error, records::Registry, runtime::Health};

/// How long records may wait.
const STALL: Duration = Duration::from_secs(10);
/// Whoever asks for a cause has waited already.
pub(super) const DIAGNOSIS: Duration = Duration::from_millis(700);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Unready {
    #[error(transparent)]
    Server(#[from] Error),
    #[error("{0}")]
    Worker(String),
    #[error("records wait, and the checkpoint has not moved for {} s: {cause}", waited.as_secs())]
    Stalled { waited: Duration, cause: String },
    #[error("rows are {} s behind the log, since records come faster than they are folded; wait, or slow an import", .0.as_secs())]
    Behind(Duration),
}

#[derive(Clone)]
pub(crate) struct Readiness {
    pub log: Log,
    pub database: Database,
    pub registry: Registry,
    pub health: Arc<Health>,
}

impl Readiness {
    pub async fn check(&self) -> Result<(), Unready> {
        self.database.check_schema().await.map_err(Error::from)?;
        let (waited, lag) = self.time_waited().await?;
        if let Some(fault) = self.health.vital_fault() {
            return Err(Unready::Worker(fault));
        }
        if waited > STALL {
            let cause = self.cause_of_stall().await.unwrap_or_else(|error| error.to_string());
            return Err(Unready::Stalled { waited, cause });
        }
        if lag > STALL {
            return Err(Unready::Behind(lag));
        }
        Ok(())
    }

    /// Behind a checkpoint that stands still, and in all.
    pub(super) async fn time_waited(&self) -> Result<(Duration, Duration), Error> {
        // In this order, so that a record which comes and goes in between is not taken to wait.
        let log_end = self.log.last_sequence().await?;
        let checkpoint = self.database.checkpoint().await?.sequence;
        Ok((self.health.observe(checkpoint, log_end), self.health.observe_lag(checkpoint, log_end)))
    }

    async fn cause_of_stall(&self) -> Result<String, Error> {
        if let Some(obstacle) = obstacle(&self.database).await {
            return Ok(obstacle);
        }
        Ok(match self.database.active_engine().await? {
            Some(holder) => format!("the engine {holder} is active, and commits nothing; read its log"),
            None => "no engine renews the lease; one may be frozen".into(),
        })
    }
}

/// What in Postgres keeps work from getting done, if it can be told at once.
pub(super) async fn obstacle(database: &Database) -> Option<String> {
    let look = async {
        if let Some((process, table)) = database.blocking_lock().await? {
            let what = table.unwrap_or_else(|| "a row".into());
            return Ok(Some(format!("Postgres's process {process} holds a lock on {what}; end its transaction")));
        }
        if let Some(done) = database.loaded().await?
            && database.is_engine_at_work().await?
        {
            return Ok(Some(format!("the empty database is being filled in bulk, and {done} records are done; wait")));
        }
        if database.server().await?.is_read_only { Err(projections::Error::ReadOnly) } else { Ok(None) }
    };
    timeout(DIAGNOSIS, look).await.ok()?.unwrap_or_else(|error| Some(error.to_string()))
}
