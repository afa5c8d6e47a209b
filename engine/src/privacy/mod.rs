//! Takes personal data out of the log: everyone's after a time, and one person's on request.

mod erased;
mod erasure;
mod retention;

pub(crate) use erased::Erased;
pub use erasure::{Erasure, Subject};
