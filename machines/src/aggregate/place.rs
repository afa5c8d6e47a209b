//! The log's order, which only limits and resolutions go by.

/// Where a fact is in the log: its record's sequence, and then the order in which it was given.
pub(crate) type Place = (u64, u64);
