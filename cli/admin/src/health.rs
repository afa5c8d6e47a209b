//! What a supervisor and Prometheus ask.

use std::{sync::Arc, time::Duration};

use axum::{extract::State, http::StatusCode};
use tokio::time::timeout;

use crate::admin::Admin;

const TIMEOUT: Duration = Duration::from_secs(4);

pub(crate) async fn ready(State(admin): State<Arc<Admin>>) -> (StatusCode, String) {
    let checked = timeout(TIMEOUT, admin.engine().check_ready()).await;
    match checked.unwrap_or_else(|_| Err("Postgres or NATS does not answer".into())) {
        // These fail alone, and must not take the read API out of a load balancer.
        Ok(()) => {
            let failing = admin.engine().failing_workers().into_iter().map(|line| line + "\n");
            (StatusCode::OK, format!("ok\n{}", failing.collect::<String>()))
        }
        Err(cause) => (StatusCode::SERVICE_UNAVAILABLE, cause + "\n"),
    }
}

pub(crate) async fn metrics(State(admin): State<Arc<Admin>>) -> String {
    admin.engine().record_gauges().await;
    (admin.settings.render_metrics)()
}
