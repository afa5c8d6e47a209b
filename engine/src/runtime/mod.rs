//! What every worker stands on: the supervisor, health, and ways to compute and to make requests.

mod committed;
mod health;
pub(crate) mod http;
mod signals;
mod supervisor;
mod tasks;

pub(crate) use committed::{Committed, CommittedBatch};
pub(crate) use health::{Health, WorkerName};
pub(crate) use signals::Signals;
pub(crate) use supervisor::{Heartbeat, QUICK_ROUND, Supervisor, Worker};
pub use tasks::Progress;
pub(crate) use tasks::{compute, within};
