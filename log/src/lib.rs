//! Everything NATS: the log of events, which is the truth.
//!
//! Invariant: an append succeeds only once JetStream has acknowledged it, and a reader gets every
//! sequence in order or an error. Nothing here knows what a record's body means.

mod appender;
mod archive;
mod backup;
mod batch;
mod broadcast;
mod connection;
mod consumer;
mod definitions;
mod error;
mod failover;
mod feed;
mod health;
mod messages;
mod pace;
mod positions;
mod reader;
mod record;
mod refusal;
mod reports;
mod source;
mod streams;
mod syncing;
mod trace;

use std::sync::{Arc, atomic::AtomicUsize};

use async_nats::jetstream;
use chrono::{DateTime, Utc};
use tokio_util::task::AbortOnDropHandle;

pub use appender::Appender;
pub use backup::{Exported, InvalidExport};
pub use broadcast::Progress;
pub use connection::Access;
pub use consumer::finish_deleting_consumers;
pub use error::{Damage, Error};
pub use feed::{FeedMessage, FeedPlace, FeedReader, Subscriber};
pub use health::Room;
pub use pace::Pace;
pub use positions::Position;
pub use reader::Reader;
pub use record::{Mark, Origin, Record, Reduced, Stored};
pub use reports::{IngestReport, Refusals, Report};
pub use source::{InvalidSourceName, SourceName};
use streams::{ARCHIVE, EVENTS};
pub use streams::{Server, StreamSettings};
pub use trace::{Span, TRACEPARENT};

/// A connection to the log. Clones share it, and it reconnects by itself.
#[derive(Clone)]
pub struct Log {
    client: async_nats::Client,
    jetstream: jetstream::Context,
    writes: Arc<health::WriteHistory>,
    monitors: Arc<[reqwest::Url]>,
    /// The largest atomic batch that the server is thought to take.
    max_atomic: Arc<AtomicUsize>,
    _failover: Option<Arc<AbortOnDropHandle<()>>>,
}

#[derive(Debug, Clone, Copy)]
pub struct Appended {
    /// For a repeat, the sequence of the first copy.
    pub sequence: u64,
    pub is_repeat: bool,
}

impl Log {
    pub async fn append(&self, record: &Record) -> Result<Appended, Error> {
        self.append_one(batch::Outgoing::of(record)).await
    }

    /// When the source's newest record arrived. For one that was restored, that is when it first did.
    pub async fn last_arrival(&self, source: &SourceName) -> Result<Option<DateTime<Utc>>, Error> {
        let mut message = self.last_message(EVENTS, &EVENTS.subject(source)).await?;
        if message.is_none() {
            message = self.last_message(ARCHIVE, &ARCHIVE.subject(format!("*.{source}"))).await?;
        }
        let Some(message) = message else { return Ok(None) };
        let stored_at = messages::time_of(&message);
        let record = Stored::of_message(message)?.record;
        if record.origin == Origin::Foreign {
            return Ok(stored_at);
        }
        // The earlier of the two, in case a clock ran ahead.
        Ok(Some(stored_at.map_or(record.received_at, |stored_at| stored_at.min(record.received_at))))
    }

    /// The source's oldest record, unless it was erased.
    pub async fn first_of(&self, source: &SourceName) -> Result<Option<Stored>, Error> {
        // In the order in which a record moves, so that one on the move is not missed.
        let recent = self.next_message(EVENTS, &EVENTS.subject(source), 1).await?;
        let archived = self.next_message(ARCHIVE, &ARCHIVE.subject(format!("*.{source}")), 1).await?;
        Ok(archived.or(recent).map(Stored::of_message).transpose()?)
    }

    /// When NATS stored the record, by its own clock. `None` if only a copy is left.
    pub async fn stored_at(&self, sequence: u64) -> Result<Option<DateTime<Utc>>, Error> {
        Ok(self.message(EVENTS, sequence).await?.as_ref().and_then(messages::time_of))
    }

    /// When the first record after `sequence` arrived, of one source or of any.
    pub async fn next_arrival(
        &self,
        source: Option<&SourceName>,
        sequence: u64,
    ) -> Result<Option<DateTime<Utc>>, Error> {
        let subject = EVENTS.subject(source.map_or(">", SourceName::as_str));
        Ok(self.next_message(EVENTS, &subject, sequence + 1).await?.as_ref().and_then(messages::time_of))
    }

    /// The sequence of the newest record, or 0.
    pub async fn last_sequence(&self) -> Result<u64, Error> {
        Ok(self.state_of(EVENTS).await?.last_sequence)
    }
}
