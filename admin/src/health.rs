//! What a supervisor and Prometheus ask.

use std::{sync::Arc, time::Duration};

use axum::{extract::State, http::StatusCode};
use opentelemetry::global;
use tokio::time::timeout;

use crate::Admin;

const TIMEOUT: Duration = Duration::from_secs(4);

pub(crate) async fn ready(State(admin): State<Arc<Admin>>) -> (StatusCode, String) {
    let checked = timeout(TIMEOUT, admin.engine().check_ready()).await;
    match checked.unwrap_or_else(|_| Err("Postgres or NATS does not answer".into())) {
        Ok(()) => (StatusCode::OK, "ok\n".into()),
        Err(cause) => (StatusCode::SERVICE_UNAVAILABLE, cause + "\n"),
    }
}

pub(crate) async fn metrics(State(admin): State<Arc<Admin>>) -> String {
    // Measured now, and not by the engine's loop, since it matters most when that loop is stuck.
    if let Ok(Ok(lag)) = timeout(TIMEOUT, admin.engine().lag()).await {
        let meter = global::meter("hookfold");
        let gauge = meter.u64_gauge("hookfold.engine.lag");
        gauge.with_description("Records of the log that the tables do not reflect yet").build().record(lag, &[]);
    }
    if let Ok(Ok(groups)) = timeout(TIMEOUT, admin.engine().database().letter_groups()).await {
        let meter = global::meter("hookfold");
        let gauge = meter.u64_gauge("hookfold.dead_letters").with_description("Open dead letters").build();
        gauge.record(groups.iter().map(|group| group.count).sum(), &[]);
    }
    (admin.settings.render_metrics)()
}
