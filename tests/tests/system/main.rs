//! The `hookfold` binary on real NATS and Postgres servers. Each test has its own.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod analysts;
mod api;
mod backup;
mod bad_input;
mod commands;
mod dev;
mod examples;
mod feed;
mod first_format;
mod incidents;
mod order;
mod outages;
mod personal_data;
mod push;
mod rebuild;
mod repeats;
