//! Pushes changes to destinations. Each has a worker and a position of its own, so none delays another.

mod destination;
mod lanes;
mod position;
mod pusher;
mod resend;
mod trouble;

pub use destination::{ContentType, Destination};
pub(crate) use position::{push_troubles, register_all};
pub(super) use position::{settled_by, settled_by_all};
pub(crate) use pusher::Pusher;
pub use resend::Resend;
