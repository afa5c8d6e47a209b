//! Finishes, beside the fold, what the tables have missed: by their loss, a restore, or a definition that came late.

use std::{sync::Arc, time::Duration};

use hookfold_projections::{self as projections, Fence};
use tokio::{sync::Notify, time::sleep};

use super::{amend::announce_amendments, rebuild::Rebuilder, waiting::fold_waiting_events};
use crate::{
    control::Commands,
    error::Error,
    runtime::{Heartbeat, Worker, WorkerName},
};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Each attempt at a rebuild folds the whole log.
const REST_AFTER_FAILURE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct Recovery {
    pub commands: Commands,
    pub fence: Fence,
    pub letters_changed: Arc<Notify>,
}

impl Worker for Recovery {
    const HUNG_AFTER: Option<Duration> = None;

    fn name(&self) -> WorkerName {
        WorkerName::Recovery
    }

    async fn run(self, heartbeat: Heartbeat) -> Result<(), Error> {
        let live = &self.commands.live;
        let mut seen_to = 0;
        let mut last_part = None;
        loop {
            let definitions = live.registry.current();
            if definitions.sequence > seen_to && live.database.checkpoint().await?.sequence >= definitions.sequence {
                fold_waiting_events(&self.commands, &definitions).await?;
                seen_to = definitions.sequence;
            }
            let part = live.database.merging().await?.map(|merging| (merging.sequence, merging.parts));
            let was_part = std::mem::replace(&mut last_part, part);
            let done = if part.is_some() {
                // Whoever began the merge takes it on, unless they have died.
                if part == was_part { self.commands.finish_merge().await } else { Ok(()) }
            } else if live.database.due_rebuild().await?.is_some() {
                heartbeat.failing(&"these tables have missed a rebuild, and may lack its corrections; doing it again");
                self.redo_rebuild().await
            } else {
                let filled = self.fill_machines().await;
                announce_amendments(&self.commands).await?;
                filled.inspect(|()| heartbeat.working())
            };
            if let Err(error) = done {
                heartbeat.failing(&error);
                sleep(REST_AFTER_FAILURE).await;
            }
            sleep(LOOK_EVERY).await;
        }
    }
}

impl Recovery {
    /// One that fails holds up no other.
    async fn fill_machines(&self) -> Result<(), Error> {
        let mut outcome = Ok(());
        for machine in self.commands.live.due_fills().await?.into_keys() {
            outcome = outcome.and(Rebuilder::new(&self.commands, &|_, _| {}).fill(machine).await.map(drop));
        }
        outcome
    }

    async fn redo_rebuild(&self) -> Result<(), Error> {
        // The log may hold more of them, and one does for all.
        self.commands.live.catch_up().await?;
        let Some(asked_by) = self.commands.live.database.due_rebuild().await? else { return Ok(()) };
        let refusal = match Rebuilder::new(&self.commands, &|_, _| {}).redo(asked_by).await {
            Err(Error::Database(cause @ (projections::Error::Denied(_) | projections::Error::NotACopy(_)))) => {
                Error::NoScratch(cause)
            }
            Err(
                refusal @ (Error::DefinitionsChanged
                | Error::WouldChangeUndefined(_)
                | Error::OnlyInPostgres(_)
                | Error::CommandFailed(_)),
            ) => refusal,
            done => return done.map(drop),
        };
        let reason = format!(
            "a rebuild that these tables have missed cannot be done again: {refusal}. \
             Look at `hookfold rebuild --check`, and run `hookfold rebuild`"
        );
        self.commands.live.database.abandon_rebuild(&self.fence, &reason).await?;
        self.letters_changed.notify_one();
        Ok(())
    }
}
