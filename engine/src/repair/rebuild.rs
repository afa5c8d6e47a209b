//! Folds the whole log again: into the live tables by way of scratch ones, or into a copy.
//!
//! Invariant: until its `merge` record is in the log, a rebuild has touched only its scratch tables.

use std::{sync::Arc, time::Duration};

use backon::{ConstantBuilder, Retryable};
use chrono::{DateTime, Utc};
use hookfold_projections::{self as projections, Counts, Database, Difference, EventRow};
use tokio::{select, sync::watch, time::sleep};

use crate::{Engine, Error, Role, control::Control};

/// So few records take no time to fold while the live engine waits.
const CAUGHT_UP: u64 = 2000;
/// A log that grows faster than it is folded would otherwise be chased for ever.
const MAX_ROUNDS: usize = 10;

/// Leaves out the events after a time.
#[derive(Debug, Clone, Copy)]
pub enum Cutoff {
    /// By the provider's time: what had happened.
    Occurred(DateTime<Utc>),
    /// What hookfold knew.
    Received(DateTime<Utc>),
}

impl Cutoff {
    pub(crate) fn admits(self, event: &EventRow) -> bool {
        match self {
            Self::Occurred(time) => event.occurred_at.unwrap_or(event.received_at) <= time,
            Self::Received(time) => event.received_at <= time,
        }
    }
}

/// Is told how many records are done, and of how many.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

pub enum Rebuilt {
    /// The database was empty, and now reflects this many records.
    Filled(u64),
    Merged(Counts),
}

impl Engine {
    pub async fn rebuild(&self, progress: Progress<'_>) -> Result<Rebuilt, Error> {
        let checkpoint = match self.database.check_schema().await {
            Ok(()) => self.database.checkpoint().await?.sequence,
            Err(projections::Error::NotMigrated) if self.database.checkpoint().await.is_err() => {
                self.database.migrate().await.map(|_| 0)?
            }
            Err(error) => return Err(error.into()),
        };
        // This also sees an earlier rebuild's merge through, before its scratch tables are emptied.
        let last = self.log.last_sequence().await?;
        self.reach_showing(last, progress).await?;
        if checkpoint == 0 {
            return Ok(Rebuilt::Filled(last));
        }
        let scratch = self.fold_scratch(progress).await?;
        if let Err(refusal) = self.refuse_to_drop_events().await {
            scratch.database.drop_copy().await?;
            return Err(refusal);
        }
        self.command(vec![Control::Merge]).await.map(Rebuilt::Merged)
    }

    /// Hands over each row that a rebuild would change, and changes none.
    pub async fn check_rebuild<E: From<Error> + From<projections::Error>>(
        &self,
        progress: Progress<'_>,
        each: impl FnMut(Difference) -> Result<(), E>,
    ) -> Result<(), E> {
        let scratch = self.fold_scratch(progress).await?;
        let compared = async {
            let pause = self.database.pause().await?;
            scratch.reach(pause.sequence).await?;
            self.database.differences(pause, each).await?;
            Ok(self.refuse_to_drop_events().await?)
        };
        let compared = compared.await;
        scratch.database.drop_copy().await?;
        compared
    }

    /// Makes this engine's database a copy of the log as it stands, and returns the number of records.
    /// It only reads the log.
    pub async fn make_copy(&self, cutoff: Option<Cutoff>, progress: Progress<'_>) -> Result<u64, Error> {
        let (copy, last) = (self.copy_in(self.database.clone(), cutoff), self.log.last_sequence().await?);
        copy.start_copy().await?;
        copy.reach_showing(last, progress).await.map(|()| last)
    }

    pub(crate) fn scratch(&self) -> Self {
        self.copy_in(self.database.scratch(), None)
    }

    pub(crate) async fn refuse_to_drop_events(&self) -> Result<(), Error> {
        match self.database.events_missing_from_scratch().await? {
            0 => Ok(()),
            count => Err(Error::OnlyInPostgres(count)),
        }
    }

    fn copy_in(&self, database: Database, cutoff: Option<Cutoff>) -> Self {
        Self {
            database,
            role: Role::Copy(cutoff),
            troubles: Arc::default(),
            progress: watch::Sender::new(0),
            ..self.clone()
        }
    }

    async fn fold_scratch(&self, progress: Progress<'_>) -> Result<Self, Error> {
        self.check_origin().await?;
        let (scratch, mut folded) = (self.scratch(), 0);
        scratch.start_copy().await?;
        for _ in 0..MAX_ROUNDS {
            let live = self.database.checkpoint().await?.sequence;
            scratch.reach_showing(live, progress).await?;
            if live.saturating_sub(std::mem::replace(&mut folded, live)) < CAUGHT_UP {
                break;
            }
        }
        Ok(scratch)
    }

    /// Waits out the lease of a rebuild that was killed.
    async fn start_copy(&self) -> Result<(), Error> {
        let patience = ConstantBuilder::new().with_delay(Duration::from_millis(250)).with_max_times(16);
        let start = (|| self.database.start_copy()).retry(patience);
        Ok(start.when(|error| matches!(error, projections::Error::CopyInUse(_))).await?)
    }

    async fn reach_showing(&self, last: u64, progress: Progress<'_>) -> Result<(), Error> {
        let show = async {
            loop {
                progress(self.database.checkpoint().await?.sequence, last);
                sleep(Duration::from_millis(200)).await;
            }
        };
        select! {
            reached = self.reach(last) => reached,
            failed = show => failed,
        }
    }
}
