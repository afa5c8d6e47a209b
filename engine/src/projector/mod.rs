//! Takes the tables forward through the log, one transaction for each batch.
//!
//! A record passes through `intake`, waits in `backlog`, is folded in `run`, and is committed by `writer`.
//! `leader` keeps that going in an engine, for as long as it holds the lease. `bulk` fills a copy in one go.

mod backlog;
mod bulk;
mod commands;
mod correction;
mod intake;
mod leader;
mod news;
mod report;
mod run;
mod stages;
mod tables;
mod trace;
mod writer;

pub(crate) use correction::{Corrector, Revision, add_counts};
pub(crate) use leader::Leader;
pub(crate) use tables::Tables;
