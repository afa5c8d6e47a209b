//! Pushes changes, or the providers' own events, to destinations. Each has a worker and a position of its own, so none
//! delays another.

mod answer;
mod backlog;
mod courier;
mod destination;
mod forwarded;
mod lanes;
mod parcel;
mod position;
mod pusher;
mod reload;
mod repeat;
mod request;
mod resend;
mod supply;
mod trouble;

pub use backlog::Backlog;
pub use destination::{ContentType, Destination, Sender};
pub(crate) use lanes::Saved;
pub(crate) use position::{push_troubles, register_all, saved_of};
pub(super) use position::{settled_by, settled_by_all};
pub(crate) use pusher::Pusher;
pub(crate) use repeat::Repeats;
pub use resend::Resend;
pub(crate) use supply::Route;
