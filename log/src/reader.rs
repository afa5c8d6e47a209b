//! Reads the log in order.
//!
//! Invariant: each record follows the last with no gap, in the same log that the reader's mark came
//! from. NATS skips removed messages silently, so every sequence is checked, and one that is
//! missing is looked for among the copies.

use std::time::Duration;

use async_nats::jetstream::{self, consumer::pull};
use futures_util::StreamExt;
use tokio::time::{Instant, timeout};

use crate::{
    Damage, Error, Log, Mark, Stored,
    consumer::Consumer,
    streams::{ARCHIVE, EVENTS},
};

/// After this much silence, the reader asks the server whether it is missing anything.
const IDLE: Duration = Duration::from_secs(1);
/// A message that takes longer was not in the client's buffer.
const BUFFERED: Duration = Duration::from_millis(10);
/// After a longer gap, the records may have moved to the archive, which is faster to read whole.
const LONG_GAP: u64 = 100;

pub struct Reader {
    log: Log,
    /// The last record that was handed out.
    mark: Mark,
    tail: Option<Tail>,
    /// A log that ends in copies leaves a consumer silent, so up to here each record is asked for.
    singly_through: u64,
}

/// Where the records come from. The caller's mark is the only position.
struct Tail {
    consumer: Consumer,
    messages: pull::Stream,
    delivered: u64,
    /// The last sequence that its stream can be relied on for.
    last: u64,
    /// A message that came after a gap, and waits for its turn.
    ahead: Option<Stored>,
    /// Where the log ended when its leader was last asked, and when that was.
    end_seen: (u64, Instant),
}

impl Log {
    /// Reads what follows `mark`, having checked that this is the log that it marks.
    pub async fn read_after(&self, mark: Mark) -> Result<Reader, Error> {
        let mut reader = Reader { log: self.clone(), mark, tail: None, singly_through: 0 };
        reader.tail = Some(reader.open().await?);
        Ok(reader)
    }

    /// For a caller with no mark of its own.
    pub async fn read_after_sequence(&self, sequence: u64) -> Result<Reader, Error> {
        let mark = if sequence == 0 { Mark::default() } else { self.require(sequence).await?.mark() };
        self.read_after(mark).await
    }

    /// The record at `sequence`, which the log must hold.
    pub async fn require(&self, sequence: u64) -> Result<Stored, Error> {
        Ok(self.get(sequence).await?.ok_or(Damage::Gap(sequence))?)
    }

    /// Fails unless this is the log that `mark` marks.
    pub async fn check_mark(&self, mark: &Mark) -> Result<(), Error> {
        if mark.sequence > 0 && self.get(mark.sequence).await?.is_none_or(|stored| stored.mark() != *mark) {
            return Err(Damage::Replaced(mark.sequence).into());
        }
        Ok(())
    }
}

impl Reader {
    /// Waits for the next record.
    pub async fn next(&mut self) -> Result<Stored, Error> {
        let stored = self.receive().await?;
        self.mark = stored.mark();
        Ok(stored)
    }

    async fn receive(&mut self) -> Result<Stored, Error> {
        let sequence = self.mark.sequence + 1;
        if sequence <= self.singly_through {
            return self.require(sequence).await;
        }
        loop {
            // On any error the tail is dropped, so that the next call starts from the mark.
            let mut tail = match self.tail.take().filter(|tail| sequence <= tail.last) {
                Some(tail) => tail,
                None => self.open().await?,
            };
            if tail.ahead.is_none() {
                let asked_at = Instant::now();
                match timeout(IDLE, tail.messages.next()).await {
                    Ok(Some(Ok(message))) if tail.accept(&message) => {
                        if asked_at.elapsed() > BUFFERED && self.is_on_slow_replica(&mut tail, &message).await? {
                            self.singly_through = tail.end_seen.0.min(sequence + LONG_GAP);
                            return self.require(sequence).await;
                        }
                    }
                    Ok(Some(Ok(_))) => return self.require(sequence).await,
                    Ok(Some(Err(error))) if error.kind() == pull::MessagesErrorKind::RequestLimitExceeded => {
                        let advice = "raise max_request_batch in the server's JetStream limits";
                        return Err(Error::Refused { cause: error.to_string(), advice });
                    }
                    Ok(_) => continue,
                    Err(_idle) if self.log.last_sequence().await? >= sequence => {
                        self.singly_through = self.end_of_gap(sequence).await?;
                        return self.require(sequence).await;
                    }
                    Err(_idle) if !tail.consumer.exists().await => continue,
                    Err(_idle) => {}
                }
            }
            let next = match tail.ahead.take_if(|stored| stored.sequence == sequence) {
                None if tail.ahead.is_some() => Some(self.require(sequence).await?),
                next => next,
            };
            if !self.is_overtaken_by_archive(&tail, sequence).await? {
                self.tail = Some(tail);
            }
            if let Some(stored) = next {
                return Ok(stored);
            }
        }
    }

    /// A consumer lives on any one server. If that lags behind the leader, it has nothing more to give after a record
    /// that others had followed a second ago.
    async fn is_on_slow_replica(&self, tail: &mut Tail, message: &jetstream::Message) -> Result<bool, Error> {
        let (end, seen_at) = tail.end_seen;
        let newest = message.info().ok().filter(|info| info.pending == 0 && tail.last == u64::MAX);
        let Some(newest) = newest.filter(|_| seen_at.elapsed() > IDLE) else { return Ok(false) };
        tail.end_seen = (self.log.last_sequence().await?, Instant::now());
        Ok(newest.stream_sequence < end)
    }

    /// How far a silent consumer has nothing to bring, as far as the log reaches now.
    async fn end_of_gap(&self, sequence: u64) -> Result<u64, Error> {
        let last = self.log.last_sequence().await?;
        let has_original = self.log.next_message(EVENTS, &EVENTS.subject(">"), sequence).await?.is_some();
        let is_archived = self.log.archived().await? >= sequence + LONG_GAP;
        Ok(if has_original || is_archived { last.min(sequence + LONG_GAP) } else { last })
    }

    /// Erased records leave a gap too, and a new consumer would not bring those.
    async fn is_overtaken_by_archive(&self, tail: &Tail, sequence: u64) -> Result<bool, Error> {
        let is_far_ahead = tail.ahead.as_ref().is_some_and(|ahead| ahead.sequence >= sequence + LONG_GAP);
        Ok(is_far_ahead && tail.last == u64::MAX && self.log.archived().await? > sequence)
    }

    /// Asks for a record that the consumer should have brought, and did not.
    async fn require(&self, sequence: u64) -> Result<Stored, Error> {
        self.log.check_mark(&self.mark).await?;
        self.log.require(sequence).await
    }

    async fn open(&self) -> Result<Tail, Error> {
        let archived = self.log.archived().await?;
        let (stream, last) = if self.mark.sequence < archived { (ARCHIVE, archived) } else { (EVENTS, u64::MAX) };
        let consumer = Consumer::create(&self.log, stream, self.mark.sequence + 1).await?;
        // Checked second: a consumer dies with its stream, so this one reads the log that passes.
        self.log.check_mark(&self.mark).await?;
        let messages = consumer.messages().await?;
        Ok(Tail { consumer, messages, delivered: 0, last, ahead: None, end_seen: (0, Instant::now()) })
    }
}

impl Tail {
    /// Keeps `message` as the one ahead. False if it is unreadable, or a delivery was lost before it.
    fn accept(&mut self, message: &jetstream::Message) -> bool {
        self.delivered += 1;
        self.ahead = message.info().ok().filter(|info| info.consumer_sequence == self.delivered).and_then(|info| {
            let none = async_nats::HeaderMap::new();
            let headers = message.headers.as_ref().unwrap_or(&none);
            Stored::parse(info.stream_sequence, &message.subject, headers, message.payload.clone()).ok()
        });
        self.ahead.is_some()
    }
}
