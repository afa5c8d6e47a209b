//! Makes the tables what today's code says that they should be.

pub(crate) mod correction;
pub(crate) mod obey;
mod rebuild;
mod replay;

pub use rebuild::{Cutoff, Progress, Rebuilt};
pub use replay::Replayed;
