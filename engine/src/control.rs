//! An operator's commands. Each is a record in the log and takes effect at its sequence, so it
//! survives the loss of the database.
//!
//! These are stored as JSON. A later release may add to them, and must still read these.

use chrono::{DateTime, Utc};
use futures_util::{StreamExt, TryStreamExt, stream};
use hookfold_log::{Mark, Origin, Record, SourceName, Stored};
use hookfold_machines::Id;
use hookfold_projections::{Counts, DeadLetter, LetterKind};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{CloudEvent, Engine, Error, decode::Decoded};

/// The most that one record names, which bounds its transaction.
pub(crate) const MAX_NAMED: usize = 500;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "command", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Control {
    Retry {
        dead_letters: Vec<String>,
    },
    Dismiss {
        dead_letters: Vec<String>,
    },
    /// Decode these records again.
    Replay {
        sequences: Vec<u64>,
    },
    /// Make the tables what a fold of the whole log gives.
    Merge,
    /// Reduce these records, and from now on any that concerns these customers or objects.
    Erase {
        source: SourceName,
        ids: Vec<Id>,
        sequences: Vec<u64>,
    },
}

/// A command as it was read from the log.
pub(crate) struct Command {
    pub mark: Mark,
    pub recorded_at: DateTime<Utc>,
    pub control: Control,
    /// The records that it names.
    pub events: Vec<Decoded>,
    /// False for a repair that is older than the tables, since today's code has filled them.
    pub is_due: bool,
}

impl Engine {
    pub async fn retry(&self, letters: &[DeadLetter]) -> Result<(), Error> {
        let (events, others): (Vec<_>, Vec<_>) = letters.iter().partition(|letter| letter.kind == LetterKind::Event);
        let (sequences, ids) =
            (events.iter().map(|it| it.sequence).collect_vec(), others.iter().map(|it| it.id.clone()).collect_vec());
        let replays = sequences.chunks(MAX_NAMED).map(|sequences| Control::Replay { sequences: sequences.into() });
        let retries = ids.chunks(MAX_NAMED).map(|ids| Control::Retry { dead_letters: ids.into() });
        self.command(replays.chain(retries).collect()).await.map(drop)
    }

    pub async fn dismiss(&self, letters: &[DeadLetter]) -> Result<(), Error> {
        let ids = letters.iter().map(|letter| letter.id.clone()).collect_vec();
        self.command(ids.chunks(MAX_NAMED).map(|ids| Control::Dismiss { dead_letters: ids.into() }).collect())
            .await
            .map(drop)
    }

    /// What the letter is about: the change that a destination would not take, or else its record's body.
    pub async fn payload_of(&self, letter: &DeadLetter) -> Result<String, Error> {
        Ok(match letter.cursor() {
            Some(cursor) => {
                self.database.change(cursor).await?.map(|it| CloudEvent::from(it).to_json()).unwrap_or_default()
            }
            None => String::from_utf8_lossy(&self.log.require(letter.sequence).await?.record.body).into(),
        })
    }

    /// Appends the commands, and returns what they changed once they have taken effect.
    pub(crate) async fn command(&self, controls: Vec<Control>) -> Result<Counts, Error> {
        // A command is not left in the log for later if its database is the wrong one.
        self.check_tables().await?;
        self.check_origin().await?;
        let (mut sequences, mut counts) = (Vec::new(), Counts::new());
        for control in controls {
            sequences.push(self.append_control(&control).await?);
        }
        for sequence in sequences {
            self.reach(sequence).await?;
            if let Some(letter) = self.database.dead_letter(&format!("command-{sequence}")).await? {
                return Err(Error::CommandFailed(letter.reason));
            }
            add_counts(&mut counts, self.database.result_of(sequence).await?.unwrap_or_default());
        }
        Ok(counts)
    }

    pub(crate) async fn append_control(&self, control: &Control) -> Result<u64, Error> {
        let id = format!("control:{:032x}", rand::random::<u128>());
        // Strings and numbers always serialize.
        let body = serde_json::to_vec(control).unwrap_or_default().into();
        Ok(self
            .log
            .append(&Record::new(SourceName::none(), Origin::Control, "", &id, Utc::now(), body))
            .await?
            .sequence)
    }

    /// Each record, as `each` leaves it. Only a few bodies are in memory at once.
    pub(crate) async fn redecode<F>(&self, sequences: &[u64], each: impl Fn(Stored) -> F) -> Result<Vec<Decoded>, Error>
    where
        F: Future<Output = Result<Stored, Error>>,
    {
        let decode = async |sequence| Ok(self.sources().decode(&each(self.log.require(sequence).await?).await?));
        stream::iter(sequences.iter().copied().map(decode).collect_vec()).buffered(8).try_collect().await
    }
}

pub(crate) fn add_counts(total: &mut Counts, more: Counts) {
    more.into_iter().for_each(|(table, count)| *total.entry(table).or_default() += count);
}
