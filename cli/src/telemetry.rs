//! Logs on stderr, and metrics.

use std::{
    io::{IsTerminal, stderr},
    sync::Arc,
};

use anyhow::Result;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use prometheus::{Registry, TextEncoder};
use tracing_subscriber::EnvFilter;

use crate::config::LogFormat;

pub type RenderMetrics = Arc<dyn Fn() -> String + Send + Sync>;

/// Text on a terminal and JSON elsewhere, unless `format` says. `RUST_LOG` overrides `level`.
pub fn start_logs(level: &str, format: Option<LogFormat>) {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| format!("hookfold={level}").into());
    let is_terminal = stderr().is_terminal();
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(stderr).log_internal_errors(false);
    if format.map_or(is_terminal, |format| format == LogFormat::Text) {
        logs.with_target(false).with_ansi(is_terminal).try_init().ok();
    } else {
        logs.json().flatten_event(true).try_init().ok();
    }
}

pub fn start_metrics() -> Result<RenderMetrics> {
    let registry = Registry::new();
    let exporter = opentelemetry_prometheus::exporter().with_registry(registry.clone());
    let exporter = exporter.scope_info_enabled(false).without_target_info().build()?;
    opentelemetry::global::set_meter_provider(SdkMeterProvider::builder().with_reader(exporter).build());
    Ok(Arc::new(move || TextEncoder::new().encode_to_string(&registry.gather()).unwrap_or_default()))
}
