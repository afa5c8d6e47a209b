//! Waits until the tables reflect a record, and does the work in an engine's place if none is running.

use std::time::Duration;

use futures_util::future::BoxFuture;
use hookfold_projections::{self as projections, Parked};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{
    bulk::recover_if_empty,
    run::Projector,
    tables::Tables,
    writer::{Writer, holder_name},
};
use crate::error::Error;

/// How long a command rests between looks at an engine that does the work for it.
const WAIT_FOR_ENGINE: Duration = Duration::from_millis(50);

impl Tables {
    /// Returns once the tables reflect record `sequence`, but for the rows that an engine's lane is still to fold.
    /// If no engine is running, this does all the work.
    pub fn catch_up_to(&self, sequence: u64) -> BoxFuture<'_, Result<(), Error>> {
        // Boxed, or each caller's future would hold a whole projector.
        Box::pin(async move {
            let never = CancellationToken::new();
            while self.database.checkpoint().await?.sequence < sequence {
                self.with_lease_if_free(async |projector| {
                    projector.run_until(sequence, &never).await?;
                    projector.fold_parked(sequence).await
                })
                .await?;
            }
            if self.is_live() { Ok(()) } else { self.wait_for_parked(sequence, |_| true).await }
        })
    }

    /// Returns once the tables reflect all that the log holds now.
    pub async fn catch_up(&self) -> Result<(), Error> {
        self.catch_up_to(self.log.last_sequence().await?).await
    }

    /// As [`Tables::catch_up_to`], for the rows of slow aggregates too.
    pub async fn catch_up_wholly_to(&self, sequence: u64) -> Result<(), Error> {
        self.catch_up_to(sequence).await?;
        self.wait_for_parked(sequence, |_| true).await
    }

    /// Returns once the rows of these parked aggregates reflect record `sequence`. The checkpoint must have passed it.
    pub fn wait_for_parked<'a>(
        &'a self,
        sequence: u64,
        is_meant: impl Fn(&Parked) -> bool + Send + Sync + 'a,
    ) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            loop {
                let mut awaited = self.database.parked().await?;
                awaited.retain(|it| it.parking.first <= sequence && is_meant(it));
                if awaited.is_empty() {
                    return Ok(());
                }
                self.with_lease_if_free(async |projector| projector.fold_parked(sequence).await).await?;
                if let Some(Parked { object, failure: Some(cause), .. }) =
                    awaited.into_iter().find(|it| it.failure.is_some())
                    && self.database.is_engine_at_work().await?
                {
                    return Err(Error::CommandFailed(format!(
                        "{} {} cannot be written: {cause}",
                        object.kind,
                        object.id.as_str()
                    )));
                }
                // Where this holds the lease, a round may also end with nothing written.
                sleep(WAIT_FOR_ENGINE).await;
            }
        })
    }

    /// Does `work` in an engine's place if none holds the lease, and otherwise waits a moment.
    pub async fn with_lease_if_free(
        &self,
        work: impl AsyncFnOnce(&mut Projector<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Some(mut writer) = Writer::acquire(self, &holder_name(), &CancellationToken::new()).await? else {
            sleep(WAIT_FOR_ENGINE).await;
            return Ok(());
        };
        let attempt = async {
            self.prepare_without_engine().await?;
            Box::pin(recover_if_empty(&mut writer)).await?;
            writer.compare_with_feed().await?;
            work(&mut Projector::new(&mut writer)).await
        };
        let result = attempt.await;
        writer.release().await;
        match result {
            Err(Error::Database(projections::Error::LeaseLost)) => Ok(()),
            result => result,
        }
    }
}
