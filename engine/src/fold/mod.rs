//! Works out what a batch of events changes. Nothing here talks to a server.

mod budget;
mod bulk;
mod cause;
mod cutoff;
mod driver;
mod facts;
mod memory;
mod refetch_policy;

pub(crate) use budget::SlowAggregates;
pub(crate) use bulk::{Encoded, Partition, Recovery, Sorter};
pub(crate) use cause::Cause;
pub use cutoff::Cutoff;
pub(crate) use driver::{FoldInput, FoldedBatch, RecordedEvents};
pub(crate) use facts::{Aggregates, LoadedFact};
pub use memory::InMemory;
pub(crate) use refetch_policy::note_fetches;
