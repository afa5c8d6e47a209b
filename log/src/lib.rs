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
mod error;
mod feed;
mod messages;
mod positions;
mod reader;
mod record;
mod source;
mod streams;

use async_nats::jetstream;

pub use appender::Appender;
pub use backup::{Exported, InvalidExport};
pub use connection::Access;
pub use error::{Damage, Error};
pub use feed::{FeedMessage, FeedPlace, Subscriber};
pub use positions::Position;
pub use reader::Reader;
pub use record::{Mark, Origin, Record, Reduced, Stored};
pub use source::{InvalidSourceName, SourceName};
pub use streams::StreamSettings;

/// A connection to the log. Clones share it, and it reconnects by itself.
#[derive(Clone)]
pub struct Log {
    client: async_nats::Client,
    jetstream: jetstream::Context,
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

    /// The sequence of the newest record, or 0.
    pub async fn last_sequence(&self) -> Result<u64, Error> {
        Ok(self.state_of(streams::EVENTS).await?.last_sequence)
    }
}
