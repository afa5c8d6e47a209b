//! Takes the tables forward through the log, one transaction for each batch.
//!
//! A record passes through `intake`, waits in `backlog`, is folded in `run`, and is committed by `writer`.
//! `leader` keeps that going in an engine, for as long as it holds the lease. `bulk` fills empty tables in one go.
//! `lane` folds slow aggregates beside all that. `derive` runs the second stage of the fold, and `tick` its clock.

mod backlog;
mod bulk;
mod catch_up;
mod commands;
mod correction;
mod derive;
mod erased;
mod handover;
mod intake;
mod lane;
mod leader;
mod load;
mod members;
mod merge;
mod news;
mod parked;
mod prompt;
mod recall;
mod report;
mod run;
mod spoiled;
mod stages;
mod stored;
mod tables;
mod teller;
mod tick;
mod trace;
mod writer;

pub(crate) use correction::{Corrector, Revision, add_counts};
pub(crate) use lane::LaneWorker;
pub(crate) use leader::Leader;
pub(crate) use load::Reach;
pub(crate) use members::load_stage;
pub(crate) use tables::Tables;
pub(crate) use tick::ROWS_A_TICK;
