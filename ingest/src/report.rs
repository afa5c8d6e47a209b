//! Logs and counts deliveries. A sender's mistakes are kept apart from ours.

use std::time::Duration;

use hookfold_log::{Appended, SourceName};
use opentelemetry::{KeyValue, global, metrics::Counter};

use crate::refusal::Refusal;

pub(crate) struct Reporter {
    deliveries: Counter<u64>,
    signature_failures: Counter<u64>,
    errors: Counter<u64>,
}

impl Reporter {
    pub fn new() -> Self {
        let counter = |name, about| global::meter("hookfold").u64_counter(name).with_description(about).build();
        Self {
            deliveries: counter("hookfold.ingest.deliveries", "Acknowledged deliveries: stored, or a repeat"),
            signature_failures: counter("hookfold.ingest.signature_failures", "Refused signatures, by cause"),
            errors: counter("hookfold.ingest.errors", "Deliveries that we failed to store"),
        }
    }

    pub fn stored(&self, source: &SourceName, event_id: &str, appended: Appended, latency: Duration) {
        let outcome = if appended.is_repeat { "repeat" } else { "stored" };
        let (sequence, latency_ms) = (appended.sequence, latency.as_micros() as f64 / 1000.0);
        tracing::info!(source = source.as_str(), event_id, sequence, outcome, latency_ms, "acknowledged");
        self.deliveries.add(1, &[label(source), KeyValue::new("outcome", outcome)]);
    }

    pub fn refused(&self, name: &SourceName, refusal: &Refusal) {
        let (source, status) = (name.as_str(), refusal.status().as_u16());
        match refusal {
            Refusal::Signature(error) => {
                tracing::warn!(source, status, cause = error.cause(), "signature refused: {error}");
                self.signature_failures.add(1, &[label(name), KeyValue::new("cause", error.cause())]);
            }
            Refusal::Overloaded | Refusal::Certificate(_) | Refusal::Log(_) => {
                tracing::error!(source, status, "not stored: {refusal}");
                self.errors.add(1, &[label(name)]);
            }
            _ => tracing::warn!(source, status, "request refused: {refusal}"),
        }
    }
}

fn label(source: &SourceName) -> KeyValue {
    KeyValue::new("source", source.to_string())
}
