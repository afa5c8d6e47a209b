//! Appends an operator's commands to the log, and waits for what comes of them.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use chrono::Utc;
use hookfold_log::{Origin, Record, SourceName};
use hookfold_projections::{Counts, LetterId};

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
    /// A merge that recovery will do again.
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
            let sequence = self.append(&control).await?;
            self.live.catch_up_to(sequence).await?;
            match self.result_of(&control, sequence).await? {
                CommandResult::Applied(changed) => add_counts(&mut counts, changed),
                CommandResult::DeadLettered { reason } => return Err(Error::CommandFailed(reason)),
                CommandResult::PutOff => return Err(Error::MergePutOff),
            }
        }
        Ok(counts)
    }

    async fn append(&self, control: &Control) -> Result<u64, Error> {
        let id = format!("control:{:032x}", rand::random::<u128>());
        let record = Record::new(SourceName::none(), Origin::Control, "", &id, Utc::now(), control.to_body());
        Ok(self.live.log.append(&record).await?.sequence)
    }

    async fn result_of(&self, control: &Control, sequence: u64) -> Result<CommandResult, Error> {
        let database = &self.live.database;
        if let Some(letter) = database.dead_letter(&LetterId::Command(sequence).to_string()).await? {
            return Ok(CommandResult::DeadLettered { reason: letter.reason });
        }
        Ok(match database.result_of(sequence).await? {
            Some(changed) => CommandResult::Applied(changed),
            None if matches!(control, Control::Merge { only: Some(_), .. }) => CommandResult::PutOff,
            None if database.is_rebuild_due().await? => CommandResult::PutOff,
            None => CommandResult::Applied(Counts::new()),
        })
    }
}
