//! Follows the outbox. It holds no connection while it waits, and a commit wakes it.

use std::{str::FromStr, time::Duration};

use hookfold_log::Log;
use hookfold_projections::{self as projections, ChangeFilter, ChangePage, ChangeRow, Cursor, Database, InvalidCursor};
use tokio::{sync::watch, time::timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{modes, restored::announced_through};
use crate::{error::Error, sources::CheckoutMode};

/// Bounds the delay when the word of a commit is lost, as it is while NATS is down.
pub(super) const RECHECK: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, Default)]
pub enum Start {
    #[default]
    Oldest,
    Now,
    After(Cursor),
}

impl FromStr for Start {
    type Err = InvalidCursor;

    fn from_str(text: &str) -> Result<Self, InvalidCursor> {
        if text == "now" { Ok(Self::Now) } else { text.parse().map(Self::After) }
    }
}

pub struct Follower {
    database: Database,
    filter: ChangeFilter,
    modes: Vec<CheckoutMode>,
    cursor: Cursor,
    progress: watch::Receiver<u64>,
    is_at_end: bool,
}

/// The table of changes, for those who read it in order.
#[derive(Clone)]
pub(crate) struct Outbox {
    pub log: Log,
    pub database: Database,
    /// The last checkpoint that this process knows of.
    pub checkpoint: watch::Sender<u64>,
}

impl Outbox {
    /// Lets the commits of another process wake this one's followers, for as long as the handle lives.
    pub async fn listen(&self) -> Result<AbortOnDropHandle<()>, Error> {
        let mut broadcasts = self.log.watch_progress().await?;
        let checkpoint = self.checkpoint.clone();
        Ok(AbortOnDropHandle::new(tokio::spawn(async move {
            while broadcasts.changed().await.is_ok() {
                let sequence = broadcasts.borrow_and_update().checkpoint;
                checkpoint.send_if_modified(|known| std::mem::replace(known, sequence) != sequence);
            }
        })))
    }

    pub async fn follow(&self, start: Start, filter: ChangeFilter) -> Result<Follower, Error> {
        let cursor = match start {
            Start::Oldest => self.database.oldest_cursor().await?,
            Start::Now => Cursor::after_record(self.now().await?),
            Start::After(cursor) => {
                // A database that was restored may be behind a true cursor. The log cannot be.
                let record = cursor.record();
                if record > self.database.checkpoint().await?.sequence && record > self.log.last_sequence().await? {
                    return Err(Error::CursorAhead(cursor));
                }
                cursor
            }
        };
        let database = self.database.clone();
        let progress = self.checkpoint.subscribe();
        Ok(Follower { database, filter, modes: Vec::new(), cursor, progress, is_at_end: false })
    }

    /// While Postgres is away, the last checkpoint that was heard of. It is no later than the true one.
    async fn now(&self) -> Result<u64, Error> {
        let heard = *self.checkpoint.borrow();
        match self.database.checkpoint().await {
            Err(projections::Error::Unreachable(_)) if heard > 0 => Ok(heard),
            checkpoint => Ok(checkpoint?.sequence),
        }
    }

    /// As [`Outbox::follow`], for those who must go on even if what they missed is gone.
    pub async fn resume(&self, who: &str, cursor: Cursor, filter: ChangeFilter) -> Result<Follower, Error> {
        let oldest = self.database.oldest_cursor().await?;
        if cursor < oldest {
            tracing::error!(who, from = %cursor, to = %oldest, "skipping changes that were pruned before they were sent");
        }
        self.follow(Start::After(cursor.max(oldest)), filter).await
    }

    /// Leaves out what services were told before the log was restored. It asks each time, since a restore may
    /// run under a live engine.
    pub async fn unannounced(&self, mut changes: Vec<ChangeRow>) -> Result<Vec<ChangeRow>, Error> {
        if !changes.is_empty() {
            let announced = announced_through(&self.log).await?;
            changes.retain(|change| change.version > announced);
        }
        Ok(changes)
    }
}

impl Follower {
    /// Leaves out the checkouts of other modes, so a page may have fewer changes than its limit.
    pub fn with_modes(self, modes: &[CheckoutMode]) -> Self {
        Self { modes: modes.into(), ..self }
    }

    pub fn cursor(&self) -> Cursor {
        self.cursor
    }

    /// What there is now.
    pub async fn page(&mut self, limit: u16) -> Result<ChangePage, projections::Error> {
        // Before the query, so that a commit during it is not missed.
        self.progress.mark_unchanged();
        self.is_at_end = false;
        let mut page = self.database.changes(self.cursor, &self.filter, limit).await?;
        page.changes.retain(|change| modes::allows(&self.modes, change));
        self.cursor = page.next;
        self.is_at_end = !page.has_more;
        Ok(page)
    }

    /// For one who has had the changes up to this record in another way.
    pub(super) fn pass(&mut self, sequence: u64) {
        self.cursor = Cursor::after_record(sequence);
        self.is_at_end = *self.progress.borrow_and_update() <= sequence;
    }

    /// Waits until there may be more. Cancelling this loses nothing.
    pub async fn ready(&mut self) {
        if self.is_at_end {
            timeout(RECHECK, self.progress.changed()).await.ok();
            self.is_at_end = false;
        }
    }

    /// Empty if only the cursor has moved, or if nothing has for some seconds.
    pub async fn next(&mut self, limit: u16) -> Result<Vec<ChangeRow>, projections::Error> {
        self.ready().await;
        Ok(self.page(limit).await?.changes)
    }
}
