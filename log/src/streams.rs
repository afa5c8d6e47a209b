//! The streams, and how `migrate` makes them.

use std::{fmt::Display, time::Duration};

use async_nats::jetstream::{
    ErrorCode,
    context::GetStreamErrorKind,
    stream::{Config, DiscardPolicy, State, StorageType, Stream},
};

use crate::{Error, Log};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct StreamName {
    pub name: &'static str,
    prefix: &'static str,
}

pub(crate) const EVENTS: StreamName = StreamName { name: "HOOKFOLD_EVENTS", prefix: "hookfold.events" };
pub(crate) const CHANGES: StreamName = StreamName { name: "HOOKFOLD_CHANGES", prefix: "hookfold.changes" };
pub(crate) const POSITIONS: StreamName = StreamName { name: "HOOKFOLD_POSITIONS", prefix: "hookfold.positions" };
pub(crate) const ARCHIVE: StreamName = StreamName { name: "HOOKFOLD_ARCHIVE", prefix: "hookfold.archive" };
pub(crate) const ERASED: StreamName = StreamName { name: "HOOKFOLD_ERASED", prefix: "hookfold.erased" };
const ALL: [StreamName; 5] = [EVENTS, ARCHIVE, ERASED, CHANGES, POSITIONS];

impl StreamName {
    pub fn subject(self, rest: impl Display) -> String {
        format!("{}.{rest}", self.prefix)
    }
}

#[derive(Debug, Clone)]
pub struct StreamSettings {
    pub replicas: usize,
    /// How long JetStream remembers an event's id. Postgres catches the repeats that come later.
    pub duplicate_window: Duration,
}

impl Log {
    /// Creates the streams or brings their settings up to date. An operator's other settings stay.
    pub async fn migrate(&self, settings: &StreamSettings) -> Result<(), Error> {
        if !self.client.is_server_compatible(2, 10, 23) {
            return Err(Error::OldServer(self.client.server_info().version));
        }
        for stream in ALL {
            self.migrate_stream(stream, settings).await?;
        }
        Ok(())
    }

    async fn migrate_stream(&self, stream: StreamName, settings: &StreamSettings) -> Result<(), Error> {
        let with_settings = |config: Config| Config {
            num_replicas: settings.replicas,
            duplicate_window: if stream == EVENTS { settings.duplicate_window } else { config.duplicate_window },
            allow_atomic_publish: self.has_atomic_batches(),
            ..config
        };
        match self.stream(stream).await {
            Ok(existing) => {
                let config = with_settings(existing.cached_info().config.clone());
                self.jetstream.update_stream(config).await.map_err(Error::unavailable)?;
            }
            Err(Error::NotMigrated) => {
                let config = with_settings(Config {
                    name: stream.name.into(),
                    subjects: vec![stream.subject(">")],
                    storage: StorageType::File,
                    // A full stream refuses the new record, and never drops an old one.
                    discard: DiscardPolicy::New,
                    max_messages_per_subject: if stream == POSITIONS { 1 } else { -1 },
                    ..Config::default()
                });
                self.jetstream.create_stream(config).await.map_err(Error::unavailable)?;
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    pub(crate) async fn stream(&self, stream: StreamName) -> Result<Stream, Error> {
        self.require_connection()?;
        self.jetstream.get_stream(stream.name).await.map_err(|error| match error.kind() {
            GetStreamErrorKind::JetStream(error) if error.error_code() == ErrorCode::STREAM_NOT_FOUND => {
                Error::NotMigrated
            }
            _ => Error::unavailable(error),
        })
    }

    pub(crate) async fn state_of(&self, stream: StreamName) -> Result<State, Error> {
        Ok(self.stream(stream).await?.cached_info().state.clone())
    }
}
