//! Folds a whole log at once, for a copy of the tables or for tables that were lost.
//!
//! Rows are a function of the set of events, and aggregates are independent. So the events are sorted into
//! partitions of whole aggregates, on disk, and each partition is folded in memory with no lookup.
//!
//! Invariant: the rows and the events' outcomes are those that the batch driver gives.

mod dealings;
mod partition;
mod placing;
mod relatives;
mod sorter;
mod spill;

pub(crate) use dealings::Recovery;
pub(crate) use partition::Partition;
pub(crate) use sorter::{Encoded, Sorter};
