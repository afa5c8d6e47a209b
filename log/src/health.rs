//! Whether the log can store a record now, found out without storing one, and how much room it has left.

use std::time::Duration;

use async_nats::{
    HeaderMap,
    header::NATS_EXPECTED_LAST_SEQUENCE,
    jetstream::{response::Response, stream::Info},
};
use bytes::Bytes;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::timeout;

use crate::{
    Error, Log, SourceName,
    batch::Outgoing,
    refusal::RAISE_ACCOUNT_LIMIT,
    streams::{ALL, ERASED, EVENTS, POSITIONS, StreamName},
    writes::FailedAppend,
};

/// No stream ever reaches it, so a request that names it changes nothing.
const NO_SUCH_SEQUENCE: u64 = 1 << 62;
/// A failed append counts for this long, whatever the checks say, unless another succeeds.
const FAILURE_COUNTS: Duration = Duration::from_secs(3);
/// An account that may not delete messages gets no answer at all.
const WRITE_ERROR_TIMEOUT: Duration = Duration::from_millis(500);

/// What one limit leaves.
#[derive(Debug)]
pub struct Room {
    /// A stream's name, or "the account".
    pub of: &'static str,
    pub used_bytes: u64,
    /// `None` if there is no limit.
    pub max_bytes: Option<u64>,
}

impl Room {
    fn new(of: &'static str, used_bytes: u64, limit: i64) -> Self {
        Self { of, used_bytes, max_bytes: u64::try_from(limit).ok().filter(|limit| *limit > 0) }
    }

    /// Less than a fifth of its limit is left.
    pub fn is_little(&self) -> bool {
        self.max_bytes.is_some_and(|most| most.saturating_sub(self.used_bytes) < most / 5)
    }

    fn fits(&self, bytes: u64) -> bool {
        self.max_bytes.is_none_or(|most| self.used_bytes.saturating_add(bytes) < most)
    }
}

impl Log {
    /// Fails, with the cause, while an append would fail or could be lost. It adds nothing to the log.
    pub async fn check_writable(&self) -> Result<(), Error> {
        let events = self.checked_info(EVENTS).await?;
        for other in ALL.into_iter().filter(|name| *name != EVENTS) {
            self.checked_info(other).await?;
        }
        let failure = self.writes.lock().failed_append.clone();
        self.check_room(EVENTS, &events, failure.as_ref().map_or(0, |failure| failure.bytes)).await?;
        self.rehearse_append().await?;
        if events.config.num_replicas == 1 {
            self.check_write_error().await?;
        }
        match failure {
            Some(failure) if failure.at.elapsed() < FAILURE_COUNTS => Err(failure.error),
            // Only a write shows whether the server's own limit has been raised since.
            Some(FailedAppend { error: Error::Full { .. }, .. }) => self.write_probe().await,
            _ => Ok(()),
        }
    }

    /// Overwrites one small message that is kept apart from the log.
    pub async fn write_probe(&self) -> Result<(), Error> {
        let probe = Outgoing { subject: POSITIONS.subject("probe"), headers: HeaderMap::new(), body: "null".into() };
        self.publish(probe).await.map(drop)
    }

    /// Each stream's room, and then the account's. The server's own limit shows only on its monitoring port.
    pub async fn room(&self) -> Result<Vec<Room>, Error> {
        let mut rooms = Vec::new();
        for name in ALL {
            let Info { config, state, .. } = self.stream(name).await?.cached_info().clone();
            rooms.push(Room::new(name.name, state.bytes, config.max_bytes));
        }
        rooms.push(self.account_room(self.server().await?.replicas).await?);
        Ok(rooms)
    }

    /// Fails unless an erasure's copies will fit.
    pub async fn check_room_for_copies(&self, bytes: u64) -> Result<(), Error> {
        let erased = self.stream(ERASED).await?.cached_info().clone();
        self.check_room(ERASED, &erased, bytes).await?;
        self.check_writable().await
    }

    async fn account_room(&self, replicas: usize) -> Result<Room, Error> {
        let account = self.jetstream.query_account().await?;
        let (used, limits) = match account.tiers.get(&format!("R{replicas}")) {
            // A tier's usage counts every replica, and its limit only one.
            Some(tier) => (tier.storage / (replicas as u64).max(1), &tier.limits),
            None => (account.storage, &account.limits),
        };
        Ok(Room::new("the account", used, limits.max_storage.unwrap_or(0)))
    }

    async fn check_room(&self, stream: StreamName, Info { config, state, .. }: &Info, bytes: u64) -> Result<(), Error> {
        let has_all_its_messages =
            u64::try_from(config.max_messages).is_ok_and(|most| (1..=state.messages).contains(&most));
        if has_all_its_messages || !Room::new(stream.name, state.bytes, config.max_bytes).fits(bytes) {
            let advice = crate::refusal::RAISE_STREAM_LIMIT;
            return Err(Error::Full { cause: format!("{} is at its limit", stream.name), advice });
        }
        // A cluster applies the account's limit to the rehearsal, and may be slow to describe the account.
        if config.num_replicas == 1 && !self.account_room(1).await?.fits(bytes) {
            return Err(Error::Full { cause: "the account is at its limit".into(), advice: RAISE_ACCOUNT_LIMIT });
        }
        Ok(())
    }

    /// Only the stream's leader can say that the expected sequence is wrong.
    async fn rehearse_append(&self) -> Result<(), Error> {
        let mut headers = HeaderMap::new();
        headers.insert(NATS_EXPECTED_LAST_SEQUENCE, NO_SUCH_SEQUENCE.to_string());
        match self.publish(Outgoing { subject: EVENTS.subject(SourceName::none()), headers, body: Bytes::new() }).await
        {
            Ok(_) | Err(Error::Overtaken) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// After a failed write, a lone server answers no publish to that stream until it is restarted. It tells the
    /// cause only to a request that would change the stream's files, such as the removal of a message.
    async fn check_write_error(&self) -> Result<(), Error> {
        let subject = format!("STREAM.MSG.DELETE.{}", EVENTS.name);
        let removal = json!({"seq": NO_SUCH_SEQUENCE});
        let answer =
            timeout(WRITE_ERROR_TIMEOUT, self.jetstream.request::<_, _, Response<IgnoredAny>>(subject, &removal));
        match answer.await {
            Ok(Ok(Response::Err { error })) => match Error::from(error) {
                full @ Error::Full { .. } => Err(full),
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }
}
