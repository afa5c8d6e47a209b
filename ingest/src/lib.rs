//! The public port: verify, append, answer.
//!
//! Invariant: a 2xx leaves only after the log has acknowledged the event. Nothing here needs Postgres.

mod address;
mod budget;
mod refusal;
mod settings;
mod certificates;
mod server;
mod troubles;
mod report;
mod verify;
mod node;
mod receive;

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::State,
    http::StatusCode,
    routing::{get, post},
};
use hookfold_log::Log;
use moka::future::Cache;
use tokio::{
    net::TcpListener,
    sync::{Semaphore, watch},
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use budget::Budget;
use node::Node;
use report::Reporter;
use verify::Verifier;

pub use settings::{Respond, Settings, Source};

/// With more events than this waiting for the log, a delivery is told to come back later.
/// Each 16 KiB counts as one more.
const MAX_WAITING: usize = 4096;
/// Of bodies that are still arriving.
const MAX_UNVERIFIED_BYTES: usize = 48 << 20;

/// So that strangers who ask often cannot load the log.
const READINESS_KEPT: Duration = Duration::from_millis(250);
/// What an append gets.
const READINESS_TIMEOUT: Duration = Duration::from_secs(3);
/// So that the node knows of a log that cannot store before a delivery finds out.
const CHECK_LOG_EVERY: Duration = Duration::from_secs(5);

/// Serves until `stop`. Each request is handled with the settings of the moment when it began.
pub async fn serve(
    listener: TcpListener,
    log: Log,
    settings: watch::Receiver<Arc<Settings>>,
    stop: CancellationToken,
) -> Result<(), hookfold_log::Error> {
    let reporter = Reporter::new(settings.borrow().sources.values().map(|source| &source.name));
    let node = Arc::new(Node {
        progress: log.watch_progress().await?,
        appender: log.appender(),
        log,
        settings,
        unverified_bytes: Budget::new(MAX_UNVERIFIED_BYTES),
        waiting: Semaphore::new(MAX_WAITING),
        readiness: Cache::builder().time_to_live(READINESS_KEPT).build(),
        verifier: Verifier::new(),
        reporter,
    });
    let address = listener.local_addr().map(|address| address.to_string()).unwrap_or_default();
    let _watching = AbortOnDropHandle::new(tokio::spawn(watch_log(node.clone())));
    let _reporting = AbortOnDropHandle::new(tokio::spawn(give_reports(node.clone(), address)));
    let router = Router::new()
        .route("/webhooks/{source}", post(receive::webhook))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .with_state(node);
    server::serve(listener, router, stop).await;
    Ok(())
}

async fn give_reports(node: Arc<Node>, address: String) -> Result<(), hookfold_log::Error> {
    let report = || {
        let mut report = node.reporter.troubles.report();
        report.address.clone_from(&address);
        report.paths = node.settings.borrow().moved_paths();
        report
    };
    node.log.give_reports(report).await
}

async fn watch_log(node: Arc<Node>) {
    loop {
        sleep(CHECK_LOG_EVERY).await;
        check_log(&node).await.ok();
    }
}

async fn check_log(node: &Node) -> Result<(), hookfold_log::Error> {
    let checked = timeout(READINESS_TIMEOUT, node.log.check_writable()).await;
    let checked = checked.unwrap_or_else(|_| Err(hookfold_log::Error::Unavailable("no answer in time".into())));
    node.reporter.troubles.note_log(&checked);
    checked
}

/// Anyone may ask, so the answer does not say what is wrong.
async fn ready(State(node): State<Arc<Node>>) -> (StatusCode, &'static str) {
    let check = async { check_log(&node).await.inspect_err(|error| node.reporter.unready(error)).is_ok() };
    if node.readiness.get_with((), Box::pin(check)).await {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "the log is unavailable\n")
    }
}
