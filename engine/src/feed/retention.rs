//! Drops old changes from the stream and from the outbox, and old attempts to push them.
//!
//! Invariant: age counts from publication, so what is unpublished is never dropped. Nor is what a
//! destination has yet to take.

use std::{collections::HashMap, time::Duration};

use hookfold_log::Log;
use hookfold_projections::{Database, Fence};
use itertools::Itertools;
use opentelemetry::{KeyValue, global, metrics::Gauge};
use tokio::time::timeout;

use super::{
    dead_events::DeadEvents,
    published::{Published, cursor_of, save_last_published},
    push,
};
use crate::{
    error::Error,
    records::Registry,
    runtime::{Heartbeat, Worker, WorkerName},
    sources::{Policy, Retained},
};

#[derive(Clone)]
pub(crate) struct ChangeRetention {
    pub log: Log,
    pub database: Database,
    pub fence: Fence,
    pub registry: Registry,
}

impl Worker for ChangeRetention {
    const HUNG_AFTER: Option<Duration> = None;

    fn name(&self) -> WorkerName {
        WorkerName::ChangeRetention
    }

    async fn run(self, heartbeat: Heartbeat) -> Result<(), Error> {
        let mut gauge = RetentionGauge::new();
        loop {
            let definitions = self.registry.refresh().await?;
            let policy = &definitions.policy;
            let keep_for = policy.keep_for(Retained::Changes);
            let names = policy.destinations.keys().map(String::as_str).collect_vec();
            self.database.keep_destinations(&self.fence, &names).await?;
            // An answer may quote a payload.
            let shortest = keep_for.min(policy.keep_for(Retained::Payloads));
            self.database.prune_attempts(&names, shortest).await?;
            save_last_published(&self.log).await?;
            self.warn_of_slow_subscribers(keep_for, &mut gauge).await?;
            self.prune(policy).await?;
            heartbeat.working();
            let rest = (shortest / 20).min(Duration::from_secs(60));
            timeout(rest, self.registry.changed_since(definitions.sequence)).await.ok();
        }
    }
}

impl ChangeRetention {
    async fn prune(&self, policy: &Policy) -> Result<(), Error> {
        // Tables that are behind the feed are being filled from it.
        let published = Published::read(&self.log).await?;
        if published.is_ahead_of(self.database.checkpoint().await?.sequence) {
            return Ok(());
        }
        DeadEvents::save(&self.log, &self.database).await?;
        let trimmed = self.log.trim_feed(policy.keep_for(Retained::Changes)).await?;
        let Some(mut through) = trimmed.as_ref().and_then(cursor_of) else { return Ok(()) };
        for destination in policy.destinations.keys() {
            through = through.min(push::settled_by(&self.log, destination).await?);
        }
        self.database.prune_changes(&self.fence, through).await?;
        Ok(())
    }

    async fn warn_of_slow_subscribers(&self, keep_for: Duration, gauge: &mut RetentionGauge) -> Result<(), Error> {
        let mut shares = HashMap::new();
        for subscriber in self.log.feed_subscribers().await? {
            let used = subscriber.behind.div_duration_f64(keep_for);
            if used > 0.75 {
                tracing::warn!(
                    consumer = subscriber.name,
                    seconds_left = keep_for.saturating_sub(subscriber.behind).as_secs(),
                    "a consumer is about to lose changes; start its service, raise changes.retention, or delete it"
                );
            }
            shares.insert(subscriber.name, used);
        }
        gauge.set(shares);
        Ok(())
    }
}

/// A gauge keeps its last value, so a consumer that is gone, or that another engine now watches, is set to 0.
struct RetentionGauge {
    gauge: Gauge<f64>,
    shares: HashMap<String, f64>,
}

impl RetentionGauge {
    fn new() -> Self {
        let meter = global::meter("hookfold");
        let about = "A consumer's oldest unread change, as a share of the retention";
        Self {
            gauge: meter.f64_gauge("hookfold.feed.retention_used").with_description(about).build(),
            shares: HashMap::new(),
        }
    }

    fn set(&mut self, shares: HashMap<String, f64>) {
        let before = std::mem::replace(&mut self.shares, shares);
        for name in before.keys().chain(self.shares.keys()) {
            self.gauge
                .record(self.shares.get(name).copied().unwrap_or(0.0), &[KeyValue::new("consumer", name.clone())]);
        }
    }
}

impl Drop for RetentionGauge {
    fn drop(&mut self) {
        self.set(HashMap::new());
    }
}
