//! Pushes changes to destinations. Each has a worker and a position of its own, so none delays another.

mod destination;
mod lanes;
mod options;
mod position;
mod pusher;
mod resend;

pub use destination::Destination;
pub use options::{ContentType, PushOptions};
pub(super) use position::{register_all, settled_by, settled_by_all};
pub(crate) use pusher::Pusher;
pub use resend::Resend;
