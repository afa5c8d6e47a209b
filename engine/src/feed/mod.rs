//! The change feed: the outbox as services see it.

mod cloud_event;
mod filter;
mod follower;
mod heard;
pub(crate) mod relay;
pub(crate) mod retention;

pub use cloud_event::{ChangeData, CloudEvent};
pub use filter::{InvalidFilter, check_state};
pub use follower::{Follower, Start};
pub use heard::mark_as_heard;
