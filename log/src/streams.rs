//! The streams, and how `migrate` makes them.

use std::{fmt::Display, time::Duration};

use async_nats::jetstream::stream::{
    Config, DiscardPolicy, Info, PersistenceMode, RetentionPolicy, State, StorageType, Stream,
};

use crate::{Damage, Error, Log};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct StreamName {
    pub name: &'static str,
    prefix: &'static str,
    /// Its share of `nats.max_bytes`.
    percent: u64,
}

pub(crate) const EVENTS: StreamName = StreamName { name: "HOOKFOLD_EVENTS", prefix: "hookfold.events", percent: 50 };
pub(crate) const ARCHIVE: StreamName = StreamName { name: "HOOKFOLD_ARCHIVE", prefix: "hookfold.archive", percent: 32 };
pub(crate) const ERASED: StreamName = StreamName { name: "HOOKFOLD_ERASED", prefix: "hookfold.erased", percent: 2 };
pub(crate) const CHANGES: StreamName = StreamName { name: "HOOKFOLD_CHANGES", prefix: "hookfold.changes", percent: 15 };
pub(crate) const POSITIONS: StreamName =
    StreamName { name: "HOOKFOLD_POSITIONS", prefix: "hookfold.positions", percent: 1 };
pub(crate) const ALL: [StreamName; 5] = [EVENTS, ARCHIVE, ERASED, CHANGES, POSITIONS];

impl StreamName {
    pub fn subject(self, rest: impl Display) -> String {
        format!("{}.{rest}", self.prefix)
    }
}

#[derive(Debug, Clone)]
pub struct StreamSettings {
    /// `None` keeps what a stream has.
    pub replicas: Option<usize>,
    /// How long JetStream remembers an event's id. Postgres catches the repeats that come later.
    pub duplicate_window: Duration,
    /// The streams share it. A managed server demands it.
    pub max_bytes: Option<u64>,
}

/// What a client can tell of the server that it talks to.
#[derive(Debug)]
pub struct Server {
    pub version: String,
    pub max_payload: usize,
    /// Of the log's stream.
    pub replicas: usize,
    pub has_group_commit: bool,
}

impl Log {
    pub async fn server(&self) -> Result<Server, Error> {
        let info = self.client.server_info();
        let config = self.stream(EVENTS).await?.cached_info().config.clone();
        let has_group_commit = self.has_atomic_batches() && config.allow_atomic_publish;
        Ok(Server {
            version: info.version,
            max_payload: info.max_payload,
            replicas: config.num_replicas,
            has_group_commit,
        })
    }

    /// Creates the streams or brings their settings up to date. An operator's other settings stay.
    pub async fn migrate_streams(&self, settings: &StreamSettings) -> Result<(), Error> {
        let usual = if self.is_in_cluster() { 3 } else { 1 };
        let replicas = settings.replicas.or(self.replicas().await?).unwrap_or(usual);
        self.check_server(replicas.max(usual))?;
        for stream in ALL {
            self.migrate_stream(stream, settings, replicas).await?;
        }
        self.check_streams().await
    }

    /// Of the log's stream. `None` before it is made.
    pub async fn replicas(&self) -> Result<Option<usize>, Error> {
        match self.stream(EVENTS).await {
            Ok(stream) => Ok(Some(stream.cached_info().config.num_replicas)),
            Err(Error::NotMigrated) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Fails if a stream, or the server, could lose what it has acknowledged.
    pub async fn check_streams(&self) -> Result<(), Error> {
        for name in ALL {
            self.checked_info(name).await?;
        }
        Ok(())
    }

    /// Fails if the stream, or the server, could lose what it has acknowledged.
    pub(crate) async fn checked_info(&self, name: StreamName) -> Result<Info, Error> {
        let info = self.stream(name).await?.cached_info().clone();
        self.check_server(info.config.num_replicas)?;
        match fault_in(name, &info.config) {
            Some(fault) => Err(Damage::Unsafe { stream: name.name, fault }.into()),
            None => Ok(info),
        }
    }

    /// Before 2.10.23 a crash could lose a stream.
    /// Before 2.12 a cluster could elect a server that had come back with an empty disk.
    fn check_server(&self, replicas: usize) -> Result<(), Error> {
        let (needed, minor, patch) = if replicas > 1 { ("2.12", 12, 0) } else { ("2.10.23", 10, 23) };
        let too_old = || Error::OldServer { version: self.client.server_info().version, needed };
        self.client.is_server_compatible(2, minor, patch).then_some(()).ok_or_else(too_old)
    }

    /// `replicas` is for a stream that is new.
    async fn migrate_stream(
        &self,
        stream: StreamName,
        settings: &StreamSettings,
        replicas: usize,
    ) -> Result<(), Error> {
        let share = settings.max_bytes.map(|total| (total / 100 * stream.percent).min(i64::MAX as u64).cast_signed());
        let with_settings = |config: Config| Config {
            max_bytes: share.unwrap_or(config.max_bytes),
            num_replicas: settings.replicas.unwrap_or(config.num_replicas),
            duplicate_window: if stream == EVENTS { settings.duplicate_window } else { config.duplicate_window },
            allow_atomic_publish: self.has_atomic_batches(),
            ..config
        };
        match self.stream(stream).await {
            Ok(existing) => {
                let held = existing.cached_info().state.bytes;
                // The server would make it fit by dropping its oldest records.
                if share.is_some_and(|share| share.cast_unsigned() < held) {
                    let cause = format!("{} holds {held} bytes, which is over its {}%", stream.name, stream.percent);
                    return Err(Error::Full { cause, advice: "raise nats.max_bytes" });
                }
                self.jetstream.update_stream(with_settings(existing.cached_info().config.clone())).await?;
            }
            Err(Error::NotMigrated) => {
                let config = with_settings(Config {
                    name: stream.name.into(),
                    subjects: vec![stream.subject(">")],
                    storage: StorageType::File,
                    num_replicas: replicas,
                    // A full stream refuses the new record, and never drops an old one.
                    discard: DiscardPolicy::New,
                    max_messages_per_subject: if stream == POSITIONS { 1 } else { -1 },
                    ..Config::default()
                });
                self.jetstream.create_stream(config).await?;
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    pub(crate) async fn stream(&self, stream: StreamName) -> Result<Stream, Error> {
        self.require_connection()?;
        Ok(self.jetstream.get_stream(stream.name).await?)
    }

    pub(crate) async fn state_of(&self, stream: StreamName) -> Result<State, Error> {
        Ok(self.stream(stream).await?.cached_info().state.clone())
    }
}

fn fault_in(stream: StreamName, config: &Config) -> Option<&'static str> {
    let is_limited = config.max_bytes > 0 || config.max_messages > 0;
    let faults = [
        (
            config.storage != StorageType::File,
            "it is in memory; `log export`, delete it, `migrate` and `log import --restore`",
        ),
        (
            config.persist_mode == Some(PersistenceMode::Async),
            "it acknowledges before it writes; `log export`, delete it, `migrate` and `log import --restore`",
        ),
        (
            config.retention != RetentionPolicy::Limits,
            "it drops what consumers have read; set its retention to `limits`",
        ),
        (!config.max_age.is_zero(), "it has a max_age; remove that with `nats stream edit --max-age=0`"),
        (
            is_limited && config.discard == DiscardPolicy::Old,
            "it discards old messages; use `nats stream edit --discard=new`",
        ),
        (
            config.max_messages_per_subject > 0 && stream != POSITIONS,
            "it limits messages by subject; use `nats stream edit --max-msgs-per-subject=-1`",
        ),
        (config.subjects != [stream.subject(">")], "it has other subjects than hookfold gave it; set them back"),
    ];
    faults.into_iter().find_map(|(holds, fault)| holds.then_some(fault))
}
