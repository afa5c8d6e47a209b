//! What the log's records mean: events, commands, definitions and erasures.

mod command;
mod erased;
mod event;
mod registry;

pub(crate) use command::{Command, Control, MAX_NAMED, Scratch};
pub(crate) use erased::{Erase, Erased, ErasedId, Verdict, anonymised};
pub(crate) use event::{Decoded, is_command};
pub(crate) use registry::Registry;
pub use registry::read_projections;
