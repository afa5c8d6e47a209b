//! The handle on the log. Each other module adds the methods of its own job.

use std::sync::{Arc, atomic::AtomicUsize};

use async_nats::jetstream;
use tokio_util::task::AbortOnDropHandle;

use crate::writes::WriteHistory;

/// A connection to the log. Clones share it, and it reconnects by itself.
#[derive(Clone)]
pub struct Log {
    pub(crate) client: async_nats::Client,
    pub(crate) jetstream: jetstream::Context,
    pub(crate) writes: Arc<WriteHistory>,
    pub(crate) monitors: Arc<[reqwest::Url]>,
    /// The largest atomic batch that the server is thought to take.
    pub(crate) max_atomic: Arc<AtomicUsize>,
    pub(crate) _failover: Option<Arc<AbortOnDropHandle<()>>>,
}
