//! Which events were dead when the feed dropped the changes around them. NATS remembers that when Postgres is lost.
//!
//! Tables that are filled again take a dropped change to be what they would say now. An event that was dead and can now
//! be read was never announced, so it is made dead again, and then retried as a person would.

use hookfold_log::Log;
use hookfold_projections::Database;
use hookfold_providers::DecodeError;

use super::published::Published;
use crate::{error::Error, records::Decoded};

const POSITION: &str = "dead-events";
/// So that they fit in one NATS message.
const MAX_RUNS: u16 = 20_000;

/// The reason of a dead letter that the engine heals by itself. It is stored, so it must stay as it is.
pub(crate) const WAS_DEAD: &str =
    "it was a dead letter when the tables were lost, and is retried once they have caught up";

/// Runs of sequences, each as its first and its last, newest first.
#[derive(Default)]
pub(crate) struct DeadEvents(Vec<(u64, u64)>);

impl DeadEvents {
    /// The tables must not be behind the feed.
    pub async fn save(log: &Log, database: &Database) -> Result<(), Error> {
        let mut position = log.position::<Vec<(u64, u64)>>(POSITION).await?;
        let runs = database.dead_runs(MAX_RUNS).await?;
        if position.get().is_some() || !runs.is_empty() {
            log.save(&mut position, runs).await?;
        }
        Ok(())
    }

    /// Those of which the feed itself can no longer tell.
    pub async fn read(log: &Log) -> Result<Self, Error> {
        let Some(runs) = log.position::<Vec<(u64, u64)>>(POSITION).await?.get().cloned() else {
            return Ok(Self::default());
        };
        let dropped = Published::read(log).await?.dropped_through.record();
        Ok(Self(
            runs.into_iter()
                .filter(|(first, _)| *first <= dropped)
                .map(|(first, last)| (first, last.min(dropped)))
                .collect(),
        ))
    }

    /// If it is one of them, and can now be read.
    pub fn keep_dead(&self, event: &mut Decoded) {
        if self.contains(event.mark.sequence) && event.unreadable().is_none() {
            event.give_up(DecodeError::new(WAS_DEAD));
        }
    }

    fn contains(&self, sequence: u64) -> bool {
        self.0.get(self.0.partition_point(|(first, _)| *first > sequence)).is_some_and(|(_, last)| sequence <= *last)
    }
}
