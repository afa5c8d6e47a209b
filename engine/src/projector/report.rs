//! Logs and counts what became of each event, once it is committed.

use std::sync::Arc;

use chrono::Utc;
use hookfold_projections::{Outcome, Writes};
use opentelemetry::{KeyValue, global, metrics::Counter};

use crate::{records::Decoded, sources::Sources};

/// A metric holds 2,000 series, and those that have risen matter more.
const MAX_SOURCES_AT_ZERO: usize = 200;

pub(crate) struct Reporter {
    events: Counter<u64>,
}

impl Reporter {
    pub fn new(sources: &Sources) -> Self {
        let meter = global::meter("hookfold");
        let events = meter.u64_counter("hookfold.engine.events");
        let reporter = Self { events: events.with_description("Verdicts on distinct events, by outcome").build() };
        // A series that begins at 1 shows no rate.
        for source in sources.names().take(MAX_SOURCES_AT_ZERO) {
            reporter.count(source.as_str(), Outcome::Rejected, 0);
            reporter.count(source.as_str(), Outcome::Dead, 0);
        }
        reporter
    }

    pub fn report(&self, writes: &Writes) {
        let now = Utc::now();
        for event in &writes.events {
            let source = event.source.as_str();
            let event_id = event.event_id.as_str();
            let outcome = event.outcome.name();
            let sequence = event.sequence;
            let reason = event.reason.as_deref();
            let latency_ms = (now - event.received_at).num_milliseconds();
            match event.outcome {
                Outcome::Dead => {
                    tracing::error!(source, event_id, sequence, outcome, reason, latency_ms, "dead letter")
                }
                Outcome::Rejected => {
                    tracing::warn!(source, event_id, sequence, outcome, reason, latency_ms, "impossible")
                }
                _ => tracing::debug!(source, event_id, sequence, outcome, reason, latency_ms, "folded"),
            }
            self.count(source, event.outcome, 1);
        }
        for ((source, event_id), verdict) in &writes.verdicts {
            let source = source.as_str();
            let event_id = event_id.as_str();
            let Some(rejection) = verdict else {
                tracing::info!(source, event_id, "a late event has made this one possible");
                continue;
            };
            let outcome = Outcome::Rejected.name();
            let reason = rejection.name();
            tracing::warn!(source, event_id, outcome, reason, "a late event has made this one impossible");
            self.count(source, Outcome::Rejected, 1);
        }
    }

    fn count(&self, source: &str, outcome: Outcome, count: u64) {
        self.events.add(count, &[KeyValue::new("source", source.to_owned()), KeyValue::new("outcome", outcome.name())]);
    }
}

pub(super) fn missing_ids(events: &[Arc<Decoded>]) {
    for event in events {
        for kind in &event.projected.without_id {
            let (source, event_id) = (event.source.as_str(), event.id.as_str());
            tracing::warn!(
                source,
                event_id,
                projection = kind.name(),
                "no row: the event has nothing at the projection's `id`"
            );
        }
    }
}
