//! The decoders and the fold together, without servers.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod bulk;
mod cost;
mod derived;

mod fees;
mod fetched;
mod generic;
mod histories;
mod invoices;
mod library;
mod library_mistakes;
mod limit;
mod meaning;
mod other_histories;
mod overdue;
mod own_machines;
mod parts;
mod payments;
mod projections;
mod providers;
mod reduced;
mod run;
mod samples;
mod scenarios;
mod script;
mod signed;
mod stripe;
mod ties;
mod vectors;
