//! Tells a person of the first dead letter of each cause, and of more only after a while.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
use hookfold_log::Log;
use hookfold_projections::{Database, LetterGroup, LetterKind};
use opentelemetry::{KeyValue, global};
use serde::{Deserialize, Serialize};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use super::alert::{Alert, Alerts};
use crate::{
    error::Error,
    runtime::{Heartbeat, Worker, WorkerName},
};

/// Also how often a POST that failed is tried again.
const RECHECK: Duration = Duration::from_secs(10);

/// The last alert of a cause. It is stored in NATS, so a restart pages nobody.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Raised {
    at: DateTime<Utc>,
    newest_letter: DateTime<Utc>,
    is_posted: bool,
}

#[derive(Clone)]
pub(crate) struct Alerter {
    pub log: Log,
    pub database: Database,
    pub alerts: Alerts,
    pub letters_changed: Arc<Notify>,
}

impl Worker for Alerter {
    const HUNG_AFTER: Option<Duration> = None;

    fn name(&self) -> WorkerName {
        WorkerName::Alerts
    }

    async fn run(self, heartbeat: Heartbeat) -> Result<(), Error> {
        for kind in [LetterKind::Event, LetterKind::Push, LetterKind::Fetch, LetterKind::Command] {
            count_alerts(kind, 0);
        }
        let mut position = self.log.position::<BTreeMap<String, Raised>>("alerts").await?;
        loop {
            let mut raised = BTreeMap::new();
            for group in self.database.letter_groups().await? {
                let last = position.get().and_then(|raised| raised.get(&group.cause()));
                raised.insert(group.cause(), self.alert_on(&group, last.copied()).await?);
            }
            let is_unposted = self.alerts.target.is_some() && raised.values().any(|it| !it.is_posted);
            self.log.save(&mut position, raised).await?;
            if is_unposted {
                heartbeat.failing(&"alerts.url does not take an alert; the engine's log has its answer");
            } else {
                heartbeat.working();
            }
            sleep(Duration::from_millis(500)).await;
            timeout(RECHECK, self.letters_changed.notified()).await.ok();
        }
    }
}

impl Alerter {
    async fn alert_on(&self, group: &LetterGroup, last: Option<Raised>) -> Result<Raised, Error> {
        let Alerts { repeat_after, target } = &self.alerts;
        let still_holds = |last: &Raised| {
            let is_recent = (Utc::now() - last.at).to_std().map_or(true, |age| age < *repeat_after);
            // If every letter that it told of is resolved, these are news.
            group.oldest <= last.newest_letter && (is_recent || group.newest <= last.newest_letter)
        };
        let mut raised = match last.filter(still_holds) {
            Some(last) => last,
            None => {
                let raised = Raised { at: Utc::now(), newest_letter: group.newest, is_posted: false };
                self.announce(group, raised.at).await?;
                raised
            }
        };
        if !raised.is_posted && target.is_some() {
            match Alert::of_letters(group, raised.at).post(&self.alerts).await {
                Ok(()) => raised.is_posted = true,
                Err(cause) => tracing::error!(cause, "alerts.url did not take an alert"),
            }
        }
        Ok(raised)
    }

    async fn announce(&self, group: &LetterGroup, at: DateTime<Utc>) -> Result<(), Error> {
        let LetterGroup { kind, source, reason, count, .. } = group;
        Alert::of_letters(group, at).broadcast(&self.log).await?;
        tracing::error!(kind = kind.name(), source, reason, count, "alert: dead letters need a person");
        count_alerts(*kind, 1);
        Ok(())
    }
}

fn count_alerts(kind: LetterKind, count: u64) {
    let meter = global::meter("hookfold");
    let alerts = meter.u64_counter("hookfold.alerts").with_description("Alerts on dead letters").build();
    alerts.add(count, &[KeyValue::new("kind", kind.name())]);
}
