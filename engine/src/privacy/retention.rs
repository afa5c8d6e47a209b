//! Reduces payloads once they are old.
//!
//! Invariant: only what the engine has committed is reduced, and only to a form that decodes the same by
//! every definition that its source has had. An open dead letter keeps its bytes, and so does a source
//! with no definition.

use std::{sync::Arc, time::Duration};

use chrono::{DateTime, TimeDelta, Utc};
use hookfold_log::{Log, Origin, Record, Reduced, SourceName, Stored};
use hookfold_projections::Database;
use tokio::{sync::Mutex, time::timeout};

use super::stragglers::Stragglers;
use crate::{
    error::Error,
    records::{Registry, is_command, reduced},
    runtime::{Heartbeat, Worker, WorkerName, compute},
    sources::{Definitions, Retained},
};

const BATCH_RECORDS: usize = 1000;
const BATCH_BYTES: usize = 8 << 20;
const MAX_REST: Duration = Duration::from_mins(1);

#[derive(Clone)]
pub(crate) struct PayloadRetention {
    pub log: Log,
    pub database: Database,
    pub registry: Registry,
    /// Held while a record is being replaced with a copy.
    pub redacting: Arc<Mutex<()>>,
}

impl Worker for PayloadRetention {
    const HUNG_AFTER: Option<Duration> = None;

    fn name(&self) -> WorkerName {
        WorkerName::PayloadRetention
    }

    async fn run(self, heartbeat: Heartbeat) -> Result<(), Error> {
        loop {
            let seen = self.registry.refresh().await?.sequence;
            while self.archive_batch().await? {}
            self.log.drop_archived_originals().await?;
            self.reduce_resolved().await?;
            self.reduce_stragglers().await?;
            heartbeat.working();
            timeout(rest_between_rounds(self.keep_for()), self.registry.changed_since(seen)).await.ok();
        }
    }
}

fn rest_between_rounds(keep_for: Duration) -> Duration {
    (keep_for / 10).min(MAX_REST)
}

impl PayloadRetention {
    /// By the log, whatever this engine's file says.
    fn keep_for(&self) -> Duration {
        self.registry.current().policy.keep_for(Retained::Payloads)
    }

    /// False if nothing was old enough.
    async fn archive_batch(&self) -> Result<bool, Error> {
        // Or what is read here could be erased meanwhile, and come back in the archive.
        let _alone = self.redacting.lock().await;
        let definitions = self.registry.refresh().await?;
        let archived = self.log.archived().await?;
        let batch = self.old_records_after(archived).await?;
        if batch.is_empty() {
            return Ok(false);
        }
        self.log.check_archivable().await?;
        let open = self.database.open_events(archived + 1..=archived + batch.len() as u64).await?;
        let copy_of = move |stored: Stored| {
            if open.contains(&stored.sequence) { stored } else { reduce(stored, &definitions) }
        };
        let copies: Vec<_> = compute(|| batch.into_iter().map(copy_of).collect()).await?;
        self.log.archive(&copies).await?;
        Ok(true)
    }

    async fn old_records_after(&self, archived: u64) -> Result<Vec<Stored>, Error> {
        let committed = self.database.checkpoint().await?.sequence;
        // A command has no payload, so a young one must not hold back the history that was imported after it.
        let mut batch = Vec::new();
        loop {
            let next = archived + batch.len() as u64 + 1;
            if next > committed || batch.len() == BATCH_RECORDS {
                return Ok(Vec::new());
            }
            let stored = self.log.require(next).await?;
            let is_old = self.is_old(&stored, committed).await?;
            if !is_old && !is_command(&stored) {
                return Ok(Vec::new());
            }
            batch.push(stored);
            if is_old {
                break;
            }
        }

        let last = archived + batch.len() as u64;
        let mut reader = self.log.read_after_sequence(last).await?;
        let mut bytes = 0;
        for _ in (last..committed).take(BATCH_RECORDS) {
            let stored = reader.next().await?;
            if bytes > BATCH_BYTES || !self.is_old(&stored, committed).await? {
                break;
            }
            bytes += stored.record.body.len();
            batch.push(stored);
        }
        Ok(batch)
    }

    /// A record that every clock dates in the future is no younger than a later one that can be dated.
    async fn is_old(&self, stored: &Stored, committed: u64) -> Result<bool, Error> {
        let mut age = self.age_of(stored).await?;
        let mut step = 1;
        while age.is_none() && stored.sequence + step / 2 < committed {
            age = self.age_of(&self.log.require(committed.min(stored.sequence + step)).await?).await?;
            step *= 2;
        }
        Ok(age.is_some_and(|age| age > self.keep_for()))
    }

    /// By its own stamp, or by NATS's if that makes it older. `None` if both lie in the future.
    async fn age_of(&self, stored: &Stored) -> Result<Option<Duration>, Error> {
        let age = |time: DateTime<Utc>| (Utc::now() - time).to_std().ok();
        Ok(match age(stored.record.received_at) {
            Some(stamped) if stamped > self.keep_for() => Some(stamped),
            stamped => stamped.max(self.log.stored_at(stored.sequence).await?.and_then(age)),
        })
    }

    /// Goes back to the records that were archived whole.
    async fn reduce_resolved(&self) -> Result<(), Error> {
        let committed = self.database.checkpoint().await?.sequence;
        let definitions = self.registry.refresh().await?;
        for source in definitions.names().chain([&SourceName::none()]) {
            let mut after = 0;
            loop {
                let _alone = self.redacting.lock().await;
                let next = self.log.next_archived_whole(source, after).await?;
                let Some(whole) = next.filter(|it| it.sequence <= committed) else { break };
                after = whole.sequence;
                self.replace_unless_open(whole, &definitions).await?;
            }
        }
        Ok(())
    }

    /// One by one, which is slow, so it leaves those to the archive that have only just grown old.
    async fn reduce_stragglers(&self) -> Result<(), Error> {
        let keep_for = self.keep_for();
        let age = TimeDelta::from_std(keep_for.saturating_add(rest_between_rounds(keep_for))).ok();
        let Some(before) = age.and_then(|age| Utc::now().checked_sub_signed(age)) else { return Ok(()) };
        let committed = self.database.checkpoint().await?.sequence;
        let mut stragglers = Stragglers::find(&self.log, committed, before).await?;
        while let page @ [_, ..] = stragglers.next_page(&self.database).await?.as_slice() {
            for &sequence in page {
                if self.keep_for() != keep_for {
                    return Ok(());
                }
                let _alone = self.redacting.lock().await;
                let stored = self.log.require(sequence).await?;
                let Record { origin, received_at, reduced, .. } = stored.record;
                // What is young here is a repeat. The tables will not tell when an imported one grows old.
                let is_due = received_at < before || origin == Origin::Import;
                if is_due && reduced.is_none() && !matches!(origin, Origin::Control | Origin::Foreign) {
                    self.replace_unless_open(stored, &self.registry.current()).await?;
                }
            }
        }
        stragglers.finish(&self.log).await
    }

    async fn replace_unless_open(&self, whole: Stored, definitions: &Definitions) -> Result<(), Error> {
        if self.database.open_events(whole.sequence..=whole.sequence).await?.is_empty() {
            let copy = reduce(whole, definitions);
            if copy.record.reduced.is_some() {
                self.log.check_replaceable().await?;
                self.log.replace(&copy).await?;
            }
        }
        Ok(())
    }
}

fn reduce(Stored { sequence, record }: Stored, definitions: &Definitions) -> Stored {
    let versions = definitions.versions(record.source.as_str());
    let body = match (record.reduced, record.origin, definitions.provider(&record.provider)) {
        (Some(_), ..) => return Stored { sequence, record },
        (_, Origin::Control, _) => Some(record.body.to_vec()),
        (_, Origin::Foreign, _) => Some(Vec::new()),
        _ if versions.is_empty() => return Stored { sequence, record },
        (.., Some(provider)) => {
            let projections =
                definitions.projections.all_versions_of(record.source.as_str(), provider, definitions.sequence);
            provider.reduce(&record.body, &record.context, versions, &projections)
        }
        (.., None) => None,
    };
    let Some(body) = body else {
        tracing::warn!(
            sequence,
            "a payload stays whole, since its reduced form would fold differently; please report this"
        );
        return Stored { sequence, record };
    };
    Stored { sequence, record: reduced(&record, body, Reduced::Retention, definitions) }
}
