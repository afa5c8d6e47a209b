//! When records arrived.

use chrono::{DateTime, Utc};

use crate::{
    Error, Log, Origin, SourceName, Stored, messages,
    streams::{ARCHIVE, EVENTS},
};

impl Log {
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
