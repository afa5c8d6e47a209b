//! Takes the tables forward through the log, one transaction for each batch.
//!
//! A record passes through `intake`, waits in `backlog`, is folded in `run`, and is committed by `writer`.
//! `leader` keeps that going in an engine, for as long as it holds the lease. `bulk` fills a copy in one go.
//! `lane` folds slow aggregates beside all that.

mod backlog;
mod bulk;
mod catch_up;
mod commands;
mod correction;
mod erased;
mod handover;
mod intake;
mod lane;
mod leader;
mod load;
mod merge;
mod news;
mod parked;
mod recall;
mod report;
mod run;
mod spoiled;
mod stages;
mod stored;
mod tables;
mod trace;
mod writer;

pub(crate) use correction::{Corrector, Revision, add_counts};
pub(crate) use lane::LaneWorker;
pub(crate) use leader::Leader;
pub(crate) use load::Reach;
pub(crate) use tables::Tables;
