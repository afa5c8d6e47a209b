//! Appends an operator's commands to the log, and waits for what comes of them.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use hookfold_projections::{Counts, LetterId, Parked};

use crate::{
    error::Error,
    projector::{Tables, add_counts},
    records::Control,
};

/// What came of a command, once the tables have passed it.
enum CommandResult {
    /// With the number of rows that it changed in each table.
    Applied(Counts),
    DeadLettered {
        reason: String,
    },
    /// A merge that is left to recovery.
    PutOff,
}

#[derive(Clone)]
pub(crate) struct Commands {
    pub live: Tables,
    /// Whether this process is an engine, and no command line.
    pub is_engine: Arc<AtomicBool>,
}

impl Commands {
    /// Before a command writes. A running engine's file has had its say, and may have fallen behind since.
    pub async fn agree_on_definitions(&self) -> Result<(), Error> {
        if self.is_engine.load(Relaxed) {
            return Ok(());
        }
        self.live.adoption().agree_with(&self.live.sources, Some(&self.live.database)).await
    }

    /// Returns what the commands changed. Each is appended when the last has taken effect, so that live
    /// events never wait behind more than one.
    pub async fn submit(&self, controls: Vec<Control>) -> Result<Counts, Error> {
        // A command is not left in the log for later if its database is the wrong one.
        self.live.check_tables().await?;
        self.live.check_origin().await?;
        let mut counts = Counts::new();
        for control in controls {
            if matches!(control, Control::Replay { .. }) {
                self.wait_for_restored_rows().await?;
            }
            let sequence = self.live.append(&control).await?;
            self.live.catch_up_to(sequence).await?;
            if matches!(control, Control::Merge { .. }) {
                self.finish_merge().await?;
            }
            match self.result_of(&control, sequence).await? {
                CommandResult::Applied(changed) => add_counts(&mut counts, changed),
                CommandResult::DeadLettered { reason } => return Err(Error::CommandFailed(reason)),
                CommandResult::PutOff => return Err(Error::MergePutOff),
            }
        }
        Ok(counts)
    }

    /// Takes the merge that is under way, if any, to its end.
    pub async fn finish_merge(&self) -> Result<(), Error> {
        let database = &self.live.database;
        while database.merging().await?.is_some() {
            self.live.catch_up_to(self.live.append(&Control::MergeMore).await?).await?;
        }
        Ok(())
    }

    /// A command leaves the rows of slow aggregates to the lane. This returns once those are corrected too.
    pub async fn wait_for_slow_rows(&self) -> Result<(), Error> {
        let checkpoint = self.live.database.checkpoint().await?.sequence;
        self.live.wait_for_parked(checkpoint, Parked::is_revised).await
    }

    /// After a restore, the lane takes a parked aggregate's old facts for what services were told. A replay must not
    /// add to them before then, or what it heals would never be announced.
    async fn wait_for_restored_rows(&self) -> Result<(), Error> {
        let last = self.live.log.last_sequence().await?;
        self.live.catch_up_to(last).await?;
        self.live.wait_for_parked(last, Parked::is_behind_services).await
    }

    async fn result_of(&self, control: &Control, sequence: u64) -> Result<CommandResult, Error> {
        let database = &self.live.database;
        if let Some(letter) = database.dead_letter(&LetterId::Command(sequence).to_string()).await? {
            return Ok(CommandResult::DeadLettered { reason: letter.reason });
        }
        Ok(match database.result_of(sequence).await? {
            Some(changed) => CommandResult::Applied(changed),
            None if matches!(control, Control::Merge { .. }) => CommandResult::PutOff,
            None => CommandResult::Applied(Counts::new()),
        })
    }
}
