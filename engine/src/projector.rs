//! Takes the tables forward through the log, one transaction for each batch.

use std::{collections::HashSet, slice, time::Duration};

use hookfold_log::Mark;
use hookfold_projections::{self as projections, Checkpoint, Lease, Writes};
use hookfold_providers::{DecodeError, Meaning};
use tokio::time::timeout;

use crate::{Engine, Error, decode::Decoded, fold::Fold, intake::Intake};

const COMMIT_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Projector<'a> {
    pub engine: &'a Engine,
    pub lease: Lease,
}

impl Projector<'_> {
    pub fn sequence(&self) -> u64 {
        self.lease.checkpoint().sequence
    }

    /// Starts reading where the tables stand.
    pub async fn intake(&self) -> Result<Intake, Error> {
        let Checkpoint { sequence, fingerprint } = self.lease.checkpoint().clone();
        Intake::after(Mark { sequence, fingerprint }, &self.engine.log, self.engine.settings.clone()).await
    }

    /// Commits the batch, and hands what each transaction wrote to `committed`.
    pub async fn project(&mut self, batch: Vec<Decoded>, mut committed: impl FnMut(&Writes)) -> Result<(), Error> {
        match self.commit(&batch).await {
            Err(Error::Database(projections::Error::Data(_))) => {}
            result => return result.map(|writes| committed(&writes)),
        }
        // Postgres refused something in one of the events. Only that one may suffer for it.
        for mut event in batch {
            let writes = match self.commit(slice::from_ref(&event)).await {
                Err(Error::Database(error @ projections::Error::Data(_))) => {
                    event.event.meaning = Meaning::Unreadable(DecodeError::new(error.to_string()));
                    self.commit(&[event]).await?
                }
                result => result?,
            };
            committed(&writes);
        }
        Ok(())
    }

    async fn commit(&mut self, batch: &[Decoded]) -> Result<Writes, Error> {
        let Some(Mark { sequence, fingerprint }) = batch.last().map(|last| last.mark.clone()) else {
            return Ok(Writes::default());
        };
        let transaction = async {
            let mut tx = self.engine.database.begin(&mut self.lease, Checkpoint { sequence, fingerprint }).await?;
            let ids: Vec<_> = batch.iter().map(|event| (event.source.as_str(), &event.id)).collect();
            let mut seen = tx.known_events(&ids).await?;
            let is_first_copy = |event: &&Decoded| seen.insert((event.source.to_string(), event.id.as_str().into()));
            let fresh: Vec<_> = batch.iter().filter(is_first_copy).collect();

            let objects: HashSet<_> = fresh.iter().flat_map(|event| event.objects()).collect();
            let mut fold = Fold::load(&mut tx, &self.engine.settings.sources, objects).await?;
            fresh.into_iter().for_each(|event| fold.apply(event));
            tx.write(&fold.writes).await?;
            tx.commit().await?;
            Ok(fold.writes)
        };
        timeout(COMMIT_TIMEOUT, transaction).await.unwrap_or(Err(Error::Stalled))
    }
}
