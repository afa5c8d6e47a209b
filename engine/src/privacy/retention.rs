//! Reduces payloads once they are old.
//!
//! Invariant: only what the engine has committed is reduced, and only to a form that decodes the
//! same. An open dead letter keeps its bytes.

use std::time::Duration;

use chrono::Utc;
use hookfold_log::{Origin, Record, Reduced, Stored};
use hookfold_providers::Provider;
use tokio::time::sleep;

use crate::{Engine, Error};

const BATCH_RECORDS: usize = 1000;
const BATCH_BYTES: usize = 8 << 20;

impl Engine {
    pub(crate) async fn retain_payloads(&self, working: impl Fn()) -> Result<(), Error> {
        loop {
            while self.archive_batch().await? {}
            self.log.drop_archived_originals().await?;
            self.reduce_resolved().await?;
            working();
            sleep((self.settings.payload_retention / 10).min(Duration::from_mins(10))).await;
        }
    }

    /// False if nothing was old enough.
    async fn archive_batch(&self) -> Result<bool, Error> {
        // Or what is read here could be erased meanwhile, and come back in the archive.
        let _alone = self.redacting.lock().await;
        let (archived, committed) = (self.log.archived().await?, self.database.checkpoint().await?.sequence);
        let is_old = |stored: &Stored| {
            (Utc::now() - stored.record.received_at).to_std().is_ok_and(|age| age > self.settings.payload_retention)
        };
        if archived >= committed || !self.log.get(archived + 1).await?.as_ref().is_some_and(is_old) {
            return Ok(false);
        }
        let (mut reader, mut batch, mut bytes) = (self.log.read_after_sequence(archived).await?, Vec::new(), 0);
        for _ in (archived..committed).take(BATCH_RECORDS) {
            let stored = reader.next().await?;
            if !is_old(&stored) || bytes > BATCH_BYTES {
                break;
            }
            bytes += stored.record.body.len();
            batch.push(stored);
        }
        let open = self.database.open_events(archived + 1..=archived + batch.len() as u64).await?;
        let copy_of = |stored: Stored| if open.contains(&stored.sequence) { stored } else { self.reduce(stored) };
        self.log.archive(&batch.into_iter().map(copy_of).collect::<Vec<_>>()).await?;
        Ok(true)
    }

    /// Goes back to the records that were archived whole.
    async fn reduce_resolved(&self) -> Result<(), Error> {
        let (committed, mut after) = (self.database.checkpoint().await?.sequence, 0);
        loop {
            let _alone = self.redacting.lock().await;
            let Some(whole) = self.log.next_archived_whole(after).await?.filter(|it| it.sequence <= committed) else {
                return Ok(());
            };
            after = whole.sequence;
            if self.database.open_events(after..=after).await?.is_empty() {
                let copy = self.reduce(whole);
                if copy.record.reduced.is_some() {
                    self.log.replace(&copy).await?;
                }
            }
        }
    }

    fn reduce(&self, Stored { sequence, record }: Stored) -> Stored {
        let body = match (record.reduced, record.origin, record.provider.parse::<Provider>()) {
            (Some(_), ..) => return Stored { sequence, record },
            (_, Origin::Control, _) => Some(record.body.to_vec()),
            (_, Origin::Foreign, _) => Some(Vec::new()),
            (.., Ok(provider)) => {
                provider.reduce(&record.body, &record.context, &self.sources().get(record.source.as_str()).options)
            }
            (.., Err(_)) => None,
        };
        let Some(body) = body else {
            tracing::warn!(
                sequence,
                "a payload stays whole, since its reduced form would fold differently; please report this"
            );
            return Stored { sequence, record };
        };
        Stored { sequence, record: Record { body: body.into(), reduced: Some(Reduced::Retention), ..record } }
    }
}
