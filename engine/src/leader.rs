//! The engine as a role: stands by until it holds the lease, then follows the log until it is stopped.

use std::{process, time::Duration};

use futures_util::future::BoxFuture;
use hookfold_projections::{self as projections, Lease};
use tokio::{
    select,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{Engine, Error, Role, duties::Duties, projector::Projector};

/// How long a standby, or an engine that waits for a server, rests between tries.
pub(crate) const RETRY: Duration = Duration::from_millis(250);
/// How long the database honours a lease that is not used.
const LEASE: Duration = Duration::from_secs(3);
/// A third of the lease.
pub(crate) const RENEWAL: Duration = Duration::from_secs(1);
const LEASE_TIMEOUT: Duration = Duration::from_secs(10);
/// A cluster's deposed leader may still answer for a moment, from a log that is behind.
const CONVINCED: u32 = 10;
const PART: &str = "fold";

/// Tells this process from every other that might hold the lease.
pub(crate) fn holder_name() -> String {
    format!("pid {} ({:016x})", process::id(), rand::random::<u64>())
}

impl Engine {
    /// Runs until `stop`, and finishes the batch in hand. Fails only if waiting cannot help.
    pub async fn run(&self, stop: CancellationToken) -> Result<(), Error> {
        let (holder, _listening) = (holder_name(), self.listen().await?);
        let mut fatal_in_a_row = 0;
        while !stop.is_cancelled() {
            let turn = self.take_turn(&holder, &stop).await;
            fatal_in_a_row = if turn.as_ref().is_err_and(Error::is_fatal) { fatal_in_a_row + 1 } else { 0 };
            match turn {
                Ok(()) => self.troubles.clear(),
                Err(Error::Database(projections::Error::LeaseLost)) => tracing::warn!("lost the lease; standing by"),
                Err(error) if fatal_in_a_row >= CONVINCED => return Err(error),
                Err(error) => self.troubles.note(PART, Some(&error)),
            }
            stop.run_until_cancelled(sleep(RETRY)).await;
        }
        Ok(())
    }

    /// Lets the commits of another process wake this one's followers, for as long as the handle lives.
    pub async fn listen(&self) -> Result<AbortOnDropHandle<()>, Error> {
        let (mut broadcasts, engine) = (self.log.watch_checkpoint().await?, self.clone());
        Ok(AbortOnDropHandle::new(tokio::spawn(async move {
            while broadcasts.changed().await.is_ok() {
                engine.note_progress(*broadcasts.borrow_and_update());
            }
        })))
    }

    /// Returns once the tables reflect record `sequence`. If no engine is running, this does the work.
    pub fn reach(&self, sequence: u64) -> BoxFuture<'_, Result<(), Error>> {
        // Boxed, or each caller's future would hold a whole projector.
        Box::pin(self.follow_to(sequence))
    }

    /// Returns once the tables reflect all that the log holds now.
    pub(crate) async fn catch_up(&self) -> Result<(), Error> {
        self.reach(self.log.last_sequence().await?).await
    }

    async fn follow_to(&self, sequence: u64) -> Result<(), Error> {
        let (holder, unstoppable) = (holder_name(), CancellationToken::new());
        while self.database.checkpoint().await?.sequence < sequence {
            let Some(lease) = in_time(self.take_lease(&holder, &unstoppable)).await? else {
                sleep(RETRY / 5).await;
                continue;
            };
            match self.with_lease(lease, async |projector| projector.follow(sequence, &unstoppable).await).await {
                Err(Error::Database(projections::Error::LeaseLost)) => {}
                result => result?,
            }
        }
        Ok(())
    }

    async fn take_turn(&self, holder: &str, stop: &CancellationToken) -> Result<(), Error> {
        let Some(lease) = in_time(self.take_lease(holder, stop)).await? else { return Ok(()) };
        self.with_lease(lease, async |projector| {
            self.log.check_streams().await?;
            let duties = Duties::start(self.clone(), projector.lease.fence());
            tracing::info!(checkpoint = projector.sequence(), "this engine is active");
            projector.follow(u64::MAX, stop).await?;
            duties.finish().await;
            Ok(())
        })
        .await
    }

    async fn with_lease(
        &self,
        lease: Lease,
        work: impl AsyncFnOnce(&mut Projector) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut projector = Projector::new(self.clone(), lease);
        let result = work(&mut projector).await;
        // Whatever went wrong here may not be wrong for a standby. If this fails, the lease lapses.
        timeout(LEASE, self.database.release(projector.lease)).await.ok();
        result
    }

    async fn take_lease(&self, holder: &str, stop: &CancellationToken) -> Result<Option<Lease>, Error> {
        let checks = async {
            self.check_tables().await?;
            Ok::<_, Error>(self.log.last_sequence().await?)
        };
        let Some(log_end) = stop.run_until_cancelled(checks).await.transpose()? else { return Ok(None) };
        // `stop` must not cut this short: the server would still grant the lease, and nobody would give it back.
        Ok(self.database.take_lease(holder, log_end).await?)
    }

    pub(crate) async fn check_tables(&self) -> Result<(), Error> {
        self.database.check_schema().await?;
        if matches!(self.role, Role::Live) && self.database.is_copy().await? {
            return Err(projections::Error::IsACopy.into());
        }
        Ok(())
    }

    fn note_progress(&self, sequence: u64) {
        self.progress.send_if_modified(|known| std::mem::replace(known, sequence) != sequence);
    }
}

impl Projector {
    /// Projects the log up to and including `last`, or until `stop`.
    async fn follow(&mut self, last: u64, stop: &CancellationToken) -> Result<(), Error> {
        let mut intake = self.intake(last).await?;
        loop {
            self.engine.note_progress(self.sequence());
            if matches!(self.engine.role, Role::Live) {
                self.engine.log.broadcast_checkpoint(self.sequence()).await;
            }
            if self.sequence() >= last {
                return Ok(());
            }
            select! {
                biased;
                () = stop.cancelled() => return Ok(()),
                batch = intake.next_batch() => self.project(batch?).await?,
                () = sleep(RENEWAL) => in_time(self.engine.database.renew(&self.lease)).await?,
            }
            self.engine.troubles.note(PART, None);
        }
    }
}

async fn in_time<T>(work: impl Future<Output = Result<T, impl Into<Error>>>) -> Result<T, Error> {
    timeout(LEASE_TIMEOUT, work).await.map_err(|_| Error::Stalled)?.map_err(Into::into)
}
