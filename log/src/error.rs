//! What can go wrong with the log.

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("nats.url is not an address; write it like nats://127.0.0.1:4222, with commas between servers")]
    BadUrl,
    #[error(
        "NATS is unavailable ({0}); check that it runs at nats.url with JetStream on, and that a cluster has most of its servers"
    )]
    Unavailable(String),
    #[error("hookfold's streams do not exist in NATS; run `hookfold migrate`")]
    NotMigrated,
    #[error("no stream answers; run `hookfold migrate`, or wait for the cluster to elect a leader")]
    NoAnswer,
    #[error("the cluster is still storing the first copy of this record; try again")]
    FirstCopyPending,
    #[error("the stream takes no atomic batches; run `hookfold migrate`")]
    NoBatches,
    #[error("nats.credentials_file cannot be used ({0}); give the .creds file that `nsc` made")]
    BadCredentials(String),
    #[error("NATS {version} can lose acknowledged records; upgrade it to {needed} or newer")]
    OldServer { version: String, needed: &'static str },
    #[error(
        "a power cut at the NATS server {0} can lose acknowledged events; set `sync_interval: always` in its jetstream block"
    )]
    Unsynced(String),
    #[error(
        "cannot tell whether NATS syncs before it acknowledges, since {0}; list each server's monitoring port, like \
         nats.monitor_urls = [\"http://127.0.0.1:8222\"]. If you cannot, and each has `sync_interval: always`, add \
         `nats.assume_synced = true`"
    )]
    SyncUnknown(String),
    #[error("the record is larger than a NATS message; raise max_payload in the NATS server's configuration")]
    TooLarge,
    #[error("another process has written to the stream meanwhile; try again")]
    Overtaken,
    #[error(transparent)]
    Damaged(#[from] Damage),
    #[error("NATS has no room ({cause}); {advice}")]
    Full { cause: String, advice: &'static str },
    #[error("NATS refuses: {cause}; {advice}")]
    Refused { cause: String, advice: &'static str },
    #[error("the server takes no atomic batch of this size; raise batch.max_msgs in its JetStream limits")]
    BatchTooLarge,
}

/// The log is not what a reader was promised. Waiting will not help.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Damage {
    #[error("record {0} was removed from the log; restore the log from a backup")]
    Gap(u64),
    #[error(
        "the log was recreated or truncated: it no longer holds record {0}, the last one read. \
         Check nats.url, restore the log from a backup, or start again with an empty database"
    )]
    Replaced(u64),
    #[error("the stream {stream} could lose records: {fault}")]
    Unsafe { stream: &'static str, fault: &'static str },
    #[error("record {sequence} has format {format}, which a newer hookfold wrote; upgrade this one")]
    NewerFormat { sequence: u64, format: u32 },
    #[error("the position hookfold.positions.{0} in NATS cannot be read; upgrade hookfold, or purge that subject")]
    Position(String),
}

impl Error {
    pub(crate) fn unavailable(cause: impl ToString) -> Self {
        Self::Unavailable(cause.to_string())
    }
}
