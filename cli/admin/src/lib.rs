//! The private port: health, metrics, the read API, the change feed and the console.
//!
//! Invariant: every route that shows or changes data passes `access::guard` or `console::session::guard`.

mod problem;
mod tokens;
mod waiting;
mod results;
mod admin;
mod access;
mod health;
mod api;
mod console;

pub use admin::Current;

pub use admin::Settings;

use std::sync::Arc;

use axum::{Router, http::StatusCode, middleware, routing::get};
use hookfold_engine::Engine;
use tokio::sync::{Semaphore, watch};

use admin::Admin;
use problem::Problem;
use results::Results;
use waiting::Waiters;

pub use tokens::Tokens;

const MAX_STREAMS: usize = 256;

pub fn router(current: watch::Receiver<Current>, settings: Settings) -> Router {
    let waiters = Waiters::start(Engine::clone(&current.borrow().engine), settings.stop.clone());
    let streams = Arc::new(Semaphore::new(MAX_STREAMS));
    let admin = Arc::new(Admin { current, settings, waiters, streams, results: Results::new() });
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
