//! Reads what the feed held when the reader was made.
//!
//! Invariant: no message is passed over. A consumer is only trusted to bring the very next one, and anything else is
//! asked for by its sequence.

use std::{ops::Range, time::Duration};

use async_nats::jetstream::consumer::pull;
use bytes::Bytes;
use futures_util::{StreamExt, future::try_join_all};
use tokio::time::timeout;

use crate::{Error, Log, consumer::Consumer, streams::CHANGES};

const ASKED_AT_ONCE: usize = 64;
const STREAMED_AT_ONCE: usize = 1000;
const STREAMED_BYTES: usize = 1 << 20;
/// A consumer that is silent for longer has been deleted, or lives on a server that lags.
const PATIENCE: Duration = Duration::from_millis(500);

pub struct FeedReader {
    log: Log,
    unread: Range<u64>,
    tail: Option<(Consumer, pull::Stream)>,
}

impl FeedReader {
    pub(crate) fn new(log: &Log, unread: Range<u64>) -> Self {
        Self { log: log.clone(), unread, tail: None }
    }

    /// The bodies of the next messages, or `None` at the end. It must not be used after a call was cancelled.
    pub async fn next(&mut self) -> Result<Option<Vec<Bytes>>, Error> {
        if self.unread.is_empty() {
            self.tail = None;
            return Ok(None);
        }
        if self.tail.is_none() && self.unread.end - self.unread.start > ASKED_AT_ONCE as u64 {
            // The server may allow no more consumers.
            self.tail = self.open().await.ok();
        }
        let streamed = self.take_streamed().await;
        if !streamed.is_empty() {
            return Ok(Some(streamed));
        }
        let sequences = self.unread.by_ref().take(ASKED_AT_ONCE);
        let messages = try_join_all(sequences.map(|sequence| self.log.message(CHANGES, sequence))).await?;
        Ok(Some(messages.into_iter().flatten().map(|message| message.payload).collect()))
    }

    async fn open(&self) -> Result<(Consumer, pull::Stream), Error> {
        let consumer = Consumer::create(&self.log, CHANGES, self.unread.start).await?;
        let messages = consumer.messages().await?;
        Ok((consumer, messages))
    }

    async fn take_streamed(&mut self) -> Vec<Bytes> {
        let (mut bodies, mut bytes) = (Vec::new(), 0);
        while let Some((_, messages)) = &mut self.tail
            && !self.unread.is_empty()
            && bodies.len() < STREAMED_AT_ONCE
            && bytes < STREAMED_BYTES
        {
            match timeout(PATIENCE, messages.next()).await {
                Ok(Some(Ok(message))) if message.info().is_ok_and(|info| info.stream_sequence == self.unread.start) => {
                    self.unread.start += 1;
                    bytes += message.payload.len();
                    bodies.push(message.message.payload);
                }
                _ => self.tail = None,
            }
        }
        bodies
    }
}
