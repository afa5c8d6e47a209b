//! Everything NATS: the log of events, which is the truth.
//!
//! Invariant: an append succeeds only once JetStream has acknowledged it, and a reader gets every
//! sequence in order or an error. Nothing here knows what a record's body means.

mod error;
mod source;
mod trace;
mod record;
mod refusal;
mod writes;
mod handle;
mod broadcast;
mod reports;
mod streams;
mod syncing;
mod batch;
mod consumer;
mod definitions;
mod messages;
mod pace;
mod archive;
mod arrivals;
mod backup;
mod connection;
mod feed_reader;
mod feed;
mod health;
mod positions;
mod reader;
mod appender;
mod failover;

pub use feed_reader::FeedReader;
pub use handle::Log;

pub use batch::Appended;

pub use appender::Appender;
pub use backup::{Exported, InvalidExport};
pub use broadcast::Progress;
pub use connection::Access;
pub use consumer::finish_deleting_consumers;
pub use error::{Damage, Error};
pub use feed::{FeedMessage, FeedPlace, Subscriber};
pub use health::Room;
pub use pace::Pace;
pub use positions::Position;
pub use reader::Reader;
pub use record::{Mark, Origin, Record, Reduced, Stored};
pub use reports::{IngestReport, Refusals, Report};
pub use source::{InvalidSourceName, SourceName};
pub use streams::{Server, StreamSettings};
pub use trace::{Span, TRACEPARENT};
