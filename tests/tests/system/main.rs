//! The `hookfold` binary on real NATS and Postgres servers. Each test has its own.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod analysts;
mod api;
mod backup;
mod first_format;
mod incidents;
mod personal_data;
mod rebuild;
mod bad_input;
mod commands;
mod dev;
mod examples;
mod feed;
mod order;
mod outages;
mod push;
mod repeats;
