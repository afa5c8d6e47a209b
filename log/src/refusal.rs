//! Words a server's refusal: its own cause, and the setting to change.

use std::error::Error as _;

use async_nats::{
    ConnectError, ConnectErrorKind,
    jetstream::{
        self, ErrorCode,
        context::{
            AccountError, AccountErrorKind, CreateStreamError, CreateStreamErrorKind, GetStreamError,
            GetStreamErrorKind, PublishError, PublishErrorKind,
        },
        stream::{
            ConsumerError, ConsumerErrorKind, DeleteMessageError, DeleteMessageErrorKind, PurgeError, PurgeErrorKind,
            RawMessageError, RawMessageErrorKind,
        },
    },
};

use crate::Error;

pub(crate) const RAISE_STREAM_LIMIT: &str =
    "raise nats.max_bytes and run `hookfold migrate`, or raise the stream's own limit";
pub(crate) const RAISE_ACCOUNT_LIMIT: &str = "raise the NATS account's storage limit (max_file)";
const RAISE_SERVER_LIMIT: &str = "raise max_file_store in the server's jetstream block, and restart it";
const CHECK_CERTIFICATES: &str = "check nats.ca_file, nats.certificate_file and nats.key_file";
const FREE_THE_DISK: &str = "free or enlarge the server's disk, and then restart NATS, which does not resume by itself";

impl From<jetstream::Error> for Error {
    fn from(error: jetstream::Error) -> Self {
        let cause = error.to_string();
        let says = |words: &str| cause.contains(words);
        let full = |advice| Self::Full { cause: cause.clone(), advice };
        let refused = |advice| Self::Refused { cause: cause.clone(), advice };
        // The numbers are those of nats-server's errors.json.
        match error.error_code().0 {
            10059 => Self::NotMigrated,
            10158 => Self::FirstCopyPending,
            10174 => Self::NoBatches,
            10071 | 10164 => Self::Overtaken,
            10199 => Self::BatchTooLarge,

            _ if says("no space left") || says("disk quota") => full(FREE_THE_DISK),
            10077 if says("maximum bytes") || says("maximum messages") => full(RAISE_STREAM_LIMIT),
            10002 => full(RAISE_ACCOUNT_LIMIT),
            10023 => full(RAISE_SERVER_LIMIT),

            _ if says("insufficient storage") => {
                refused("lower nats.max_bytes, or raise the account's max_file or the server's max_file_store")
            }
            10113 => refused("set nats.max_bytes to the room that hookfold may use, such as \"10 GiB\""),
            10122 => refused("lower nats.max_bytes, or raise the account's disk_max_stream_bytes"),
            10026 => refused("raise max_consumers of the account or the stream, or delete consumers that are unused"),
            10027 => refused("hookfold needs five streams; raise the account's max_streams"),
            10054 => refused("raise the stream's max_msg_size"),
            10074 | 10120 => refused("set nats.replicas to a number that the server and the account allow"),
            10039 => refused("turn JetStream on for the account of nats.url"),
            10076 => refused("turn JetStream on; if it was on, its disk has filled, so free that and restart NATS"),
            10109 => {
                refused("a sealed stream never changes; `log export`, delete it, `migrate`, `log import --restore`")
            }
            _ if says("duplicates window") => {
                refused("lower nats.duplicate_window to that; Postgres catches the repeats that come later")
            }
            _ if says("not permitted") => refused(ALLOW_DELETION),

            // A cluster that is electing a leader, or that lacks a server.
            10004 | 10005 | 10008 | 10009 | 10118 | 10194 => Self::Unavailable(cause),
            _ => refused("see the NATS server's log"),
        }
    }
}

/// Each of the client's errors holds the server's in a variant of its own.
macro_rules! from_client {
    ($($error:ident with $kind:ident),+) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                match error.kind() {
                    $kind::JetStream(refusal) => refusal.into(),
                    _ => Self::unavailable(error),
                }
            }
        }
    )+};
}

from_client!(
    AccountError with AccountErrorKind,
    ConsumerError with ConsumerErrorKind,
    CreateStreamError with CreateStreamErrorKind,
    DeleteMessageError with DeleteMessageErrorKind,
    GetStreamError with GetStreamErrorKind,
    PurgeError with PurgeErrorKind,
    RawMessageError with RawMessageErrorKind
);

impl From<PublishError> for Error {
    fn from(error: PublishError) -> Self {
        let refusal = error.source().and_then(|source| source.downcast_ref::<jetstream::Error>());
        match (error.kind(), refusal) {
            (PublishErrorKind::StreamNotFound, _) => Self::NoAnswer,
            (PublishErrorKind::MaxPayloadExceeded, _) => Self::TooLarge,
            (PublishErrorKind::WrongLastSequence, _) => Self::Overtaken,
            // The server abandons a batch when it has too many in flight, or has lost a part of it.
            (_, Some(refusal)) if refusal.error_code() == ErrorCode(10176) || refusal.code() == 429 => Self::NoBatches,
            (_, Some(refusal)) => refusal.clone().into(),
            (_, None) => Self::unavailable(error),
        }
    }
}

impl From<ConnectError> for Error {
    fn from(error: ConnectError) -> Self {
        let advice = match error.kind() {
            ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
                "check the user and password in nats.url, or nats.credentials_file"
            }
            ConnectErrorKind::Tls => CHECK_CERTIFICATES,
            // A handshake that fails comes as an IO error.
            ConnectErrorKind::Io if error.to_string().contains("certificate") => CHECK_CERTIFICATES,
            _ => return Self::unavailable(error),
        };
        Self::Refused { cause: error.to_string(), advice }
    }
}

pub(crate) const ALLOW_DELETION: &str = "NATS cannot take back deny_delete or deny_purge, so move the log to a new stream: \
     `log export`, delete the stream, `migrate` and `log import --restore`";
