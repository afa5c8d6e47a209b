//! Puts an export's records back at their own sequences.
//!
//! Invariant: the log stays a prefix of the export, with no gap, so a restore that stops is safe to repeat.
//! A record is marked as announced before it is stored, so services are not told of it again.

use hookfold_log::{Log, Stored};

use crate::{error::Error, feed::mark_as_announced};

const BATCH_RECORDS: usize = 500;
const BATCH_BYTES: usize = 8 << 20;

#[derive(Debug, thiserror::Error)]
pub enum RestoreError {
    #[error("the log has another record at {0}; restore into an empty log, with ingest and the engines stopped")]
    Conflict(u64),
    #[error("it has record {given}, but {next} is next; give whole exports, oldest first")]
    Gap { given: u64, next: u64 },
    #[error(transparent)]
    Failed(#[from] Error),
}

#[derive(Debug)]
pub struct Restored {
    /// Without those that the log had already.
    pub records: u64,
    pub last_sequence: u64,
}

/// Whether every service had a record's changes when it was exported.
#[derive(Clone, Copy, PartialEq)]
pub enum Delivery {
    Done,
    Pending,
}

pub struct Restore {
    log: Log,
    announce_after: Option<u64>,
    /// The last record whose delivery was done.
    delivered: u64,
    /// Where the log ended before.
    began_at: u64,
    /// Where it ends once the batch is stored.
    last: u64,
    batch: Vec<Stored>,
    batch_bytes: usize,
}

impl Restore {
    /// Services are told of the changes after `announce_after`, and by default of those that were pending.
    pub async fn begin(log: Log, announce_after: Option<u64>) -> Result<Self, Error> {
        let last = log.last_sequence().await?;
        Ok(Self { log, announce_after, delivered: 0, began_at: last, last, batch: Vec::new(), batch_bytes: 0 })
    }

    /// Takes the records oldest first. One that the log has already is checked, and passed over.
    pub async fn add(&mut self, stored: Stored, delivery: Delivery) -> Result<(), RestoreError> {
        let next = self.last + 1;
        if stored.sequence < next {
            return self.check_is_in_log(&stored).await;
        }
        if stored.sequence > next {
            return Err(RestoreError::Gap { given: stored.sequence, next });
        }
        self.last = next;
        if delivery == Delivery::Done {
            self.delivered = next;
        }

        self.batch_bytes += stored.record.body.len();
        self.batch.push(stored);
        if self.batch.len() >= BATCH_RECORDS || self.batch_bytes >= BATCH_BYTES {
            self.store_batch().await?;
        }
        Ok(())
    }

    pub async fn finish(mut self) -> Result<Restored, Error> {
        self.store_batch().await?;
        Ok(Restored { records: self.last - self.began_at, last_sequence: self.last })
    }

    async fn check_is_in_log(&mut self, stored: &Stored) -> Result<(), RestoreError> {
        // The earlier copy may still be in the batch.
        self.store_batch().await?;
        match self.log.get(stored.sequence).await.map_err(Error::from)? {
            Some(there) if there.mark() == stored.mark() => Ok(()),
            _ => Err(RestoreError::Conflict(stored.sequence)),
        }
    }

    async fn store_batch(&mut self) -> Result<(), Error> {
        if self.batch.is_empty() {
            return Ok(());
        }
        // First, since an engine may be reading.
        let announced = self.announce_after.map_or(self.delivered, |after| after.min(self.last));
        mark_as_announced(&self.log, announced).await?;
        self.log.restore(&self.batch).await?;
        self.batch.clear();
        self.batch_bytes = 0;
        Ok(())
    }
}
