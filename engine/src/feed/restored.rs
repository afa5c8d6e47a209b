//! After the log is restored from an export, services have had its changes, and NATS has forgotten that.

use hookfold_log::Log;

use crate::error::Error;

const POSITION: &str = "restored";

/// Keeps the changes of the records up to `sequence` from being published or pushed. If the feed has
/// survived, it knows better how far it came, and this does nothing.
pub(crate) async fn mark_as_announced(log: &Log, sequence: u64) -> Result<(), Error> {
    if log.feed_end().await?.cursor.is_none() {
        let mut position = log.position(POSITION).await?;
        let furthest = sequence.max(position.get().copied().unwrap_or(0));
        log.save(&mut position, furthest).await?;
    }
    Ok(())
}

pub(crate) async fn announced_through(log: &Log) -> Result<u64, Error> {
    Ok(log.position(POSITION).await?.get().copied().unwrap_or(0))
}
