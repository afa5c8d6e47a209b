//! The `hookfold` binary on real NATS and Postgres servers. Each test has its own.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod bad_input;
mod commands;
mod dev;
mod order;
mod outages;
mod repeats;
