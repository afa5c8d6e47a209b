//! Small named values that must outlive the database, such as how far a destination was pushed.
//!
//! They never expire. A write names the revision that it replaces, so a stale engine's is refused.

use async_nats::{HeaderMap, header::NATS_EXPECTED_LAST_SUBJECT_SEQUENCE};
use futures_util::TryStreamExt;
use serde::{Serialize, de::DeserializeOwned};

use crate::{Damage, Error, Log, batch::Outgoing, streams::POSITIONS};

#[derive(Debug)]
pub struct Position<T> {
    name: String,
    revision: u64,
    value: Option<T>,
}

impl<T> Position<T> {
    /// `None` until it is first saved.
    pub fn get(&self) -> Option<&T> {
        self.value.as_ref()
    }
}

impl Log {
    pub async fn position<T: DeserializeOwned>(&self, name: &str) -> Result<Position<T>, Error> {
        let stored = self.last_message(POSITIONS, &POSITIONS.subject(name)).await?;
        let value = stored.as_ref().map(|message| serde_json::from_slice(&message.payload)).transpose();
        let value = value.map_err(|_| Damage::Position(name.into()))?;
        Ok(Position { name: name.into(), revision: stored.map_or(0, |message| message.sequence), value })
    }

    /// The value of each position whose name is `group`, a full stop and more. One that is saved meanwhile may be missed.
    pub async fn positions_of<T: DeserializeOwned>(&self, group: &str) -> Result<Vec<T>, Error> {
        let subjects = POSITIONS.subject(format!("{group}.>"));
        let mut values = Vec::new();
        let mut next = 1;
        let last = self.state_of(POSITIONS).await?.last_sequence;
        while let Some(message) = self.next_message(POSITIONS, &subjects, next).await? {
            values.push(serde_json::from_slice(&message.payload).map_err(|_| Damage::Position(format!("{group}.>")))?);
            if message.sequence > last {
                break;
            }
            next = message.sequence + 1;
        }
        Ok(values)
    }

    /// What follows `group` and the full stop, in the name of each such position.
    pub async fn position_names(&self, group: &str) -> Result<Vec<String>, Error> {
        let start = POSITIONS.subject(format!("{group}."));
        let subjects = self.stream(POSITIONS).await?.info_with_subjects(format!("{start}>")).await;
        let subjects = subjects.map_err(Error::unavailable)?;
        let names = subjects.map_ok(|(subject, _)| subject.trim_start_matches(&start).to_owned());
        names.try_collect().await.map_err(Error::unavailable)
    }

    /// Fails with [`Error::Overtaken`] if someone else has saved it since it was read.
    pub async fn save<T: Serialize + PartialEq>(&self, position: &mut Position<T>, value: T) -> Result<(), Error> {
        if position.get() != Some(&value) {
            let mut headers = HeaderMap::new();
            headers.insert(NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, position.revision.to_string());
            let body = serde_json::to_vec(&value).map_err(Error::unavailable)?.into();
            let ack = self.publish(Outgoing { subject: POSITIONS.subject(&position.name), headers, body }).await?;
            position.revision = ack.sequence;
            position.value = Some(value);
        }
        Ok(())
    }
}
