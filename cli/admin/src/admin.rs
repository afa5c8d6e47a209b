//! What the requests of the private port share.

use std::sync::Arc;

use hookfold_engine::Engine;
use hookfold_machines::Kinds;
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;

use crate::{results::Results, tokens::Tokens, waiting::Waiters};

pub struct Settings {
    /// The process's metrics, in Prometheus's text format.
    pub render_metrics: Arc<dyn Fn() -> String + Send + Sync>,
    /// Ends streams and waits, which would otherwise hold up a shutdown.
    pub stop: CancellationToken,
}

/// What a reload replaces. Give it an engine [with a pool of its own](Engine::for_readers),
/// so that readers cannot starve the fold.
pub struct Current {
    pub engine: Arc<Engine>,
    pub tokens: Arc<Tokens>,
}

pub(crate) struct Admin {
    pub current: watch::Receiver<Current>,
    pub settings: Settings,
    pub waiters: Arc<Waiters>,
    pub streams: Arc<Semaphore>,
    pub results: Results,
}

impl Admin {
    pub fn engine(&self) -> Arc<Engine> {
        self.current.borrow().engine.clone()
    }

    pub fn kinds(&self) -> Kinds {
        self.engine().database().kinds()
    }

    pub fn tokens(&self) -> Arc<Tokens> {
        self.current.borrow().tokens.clone()
    }
}
