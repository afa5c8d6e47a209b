//! Tells a person of each concern that lasts. Dead letters have alerts of their own.
//!
//! Every engine runs this, since none is active while Postgres is away. They agree through NATS on who tells,
//! and while NATS cannot store, each one does.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use chrono::{DateTime, Utc};
use hookfold_log as log;
use tokio::time::sleep;

use super::{checkup::Checkup, concern::Concern};
use crate::{
    error::Error,
    feed::{Alert, Alerts},
    projector::Tables,
    runtime::{Heartbeat, Worker, WorkerName},
};

/// A concern must be there twice in a row, so a restart or a failover pages nobody.
const LOOK_EVERY: Duration = Duration::from_secs(10);
/// In one round. The others have their turn in the next.
const MAX_ALERTS: usize = 10;

/// When each concern was last told of, by its key.
type Told = BTreeMap<String, DateTime<Utc>>;

#[derive(Clone)]
pub(crate) struct ConcernAlerter {
    pub live: Tables,
    pub alerts: Alerts,
}

impl Worker for ConcernAlerter {
    const HUNG_AFTER: Option<Duration> = None;

    fn name(&self) -> WorkerName {
        WorkerName::Concerns
    }

    async fn run(self, heartbeat: Heartbeat) -> Result<(), Error> {
        let log = &self.live.log;
        let mut seen = BTreeSet::new();
        let mut told = Told::new();
        let mut unposted = BTreeMap::new();
        loop {
            sleep(LOOK_EVERY).await;
            let checkup = Checkup::read(&self.live).await;
            let mut concerns = checkup.concerns();
            concerns.retain(|concern| !matches!(concern, Concern::DeadLetters(_)));
            let lasting = concerns.iter().filter(|concern| seen.contains(&concern.key()));
            let lasting = lasting.rev().map(|concern| (concern.key(), concern)).collect();

            for (key, concern) in self.claim(lasting, &mut told).await {
                let alert = Alert::of_concern(concern, concern.to_string());
                tracing::warn!(concern = concern.name(), source = concern.source(), "alert: {concern}");
                alert.broadcast(log).await.ok();
                unposted.insert(key, alert);
            }
            seen = concerns.iter().map(Concern::key).collect();
            unposted.retain(|key, _| seen.contains(key));
            match self.post(&mut unposted).await {
                Ok(()) => heartbeat.working(),
                Err(cause) => heartbeat.failing(&cause),
            }
        }
    }
}

impl ConcernAlerter {
    /// Leaves those that are this engine's to tell now.
    async fn claim<T>(&self, mut concerns: BTreeMap<String, T>, told: &mut Told) -> BTreeMap<String, T> {
        if concerns.is_empty() {
            return concerns;
        }
        let log = &self.live.log;
        let mut position = log.position::<Told>("concerns").await.ok();
        for (key, &at) in position.iter().flat_map(|it| it.get()).flatten() {
            told.entry(key.clone()).and_modify(|own| *own = at.max(*own)).or_insert(at);
        }
        told.retain(|_, at| (Utc::now() - *at).to_std().map_or(true, |age| age < self.alerts.repeat_after));
        concerns = concerns.into_iter().filter(|(key, _)| !told.contains_key(key)).take(MAX_ALERTS).collect();

        let mut claimed = told.clone();
        claimed.extend(concerns.keys().map(|key| (key.clone(), Utc::now())));
        if let Some(position) = &mut position
            && let Err(log::Error::Overtaken) = log.save(position, claimed.clone()).await
        {
            return BTreeMap::new();
        }
        *told = claimed;
        concerns
    }

    async fn post(&self, unposted: &mut BTreeMap<String, Alert>) -> Result<(), String> {
        while let Some(entry) = unposted.first_entry() {
            entry
                .get()
                .post(&self.alerts)
                .await
                .map_err(|cause| format!("alerts.url does not take an alert ({cause})"))?;
            entry.remove();
        }
        Ok(())
    }
}
