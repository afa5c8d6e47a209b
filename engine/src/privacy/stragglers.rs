//! Finds the old payloads that stand behind young ones in the log, as those of an import do. The archive takes records
//! in order, and would reach them only much later.

use chrono::{DateTime, Utc};
use hookfold_log::{Log, Position};
use hookfold_projections::{AgeSweep, Database};
use serde::{Deserialize, Serialize};

use crate::error::Error;

const PAGE: u16 = 10_000;

/// Every event up to `through` that was received before `before` has been seen to. It is stored in NATS.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Swept {
    through: u64,
    before: DateTime<Utc>,
}

pub(super) struct Stragglers {
    position: Position<Swept>,
    sweep: AgeSweep,
    /// The last sequence that was handed out.
    after: u64,
}

impl Stragglers {
    /// Among the records after the archive's and up to `committed`, for those received before `before`.
    pub async fn find(log: &Log, committed: u64, before: DateTime<Utc>) -> Result<Self, Error> {
        let position = log.position::<Swept>("retention").await?;
        let swept = position.get().copied().unwrap_or_default();
        let sweep = AgeSweep { seen_through: swept.through, seen_before: swept.before, through: committed, before };
        Ok(Self { position, sweep, after: log.archived().await? })
    }

    /// With the repeats and the commands among the new records, whose age the tables do not know.
    pub async fn next_page(&mut self, database: &Database) -> Result<Vec<u64>, Error> {
        let page = database.aged_records(&self.sweep, self.after, PAGE).await?;
        self.after = page.last().copied().unwrap_or(self.after);
        Ok(page)
    }

    pub async fn finish(mut self, log: &Log) -> Result<(), Error> {
        let swept = Swept { through: self.sweep.through, before: self.sweep.before };
        Ok(log.save(&mut self.position, swept).await?)
    }
}
