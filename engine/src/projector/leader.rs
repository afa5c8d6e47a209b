//! The engine as a role: stands by until it holds the lease, then projects the log until it is stopped.

use std::{sync::Arc, time::Duration};

use hookfold_projections::{self as projections, Fence};
use hookfold_providers::Projection;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{
    bulk::recover_if_empty,
    run::Projector,
    tables::Tables,
    writer::{LEASE_TIMEOUT, Writer, holder_name},
};
use crate::{
    error::{Class, Error},
    records::with_its_projections,
    runtime::{Health, Supervisor, WorkerName, within},
    sources::Policy,
};

/// How long a standby, or an engine that waits for a server, rests between tries.
const RETRY_AFTER: Duration = Duration::from_millis(250);
/// In a row. A cluster's deposed leader may still answer for a moment, from a log that is behind.
const FATAL_ERRORS_BEFORE_EXIT: u32 = 10;

pub(crate) struct Leader {
    tables: Tables,
    health: Arc<Health>,
    holder: String,
    stop: CancellationToken,
    fatal_errors: u32,
}

/// Each of its loops ends at `stop`, and fails only if waiting cannot help.
impl Leader {
    pub fn new(tables: Tables, health: Arc<Health>, stop: CancellationToken) -> Self {
        Self { tables, health, holder: holder_name(), stop, fatal_errors: 0 }
    }

    /// Waits for the servers, and appends what is new in this engine's file to the log. Only here does a file
    /// have a say: a takeover changes no definition. Returns the projections that wait for their tables.
    pub async fn start(&mut self, policy: &Policy) -> Result<Vec<Projection>, Error> {
        while let Some(started) = self.stop.run_until_cancelled(within(LEASE_TIMEOUT, self.try_start(policy))).await {
            match started {
                Ok(waiting) => return Ok(waiting),
                Err(error) => self.note_failure(error)?,
            }
            self.rest().await;
        }
        Ok(Vec::new())
    }

    /// Whenever it becomes the active engine, it calls `start_workers`. At `stop` it finishes the batch in hand.
    pub async fn run(&mut self, start_workers: impl Fn(Fence) -> Supervisor) -> Result<(), Error> {
        while !self.stop.is_cancelled() {
            match self.lead_if_free(&start_workers).await {
                Ok(()) => {
                    self.fatal_errors = 0;
                    self.health.pass(&WorkerName::Projector);
                }
                Err(error) => self.note_failure(error)?,
            }
            self.rest().await;
        }
        Ok(())
    }

    async fn try_start(&self, policy: &Policy) -> Result<Vec<Projection>, Error> {
        let Tables { log, database, registry, sources, .. } = &self.tables;
        self.tables.check_tables().await?;
        // So that the read API knows them while NATS is away.
        if registry.current().sequence == 0 {
            registry.presume(with_its_projections(database, &sources.catalog).await?.kinds());
        }
        log.check_streams().await?;
        self.tables.check_origin().await?;
        let adoption = self.tables.adoption();
        adoption.adopt(sources, policy, database).await?;
        let waiting = adoption.adopt_projections(sources.catalog.projections(), database).await?;
        Ok(waiting.into_iter().map(|(projection, _)| projection).collect())
    }

    async fn lead_if_free(&self, start_workers: &impl Fn(Fence) -> Supervisor) -> Result<(), Error> {
        let Some(mut writer) = Writer::acquire(&self.tables, &self.holder, &self.stop).await? else {
            return Ok(());
        };
        let result = self.lead(&mut writer, start_workers).await;
        // Whatever went wrong here may not be wrong for a standby.
        writer.release().await;
        result
    }

    async fn lead(&self, writer: &mut Writer, start_workers: &impl Fn(Fence) -> Supervisor) -> Result<(), Error> {
        let prepare = async {
            within(LEASE_TIMEOUT, self.tables.log.check_streams()).await?;
            recover_if_empty(writer).await?;
            within(LEASE_TIMEOUT, writer.compare_with_feed()).await
        };
        let Some(prepared) = self.stop.run_until_cancelled(Box::pin(prepare)).await else { return Ok(()) };
        prepared?;
        let workers = start_workers(writer.fence());
        tracing::info!(checkpoint = writer.sequence(), "this engine is active");
        self.health.started(&WorkerName::Projector);
        let projected = Projector::new(writer).run(&self.stop).await;
        // Also after a failure, or what was pushed since the last save would be pushed again.
        workers.finish().await;
        projected
    }

    /// Gives the error back if it is time to exit.
    fn note_failure(&mut self, error: Error) -> Result<(), Error> {
        self.fatal_errors = if error.class() == Class::Fatal { self.fatal_errors + 1 } else { 0 };
        if self.fatal_errors >= FATAL_ERRORS_BEFORE_EXIT {
            return Err(error);
        }
        if matches!(error, Error::Database(projections::Error::LeaseLost)) {
            tracing::warn!("lost the lease; standing by");
            return Ok(());
        }
        if matches!(error, Error::Database(projections::Error::ReadOnly)) {
            self.tables.database.reconnect();
        }
        self.health.fail(&WorkerName::Projector, &error);
        Ok(())
    }

    async fn rest(&self) {
        self.stop.run_until_cancelled(sleep(RETRY_AFTER)).await;
    }
}
