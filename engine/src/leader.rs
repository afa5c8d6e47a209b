//! The engine as a role: stands by until it holds the lease, then follows the log until it is stopped.

use std::{process, time::Duration};

use hookfold_projections::{self as projections, Lease};
use tokio::{
    select,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{Engine, Error, projector::Projector, report::Reporter};

/// How long a standby, or an engine that waits for a server, rests between tries.
const RETRY: Duration = Duration::from_millis(250);
/// A third of the lease.
pub(crate) const RENEWAL: Duration = Duration::from_secs(1);
const LEASE_TIMEOUT: Duration = Duration::from_secs(10);

/// Tells this process from every other that might hold the lease.
pub(crate) fn holder_name() -> String {
    format!("pid {} ({:016x})", process::id(), rand::random::<u64>())
}

impl Engine {
    /// Runs until `stop`, and finishes the batch in hand. Fails only if waiting cannot help.
    pub async fn run(&self, stop: CancellationToken) -> Result<(), Error> {
        let holder = holder_name();
        while !stop.is_cancelled() {
            match self.take_turn(&holder, &stop).await {
                Ok(()) => self.note_trouble(None),
                Err(Error::Database(projections::Error::LeaseLost)) => tracing::warn!("lost the lease; standing by"),
                Err(error) if error.is_fatal() => return Err(error),
                Err(error) => self.note_trouble(Some(&error)),
            }
            stop.run_until_cancelled(sleep(RETRY)).await;
        }
        Ok(())
    }

    async fn take_turn(&self, holder: &str, stop: &CancellationToken) -> Result<(), Error> {
        let taken = stop.run_until_cancelled(in_time(self.take_lease(holder))).await;
        let Some(lease) = taken.transpose()?.flatten() else { return Ok(()) };
        let mut projector = Projector { engine: self, lease };
        let result = self.lead(&mut projector, stop).await;
        // Whatever went wrong here may not be wrong for a standby. If this fails, the lease lapses.
        timeout(RENEWAL, self.database.release(projector.lease)).await.ok();
        result
    }

    async fn take_lease(&self, holder: &str) -> Result<Option<Lease>, Error> {
        self.database.check_schema().await?;
        self.log.last_sequence().await?;
        Ok(self.database.take_lease(holder).await?)
    }

    async fn lead(&self, projector: &mut Projector<'_>, stop: &CancellationToken) -> Result<(), Error> {
        let mut intake = projector.intake().await?;
        let reporter = Reporter::new();
        tracing::info!(checkpoint = projector.sequence(), "this engine is active");
        loop {
            self.log.broadcast_checkpoint(projector.sequence()).await;
            select! {
                biased;
                () = stop.cancelled() => return Ok(()),
                batch = intake.next_batch() => projector.project(batch?, |writes| reporter.report(writes)).await?,
                () = sleep(RENEWAL) => in_time(self.database.renew(&projector.lease)).await?,
            }
            self.note_trouble(None);
        }
    }
}

async fn in_time<T>(work: impl Future<Output = Result<T, impl Into<Error>>>) -> Result<T, Error> {
    timeout(LEASE_TIMEOUT, work).await.map_err(|_| Error::Stalled)?.map_err(Into::into)
}
