//! The change feed: the outbox as services see it, and the workers that carry it to them.

mod alert;
mod cloud_event;
mod current;
mod dead_events;
mod delivered;
mod filter;
mod letter_alerts;
mod modes;
mod outbox;
mod published;
mod push;
mod refill;
mod relay;
mod restored;
mod retention;
mod trace;

pub(crate) use alert::Alert;
pub use alert::{AlertFormat, Alerts};
pub use cloud_event::{ChangeData, CloudEvent};
pub(crate) use cloud_event::{bounded, parse_published};
pub use current::Include;
pub(crate) use current::add_current;
pub(crate) use dead_events::{DeadEvents, WAS_DEAD};
pub use delivered::delivered_through;
pub use filter::{InvalidFilter, check_state};
pub(crate) use letter_alerts::Alerter;
pub(crate) use outbox::Outbox;
pub use outbox::{Follower, Start};
pub(crate) use published::Published;
pub use push::{Backlog, ContentType, Destination, Resend, Sender};
pub(crate) use push::{Pusher, Repeats, Route, Saved, push_troubles, register_all, saved_of};
pub(crate) use refill::{Refill, copied_through, is_amendment_owed};
pub(crate) use relay::Relay;
pub(crate) use restored::{announced_through, mark_as_announced};
pub(crate) use retention::ChangeRetention;
