//! Fills empty tables from the whole log: decodes on every core, folds partition by partition, and indexes last.

mod copy;
mod load;
mod pace;
mod read;
mod recover;

pub(super) use recover::recover_if_empty;
