//! What the tests share: scenarios, and a whole system on private servers.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod basics;
mod disk;
pub mod events;
pub mod keys;
mod link;
mod meter;
mod receiver;
mod sign_in;
pub mod signed;
mod waiting;
pub mod api;
pub mod stand_in;
mod cluster;
mod system;
pub mod browser;
pub mod pages;
pub mod certificates;
pub mod feed;
mod on_call;
pub mod scenario;
mod corpus;
pub mod cost;
mod storage;
pub mod providers;
pub mod paddle_bills;
pub mod personal;
pub mod sales;
pub mod story;

pub use basics::{PUSH_SECRET, START_TIME, json_lines, repository, status_mb, tool};
pub use cluster::Cluster;
pub use corpus::Corpus;
pub use disk::Disk;
pub use link::Link;
pub use receiver::{Received, Receiver};
pub use system::{Node, PUBLIC_URL, SECRET, System, built, hookfold, under_test};
pub use waiting::{eventually, http, output_of, until, within_patience};
