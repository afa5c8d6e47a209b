//! Publishes several messages to one stream, sharing the server's disk syncs where it can.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use async_nats::{
    HeaderMap,
    header::{NATS_BATCH_COMMIT, NATS_BATCH_ID, NATS_BATCH_SEQUENCE, NATS_EXPECTED_LAST_SEQUENCE, NATS_MESSAGE_ID},
    jetstream::{message::PublishMessage, publish::PublishAck},
};
use backon::{ConstantBuilder, Retryable};
use bytes::Bytes;

use crate::{Error, Log, Record, streams::EVENTS};

/// An atomic batch costs about four syncs, so fewer messages than this are faster one by one.
const MIN_ATOMIC: usize = 6;
/// The server's limit, unless its operator has lowered it.
pub(crate) const MAX_ATOMIC: usize = 1000;

#[derive(Clone)]
pub(crate) struct Outgoing {
    pub subject: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Outgoing {
    pub fn of(record: &Record) -> Self {
        let mut headers = record.headers();
        headers.insert(NATS_MESSAGE_ID, record.message_id());
        Self { subject: EVENTS.subject(record.topic()), headers, body: record.body.clone() }
    }

    fn into_parts(self) -> (String, PublishMessage) {
        (self.subject, PublishMessage::build().headers(self.headers).payload(self.body))
    }

    fn after(mut self, last_sequence: u64) -> Self {
        self.headers.insert(NATS_EXPECTED_LAST_SEQUENCE, last_sequence.to_string());
        self
    }
}

impl Log {
    pub async fn append(&self, record: &Record) -> Result<Appended, Error> {
        let patience = ConstantBuilder::new().with_delay(Duration::from_millis(25)).with_max_times(40);
        let attempts = (|| self.publish(Outgoing::of(record))).retry(patience);
        let ack = attempts.when(|error| matches!(error, Error::FirstCopyPending)).await?;
        Ok(Appended { sequence: ack.sequence, is_repeat: ack.duplicate })
    }

    pub(crate) async fn publish(&self, message: Outgoing) -> Result<PublishAck, Error> {
        self.require_connection()?;
        let (subject, message) = message.into_parts();
        // The first await only hands the message to the client. The second is the server's word.
        let ack = self.jetstream.send_publish(subject, message).await?.await?;
        if !ack.duplicate {
            self.writes.note_stored();
        }
        Ok(ack)
    }

    /// Stores the messages right after `last_sequence`. If the stream has moved on, none is stored out of its place.
    pub(crate) async fn publish_after(&self, mut last_sequence: u64, mut messages: &[Outgoing]) -> Result<(), Error> {
        while !messages.is_empty() {
            let (chunk, later) = messages.split_at(messages.len().min(self.max_atomic()));
            let first = chunk.iter().take(1);
            let rest = chunk.iter().skip(1);
            let batch = first.map(|first| first.clone().after(last_sequence)).chain(rest.cloned());
            let atomic = if self.gains_from_atomic(chunk.len()) {
                self.publish_atomic(batch.collect()).await.map(drop)
            } else {
                Err(Error::NoBatches)
            };
            match atomic {
                Err(Error::BatchTooLarge) => continue,
                Err(Error::NoBatches) => self.publish_each_after(last_sequence, chunk).await?,
                stored => stored?,
            }
            last_sequence += chunk.len() as u64;
            messages = later;
        }
        Ok(())
    }

    pub(crate) fn max_atomic(&self) -> usize {
        self.max_atomic.load(Relaxed)
    }

    async fn publish_each_after(&self, last_sequence: u64, messages: &[Outgoing]) -> Result<(), Error> {
        self.require_connection()?;
        let mut acks = Vec::new();
        for (message, before) in messages.iter().zip(last_sequence..) {
            let (subject, message) = message.clone().after(before).into_parts();
            acks.push(self.jetstream.send_publish(subject, message).await?);
        }
        for ack in acks {
            ack.await?;
        }
        Ok(())
    }

    pub(crate) fn gains_from_atomic(&self, count: usize) -> bool {
        count >= MIN_ATOMIC && self.has_atomic_batches()
    }

    /// Before 2.15, each message of a batch still costs a sync.
    pub(crate) fn has_atomic_batches(&self) -> bool {
        self.client.is_server_compatible(2, 15, 0)
    }

    /// Stores all of the messages or none, and returns the sequence of the last.
    pub(crate) async fn publish_atomic(&self, messages: Vec<Outgoing>) -> Result<u64, Error> {
        self.require_connection()?;
        let id = format!("{:032x}", rand::random::<u128>());
        let count = messages.len();
        for (mut message, place) in messages.into_iter().zip(1..) {
            message.headers.insert(NATS_BATCH_ID, id.as_str());
            message.headers.insert(NATS_BATCH_SEQUENCE, place.to_string());
            if place == count {
                message.headers.insert(NATS_BATCH_COMMIT, "1");
                let ack = self.publish(message).await.inspect_err(|error| self.learn_limit(count, error))?;
                // While a cluster is upgraded, its leader may know no batches, and vouch only for the last message.
                let is_whole = ack.batch_size == Some(count as u64);
                return is_whole
                    .then_some(ack.sequence)
                    .ok_or_else(|| Error::unavailable("a batch was not stored as one"));
            }
            let Outgoing { subject, headers, body } = message;
            self.client.publish_with_headers(subject, headers, body).await.map_err(Error::unavailable)?;
        }
        Err(Error::unavailable("an empty batch"))
    }

    fn learn_limit(&self, count: usize, error: &Error) {
        if matches!(error, Error::BatchTooLarge) {
            self.max_atomic.fetch_min((count / 2).max(1), Relaxed);
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Appended {
    /// For a repeat, the sequence of the first copy.
    pub sequence: u64,
    pub is_repeat: bool,
}
