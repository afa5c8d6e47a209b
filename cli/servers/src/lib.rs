//! Private NATS and Postgres servers, for `dev`, for a file without `nats.url`, and for tests.
//!
//! Invariant: a server listens on loopback only, and does not outlive the processes that use it.

mod error;
mod ports;
mod process;
mod programs;
mod nats;
mod postgres;
mod private_nats;

pub use error::Error;
pub use nats::Nats;
pub use ports::{free_port, port_or_free};
pub use postgres::Postgres;
pub use private_nats::{Keeper, PrivateNats, keep_nats};
pub use process::Process;
pub use programs::{installed, postgres_program};
