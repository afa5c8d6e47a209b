//! The change feed's stream.
//!
//! Invariant: each message names its cursor, and is stored only right after the one before it. So
//! the stream itself says how far the relay has come, and two relays cannot repeat each other.

use std::time::Duration;

use async_nats::{
    HeaderMap, HeaderName,
    jetstream::{message::StreamMessage, stream::State},
};
use bytes::Bytes;
use chrono::Utc;
use futures_util::TryStreamExt;

use crate::{Error, FeedReader, Log, TRACEPARENT, batch::Outgoing, messages::time_of, streams::CHANGES};

const CURSOR_HEADER: HeaderName = HeaderName::from_static("Hookfold-Cursor");
const CONTENT_TYPE: HeaderName = HeaderName::from_static("Content-Type");

pub struct FeedMessage {
    pub source: String,
    pub kind: String,
    pub cursor: String,
    pub traceparent: Option<String>,
    pub body: Bytes,
}

/// A message of the feed, or the place before the first.
#[derive(Debug)]
pub struct FeedPlace {
    sequence: u64,
    pub cursor: Option<String>,
}

/// A durable consumer of the feed, and how long its oldest unacknowledged change has waited.
#[derive(Debug)]
pub struct Subscriber {
    pub name: String,
    pub behind: Duration,
}

impl FeedPlace {
    /// Whether no message was ever dropped before this one.
    pub fn is_first_ever(&self) -> bool {
        self.sequence <= 1
    }
}

impl Log {
    /// The oldest message that is kept.
    pub async fn feed_start(&self) -> Result<Option<FeedPlace>, Error> {
        Ok(self.next_message(CHANGES, &CHANGES.subject(">"), 1).await?.as_ref().map(place_of))
    }

    /// Reads the messages that follow those whose cursor `is_passed`.
    pub async fn read_feed_after(&self, is_passed: impl Fn(&str) -> bool) -> Result<FeedReader, Error> {
        let state = self.state_of(CHANGES).await?;
        let passed = self.last_change_that(&state, |it| cursor_of(it).is_some_and(|cursor| is_passed(&cursor))).await?;
        let first = passed.map_or(state.first_sequence.max(1), |place| place.sequence + 1);
        Ok(FeedReader::new(self, first..state.last_sequence + 1))
    }

    pub async fn feed_end(&self) -> Result<FeedPlace, Error> {
        let sequence = self.state_of(CHANGES).await?.last_sequence;
        let last = if sequence == 0 { None } else { self.message(CHANGES, sequence).await? };
        Ok(FeedPlace { sequence, cursor: last.as_ref().and_then(cursor_of) })
    }

    /// Fails with [`Error::Overtaken`] if `end` is no longer the end.
    pub async fn extend_feed(&self, end: &mut FeedPlace, messages: Vec<FeedMessage>) -> Result<(), Error> {
        let Some(cursor) = messages.last().map(|last| last.cursor.clone()) else { return Ok(()) };
        let outgoing = |FeedMessage { source, kind, cursor, traceparent, body }| {
            let mut headers = HeaderMap::new();
            headers.insert(CONTENT_TYPE, "application/cloudevents+json");
            headers.insert(CURSOR_HEADER, cursor);
            if let Some(traceparent) = traceparent {
                headers.insert(TRACEPARENT, traceparent);
            }
            Outgoing { subject: CHANGES.subject(format_args!("{source}.{kind}")), headers, body }
        };
        let messages: Vec<_> = messages.into_iter().map(outgoing).collect();
        self.publish_after(end.sequence, &messages).await?;
        *end = FeedPlace { sequence: end.sequence + messages.len() as u64, cursor: Some(cursor) };
        Ok(())
    }

    /// Drops what was published more than `age` ago, but for the newest of it, whose place is returned.
    pub async fn trim_feed(&self, age: Duration) -> Result<Option<FeedPlace>, Error> {
        let state = self.state_of(CHANGES).await?;
        let newest_old = self.last_change_that(&state, |message| age_of(message) > age).await?;
        if let Some(place) = newest_old.as_ref().filter(|place| place.sequence > state.first_sequence) {
            self.purge_before(CHANGES, place.sequence).await?;
        }
        Ok(newest_old)
    }

    /// By bisection, so `holds` must be true up to some message, and false after it.
    async fn last_change_that(
        &self,
        state: &State,
        holds: impl Fn(&StreamMessage) -> bool,
    ) -> Result<Option<FeedPlace>, Error> {
        let mut low = state.first_sequence.max(1);
        let mut high = state.last_sequence;
        let mut last = None;
        while low <= high {
            let middle = low.midpoint(high);
            match self.next_message(CHANGES, &CHANGES.subject(">"), middle).await? {
                Some(message) if holds(&message) => {
                    low = message.sequence + 1;
                    last = Some(place_of(&message));
                }
                _ => high = middle - 1,
            }
        }
        Ok(last)
    }

    pub async fn feed_subscribers(&self) -> Result<Vec<Subscriber>, Error> {
        let consumers: Vec<_> =
            self.stream(CHANGES).await?.consumers().try_collect().await.map_err(Error::unavailable)?;
        let mut subscribers = Vec::new();
        for consumer in consumers.into_iter().filter(|consumer| consumer.config.durable_name.is_some()) {
            let mut filters = consumer.config.filter_subjects;
            if filters.is_empty() {
                let only = Some(consumer.config.filter_subject).filter(|filter| !filter.is_empty());
                filters.push(only.unwrap_or_else(|| CHANGES.subject(">")));
            }
            let done = if consumer.num_ack_pending > 0 { consumer.ack_floor } else { consumer.delivered };
            let mut behind = Duration::ZERO;
            for filter in filters {
                let oldest = self.next_message(CHANGES, &filter, done.stream_sequence + 1).await?;
                behind = behind.max(oldest.as_ref().map(age_of).unwrap_or_default());
            }
            subscribers.push(Subscriber { name: consumer.name, behind });
        }
        Ok(subscribers)
    }
}

fn place_of(message: &StreamMessage) -> FeedPlace {
    FeedPlace { sequence: message.sequence, cursor: cursor_of(message) }
}

fn cursor_of(message: &StreamMessage) -> Option<String> {
    Some(message.headers.get(CURSOR_HEADER)?.to_string())
}

fn age_of(message: &StreamMessage) -> Duration {
    time_of(message).and_then(|time| (Utc::now() - time).to_std().ok()).unwrap_or_default()
}
