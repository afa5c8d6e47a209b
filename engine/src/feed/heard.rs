//! After the log is restored from an export, services have heard its changes, and NATS has forgotten that.

use hookfold_log::Log;
use hookfold_projections::ChangeRow;

use crate::{Engine, Error};

const POSITION: &str = "restored";

/// Keeps the changes of the records up to `sequence` from being published or pushed. If the feed has
/// survived, it knows better how far it came, and this does nothing.
pub async fn mark_as_heard(log: &Log, sequence: u64) -> Result<(), Error> {
    if log.feed_end().await?.cursor.is_none() {
        let mut position = log.position(POSITION).await?;
        let furthest = sequence.max(position.get().copied().unwrap_or(0));
        log.save(&mut position, furthest).await?;
    }
    Ok(())
}

impl Engine {
    /// Asks each time, since a restore may run under a live engine.
    pub(crate) async fn unheard(&self, mut changes: Vec<ChangeRow>) -> Result<Vec<ChangeRow>, Error> {
        if !changes.is_empty() {
            let heard = self.log.position(POSITION).await?.get().copied().unwrap_or(0);
            changes.retain(|change| change.version > heard);
        }
        Ok(changes)
    }
}
