//! What the requests of one ingest process share.

use std::sync::Arc;

use hookfold_log::{Appender, Log, Progress};
use moka::future::Cache;
use tokio::sync::{Semaphore, watch};

use crate::{budget::Budget, report::Reporter, settings::Settings, verify::Verifier};

pub(crate) struct Node {
    pub log: Log,
    pub appender: Appender,
    pub settings: watch::Receiver<Arc<Settings>>,
    pub unverified_bytes: Arc<Budget>,
    pub waiting: Semaphore,
    pub readiness: Cache<(), bool>,
    pub verifier: Verifier,
    pub reporter: Reporter,
    /// As the engine broadcasts it.
    pub progress: watch::Receiver<Progress>,
}
