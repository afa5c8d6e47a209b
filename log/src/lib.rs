//! Everything NATS: the log of events, which is the truth.
//!
//! Invariant: an append succeeds only once JetStream has acknowledged it, and a reader gets every
//! sequence in order or an error. Nothing here knows what a record's body means.

mod checkpoint;
mod connection;
mod error;
mod reader;
mod record;
mod source;
mod streams;

use async_nats::jetstream::{self, message::PublishMessage};

pub use error::{Damage, Error};
pub use reader::Reader;
pub use record::{Mark, Origin, Record, Stored};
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
        let mut headers = record.headers();
        headers.insert(async_nats::header::NATS_MESSAGE_ID, record.message_id());
        let message = PublishMessage::build().headers(headers).payload(record.body.clone());
        let ack = self.publish(streams::EVENTS.subject(&record.source), message).await?;
        Ok(Appended { sequence: ack.sequence, is_repeat: ack.duplicate })
    }

    /// The sequence of the newest record, or 0.
    pub async fn last_sequence(&self) -> Result<u64, Error> {
        Ok(self.state_of(streams::EVENTS).await?.last_sequence)
    }

    async fn publish(&self, subject: String, message: PublishMessage) -> Result<jetstream::publish::PublishAck, Error> {
        self.require_connection()?;
        // The first await only hands the message to the client. The second is the server's word.
        Ok(self.jetstream.send_publish(subject, message).await?.await?)
    }
}
