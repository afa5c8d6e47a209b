//! Logs and counts deliveries. A sender's mistakes are kept apart from ours.

use std::{
    num::NonZeroU32,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

use axum::http::StatusCode;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use hookfold_log::{Appended, SourceName};
use opentelemetry::{
    KeyValue, global,
    metrics::{Counter, Histogram},
};

use crate::{refusal::Refusal, troubles::Troubles};

const LINES_A_MINUTE: NonZeroU32 = NonZeroU32::MIN.saturating_add(59);
const SECONDS: [f64; 11] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5, 5.0];
/// A metric holds 2,000 series, and those that have risen matter more.
const MAX_SOURCES_AT_ZERO: usize = 100;
const SIGNATURE_CAUSES: [&str; 6] = ["missing", "malformed", "stale", "no_secret_matches", "certificate", "reused"];

pub(crate) struct Reporter {
    answers: Histogram<f64>,
    deliveries: Counter<u64>,
    signature_failures: Counter<u64>,
    errors: Counter<u64>,
    readiness_failures: Counter<u64>,
    /// Apart, so that a flood of forgeries hides none of our own failures.
    their_mistakes: Lines,
    our_failures: Lines,
    pub troubles: Troubles,
}

/// Bounds the log lines of one kind. The metrics count everything.
struct Lines {
    limiter: DefaultDirectRateLimiter,
    left_out: AtomicU64,
}

impl Lines {
    fn new() -> Self {
        Self { limiter: RateLimiter::direct(Quota::per_minute(LINES_A_MINUTE)), left_out: AtomicU64::new(0) }
    }

    /// If a line may be written: how many were left out before it.
    fn permit(&self) -> Option<u64> {
        self.limiter.check().inspect_err(|_| _ = self.left_out.fetch_add(1, Relaxed)).ok()?;
        Some(self.left_out.swap(0, Relaxed))
    }
}

impl Reporter {
    pub fn new<'a>(sources: impl Iterator<Item = &'a SourceName>) -> Self {
        let meter = global::meter("hookfold");
        let counter = |name, about| meter.u64_counter(name).with_description(about).build();
        let answers =
            meter.f64_histogram("hookfold.ingest.answer.duration").with_unit("s").with_boundaries(SECONDS.into());
        let reporter = Self {
            answers: answers.with_description("Time to answer a delivery, by status class").build(),
            deliveries: counter("hookfold.ingest.deliveries", "Acknowledged deliveries: stored, or a repeat"),
            signature_failures: counter("hookfold.ingest.signature_failures", "Refused signatures, by cause"),
            errors: counter("hookfold.ingest.errors", "Deliveries that we failed to store"),
            readiness_failures: counter("hookfold.ingest.readiness_failures", "Checks that found the log unusable"),
            their_mistakes: Lines::new(),
            our_failures: Lines::new(),
            troubles: Troubles::default(),
        };
        // A series that begins at 1 shows no rate, so an alert would miss the first failure.
        reporter.readiness_failures.add(0, &[]);
        for source in sources.take(MAX_SOURCES_AT_ZERO) {
            reporter.errors.add(0, &[label(source)]);
            for cause in SIGNATURE_CAUSES {
                reporter.signature_failures.add(0, &[label(source), KeyValue::new("cause", cause)]);
            }
        }
        reporter
    }

    pub fn stored(&self, source: &SourceName, event_id: &str, appended: Appended, latency: Duration) {
        let outcome = outcome_of(appended);
        let sequence = appended.sequence;
        let latency_ms = latency.as_micros() as f64 / 1000.0;
        // Only a repeat leaves no row in the tables.
        if appended.is_repeat {
            tracing::info!(source = source.as_str(), event_id, sequence, outcome, latency_ms, "acknowledged");
        } else {
            tracing::debug!(source = source.as_str(), event_id, sequence, outcome, latency_ms, "acknowledged");
        }
        self.deliveries.add(1, &[label(source), KeyValue::new("outcome", outcome)]);
    }

    /// A name that is not configured is the sender's text, and becomes no label.
    pub fn begin(&self, source: Option<&SourceName>) -> Answering<'_> {
        let source = source.cloned().unwrap_or_else(SourceName::none);
        Answering { reporter: self, source, started: Instant::now(), class: "none" }
    }

    pub fn unready(&self, error: &hookfold_log::Error) {
        self.readiness_failures.add(1, &[]);
        if let Some(left_out) = self.our_failures.permit() {
            tracing::error!(left_out, "not ready: {error}");
        }
    }

    fn refused(&self, name: &SourceName, refusal: &Refusal) {
        self.troubles.note_refusal(name, refusal);
        let source = name.as_str();
        let status = refusal.status().as_u16();
        if refusal.status().is_server_error() {
            self.errors.add(1, &[label(name)]);
            if let Some(left_out) = self.our_failures.permit() {
                tracing::error!(source, status, left_out, "not stored: {refusal}");
            }
        } else if let Refusal::Signature(error) = refusal {
            self.signature_failures.add(1, &[label(name), KeyValue::new("cause", error.cause())]);
            if let Some(left_out) = self.their_mistakes.permit() {
                tracing::warn!(source, status, cause = error.cause(), left_out, "signature refused: {error}");
            }
        } else if let Some(left_out) = self.their_mistakes.permit() {
            tracing::warn!(source, status, left_out, "request refused: {refusal}");
        }
    }
}

pub(crate) fn outcome_of(appended: Appended) -> &'static str {
    if appended.is_repeat { "repeat" } else { "stored" }
}

/// It is timed when it is dropped, so a request whose sender gave up counts too.
pub(crate) struct Answering<'a> {
    reporter: &'a Reporter,
    source: SourceName,
    started: Instant,
    class: &'static str,
}

impl Answering<'_> {
    pub fn finish(mut self, answer: &Result<StatusCode, Refusal>) {
        self.class = match answer {
            Ok(_) => "2xx",
            Err(refusal) if refusal.status().is_client_error() => "4xx",
            Err(_) => "5xx",
        };
        if let Err(refusal) = answer {
            self.reporter.refused(&self.source, refusal);
        }
    }
}

impl Drop for Answering<'_> {
    fn drop(&mut self) {
        let labels = [label(&self.source), KeyValue::new("class", self.class)];
        self.reporter.answers.record(self.started.elapsed().as_secs_f64(), &labels);
    }
}

fn label(source: &SourceName) -> KeyValue {
    KeyValue::new("source", source.to_string())
}
