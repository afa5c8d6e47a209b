//! The public port: verify, append, answer.
//!
//! Invariant: a 2xx leaves only after the log has acknowledged the event. Nothing here needs Postgres.

mod certificates;
mod receive;
mod refusal;
mod report;
mod verify;

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    Router,
    extract::State,
    http::StatusCode,
    routing::{get, post},
};
use hookfold_log::{Log, SourceName};
use hookfold_providers::{Certificate, Options, Provider, Secret};
use secrecy::SecretString;
use tokio::sync::{Semaphore, watch};

use report::Reporter;
use verify::Verifier;

/// More deliveries than this at once are told to come back later.
const MAX_WAITING: usize = 4096;

pub struct Settings {
    pub sources: BTreeMap<SourceName, Source>,
    pub max_body_bytes: usize,
}

pub struct Source {
    pub provider: Provider,
    pub options: Options,
    pub secrets: Vec<Secret>,
    /// Takes the place of the one that a request names.
    pub certificate: Option<Certificate>,
    /// `user:password`, which each request must then carry beside its signature.
    pub basic_auth: Option<SecretString>,
    pub respond: Respond,
}

/// When a delivery is answered.
#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Respond {
    /// As soon as it is in the log.
    #[default]
    Stored,
    /// With 200 once it is in the tables too, or with 202 if that takes too long.
    Processed,
}

struct Node {
    log: Log,
    settings: Settings,
    waiting: Semaphore,
    verifier: Verifier,
    reporter: Reporter,
    /// The engine's checkpoint, as it is broadcast.
    checkpoint: watch::Receiver<u64>,
}

pub async fn router(log: Log, settings: Settings) -> Result<Router, hookfold_log::Error> {
    let is_needed = settings.sources.values().any(|source| source.respond == Respond::Processed);
    let checkpoint = if is_needed { log.watch_checkpoint().await? } else { watch::channel(0).1 };
    let node = Node {
        log,
        settings,
        waiting: Semaphore::new(MAX_WAITING),
        verifier: Verifier::new(),
        reporter: Reporter::new(),
        checkpoint,
    };
    Ok(Router::new()
        .route("/webhooks/{source}", post(receive::webhook))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .with_state(Arc::new(node)))
}

/// Anyone may ask, so the answer does not say what is wrong.
async fn ready(State(node): State<Arc<Node>>) -> (StatusCode, &'static str) {
    match node.log.last_sequence().await {
        Ok(_) => (StatusCode::OK, "ok\n"),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "the log is unavailable\n"),
    }
}
