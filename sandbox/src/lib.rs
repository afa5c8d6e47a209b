//! Private NATS and Postgres servers for `hookfold dev`, tests and benchmarks, and histories to feed them.
//!
//! Invariant: a server listens on loopback only, and does not outlive the process that started it.

pub mod business;
mod cluster;
pub mod deliveries;
mod disk;
mod error;
pub mod history;
mod link;
mod nats;
mod ports;
mod postgres;
mod process;
mod programs;

pub use cluster::Cluster;
pub use disk::Disk;
pub use error::Error;
pub use link::Link;
pub use nats::Nats;
pub use ports::{free_port, port_or_free};
pub use postgres::Postgres;
pub use process::Process;
pub use programs::{installed, postgres_program};
