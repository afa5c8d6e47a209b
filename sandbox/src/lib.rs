//! Private NATS and Postgres servers, and histories to feed them in tests and benchmarks.
//!
//! Invariant: a server listens on loopback only, and does not outlive the processes that use it.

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
mod private_nats;
mod process;
mod programs;

pub use cluster::Cluster;
pub use disk::Disk;
pub use error::Error;
pub use link::Link;
pub use nats::Nats;
pub use ports::{free_port, port_or_free};
pub use postgres::Postgres;
pub use private_nats::{Keeper, PrivateNats, keep_nats};
pub use process::Process;
pub use programs::{installed, postgres_program};
