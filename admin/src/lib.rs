//! The private port: health and metrics.

mod health;

use std::sync::Arc;

use axum::{Router, routing::get};
use hookfold_engine::Engine;

pub struct Settings {
    /// The process's metrics, in Prometheus's text format.
    pub render_metrics: Arc<dyn Fn() -> String + Send + Sync>,
}

struct Admin {
    engine: Engine,
    settings: Settings,
}

pub fn router(engine: Engine, settings: Settings) -> Router {
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(health::ready))
        .route("/metrics", get(health::metrics))
        .with_state(Arc::new(Admin { engine, settings }))
}
