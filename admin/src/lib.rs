//! The private port: health, metrics, the read API, the change feed and the console.
//!
//! Invariant: every route that shows or changes data passes `access::guard` or `console::session::guard`.

mod access;
mod api;
mod console;
mod health;
mod problem;
mod waiting;

use std::sync::Arc;

use axum::{Router, http::StatusCode, middleware, routing::get};
use hookfold_engine::Engine;
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;

pub use access::Tokens;
use problem::Problem;
use waiting::Waiters;

const MAX_STREAMS: usize = 256;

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

struct Admin {
    current: watch::Receiver<Current>,
    settings: Settings,
    waiters: Arc<Waiters>,
    streams: Arc<Semaphore>,
}

impl Admin {
    fn engine(&self) -> Arc<Engine> {
        self.current.borrow().engine.clone()
    }

    fn tokens(&self) -> Arc<Tokens> {
        self.current.borrow().tokens.clone()
    }
}

pub fn router(current: watch::Receiver<Current>, settings: Settings) -> Router {
    let waiters = Waiters::start(Engine::clone(&current.borrow().engine), settings.stop.clone());
    let admin = Arc::new(Admin { current, settings, waiters, streams: Arc::new(Semaphore::new(MAX_STREAMS)) });
    api::routes()
        .route("/metrics", get(health::metrics))
        .fallback(async || Problem::no_such_route())
        .method_not_allowed_fallback(async || Problem::new(StatusCode::METHOD_NOT_ALLOWED, "see /v1/openapi.json"))
        .layer(middleware::from_fn_with_state(admin.clone(), access::guard))
        .merge(console::routes(&admin))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(health::ready))
        .layer(middleware::from_fn(console::explain_to_browsers))
        .with_state(admin)
}
