//! An operator's commands. Each is a record in the log and takes effect at its sequence, so it
//! survives the loss of the database.
//!
//! These are stored as JSON. A later release may add to them, and must still read these.

use chrono::Utc;
use hookfold_log::{Origin, Record, SourceName};
use hookfold_projections::{DeadLetter, LetterKind};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{Engine, Error};

/// The most that one record names, which bounds its transaction.
pub(crate) const MAX_NAMED: usize = 500;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "command", rename_all = "snake_case")]
pub(crate) enum Control {
    Retry { dead_letters: Vec<String> },
    Dismiss { dead_letters: Vec<String> },
}

impl Engine {
    pub async fn retry(&self, letters: &[DeadLetter]) -> Result<(), Error> {
        let pushes = letters.iter().filter(|letter| letter.kind != LetterKind::Event);
        let ids = pushes.map(|letter| letter.id.clone()).collect_vec();
        self.command(ids.chunks(MAX_NAMED).map(|ids| Control::Retry { dead_letters: ids.into() }).collect()).await
    }

    pub async fn dismiss(&self, letters: &[DeadLetter]) -> Result<(), Error> {
        let ids = letters.iter().map(|letter| letter.id.clone()).collect_vec();
        self.command(ids.chunks(MAX_NAMED).map(|ids| Control::Dismiss { dead_letters: ids.into() }).collect()).await
    }

    /// Appends the commands, and returns once they have taken effect.
    pub(crate) async fn command(&self, controls: Vec<Control>) -> Result<(), Error> {
        let mut last = 0;
        for control in controls {
            last = self.append_control(&control).await?;
        }
        self.reach(last).await
    }

    pub(crate) async fn append_control(&self, control: &Control) -> Result<u64, Error> {
        let record = Record {
            source: SourceName::none(),
            origin: Origin::Control,
            provider: String::new(),
            id: format!("control:{:032x}", rand::random::<u128>()),
            received_at: Utc::now(),
            // Strings and numbers always serialize.
            body: serde_json::to_vec(control).unwrap_or_default().into(),
        };
        Ok(self.log.append(&record).await?.sequence)
    }
}
