//! The public port: verify, append, answer.
//!
//! Invariant: a 2xx leaves only after the log has acknowledged the event. Nothing here needs Postgres.

mod address;
mod certificates;
mod crowd;
mod receive;
mod refusal;
mod report;
mod server;
mod verify;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::{
    Router,
    extract::State,
    http::StatusCode,
    routing::{get, post},
};
use hookfold_log::{Appender, Log, SourceName};
use hookfold_providers::{Certificate, Options, Provider, Secret};
use ipnet::IpNet;
use moka::future::Cache;
use secrecy::SecretString;
use tokio::{
    net::TcpListener,
    sync::{Semaphore, watch},
};
use tokio_util::sync::CancellationToken;

use crowd::Crowd;
use report::Reporter;
use verify::Verifier;

/// With more events than this waiting for the log, a delivery is told to come back later.
/// Each 16 KiB counts as one more.
const MAX_WAITING: usize = 4096;
/// Of bodies that are still arriving.
const MAX_UNVERIFIED_BYTES: usize = 48 << 20;

/// So that strangers who ask often cannot load the log.
const READINESS_KEPT: Duration = Duration::from_millis(250);

pub struct Settings {
    pub sources: BTreeMap<SourceName, Source>,
    pub max_body_bytes: usize,
    /// Only these may say, in `X-Forwarded-For`, where a request comes from.
    pub trusted_proxies: Vec<IpNet>,
}

pub struct Source {
    pub provider: Provider,
    pub options: Options,
    pub secrets: Vec<Secret>,
    /// Takes the place of the one that a request names.
    pub certificate: Option<Certificate>,
    /// `user:password`, which each request must then carry beside its signature.
    pub basic_auth: Option<SecretString>,
    /// `None` allows every address.
    pub allow_from: Option<Vec<IpNet>>,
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
    appender: Appender,
    settings: watch::Receiver<Arc<Settings>>,
    arriving: Arc<Crowd>,
    waiting: Semaphore,
    readiness: Cache<(), bool>,
    verifier: Verifier,
    reporter: Reporter,
    /// The engine's checkpoint, as it is broadcast.
    checkpoint: watch::Receiver<u64>,
}

/// Serves until `stop`. Each request is handled with the settings of the moment when it began.
pub async fn serve(
    listener: TcpListener,
    log: Log,
    settings: watch::Receiver<Arc<Settings>>,
    stop: CancellationToken,
) -> Result<(), hookfold_log::Error> {
    let node = Node {
        checkpoint: log.watch_checkpoint().await?,
        appender: log.appender(),
        log,
        settings,
        arriving: Crowd::new(MAX_UNVERIFIED_BYTES),
        waiting: Semaphore::new(MAX_WAITING),
        readiness: Cache::builder().time_to_live(READINESS_KEPT).build(),
        verifier: Verifier::new(),
        reporter: Reporter::new(),
    };
    let router = Router::new()
        .route("/webhooks/{source}", post(receive::webhook))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .with_state(Arc::new(node));
    server::serve(listener, router, stop).await;
    Ok(())
}

/// Anyone may ask, so the answer does not say what is wrong.
async fn ready(State(node): State<Arc<Node>>) -> (StatusCode, &'static str) {
    let check = async { node.log.check_streams().await.inspect_err(|error| node.reporter.unready(error)).is_ok() };
    match node.readiness.get_with((), Box::pin(check)).await {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "the log is unavailable\n"),
    }
}
