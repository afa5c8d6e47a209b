//! The `hookfold` binary on real NATS and Postgres servers. Each test has its own.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod api;
mod bad_input;
mod commands;
mod dev;
mod examples;
mod feed;
mod order;
mod outages;
mod push;
mod repeats;
