//! The `hookfold` binary on real NATS and Postgres servers. Each test has its own.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod analysts;
mod api;
mod backfill;
mod backup;
mod bad_input;
mod cells;
mod cluster;
mod commands;
mod connections;
mod console;
mod custom;
mod definitions;
mod deploy;
mod dev;
mod doctor;
mod doubt;
mod erasure;
mod examples;
mod feed;
mod first_format;
mod growth;
mod hostile;
mod incidents;
mod isolation;
mod meaning;
mod nats_faults;
mod old_table;
mod order;
mod outages;
mod paypal;
mod personal_data;
mod postgres_faults;
mod projections;
mod providers;
mod push;
mod rebuild;
mod recovery;
mod refetch;
mod released;
mod reload;
mod repeats;
mod services;
mod signed;
mod telemetry;
