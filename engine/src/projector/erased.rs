//! Keeps erasures in force for the events that come after them.

use std::sync::Arc;

use hookfold_projections::{Overwrite, Transaction};
use itertools::Itertools;

use crate::{error::Error, records::Decoded};

/// What these events add to earlier erasures: records to overwrite, and the objects of later orders.
pub(super) async fn note_erased(tx: &mut Transaction<'_>, events: &[Arc<Decoded>]) -> Result<(), Error> {
    for event in events.iter().filter(|event| !event.newly_erased.is_empty()) {
        let ids = event.newly_erased.iter().map(|key| (key.kind.name(), &key.id)).collect_vec();
        tx.note_erased_ids(event.source.as_str(), &ids, event.mark.sequence, event.received_at).await?;
    }
    let erased = events.iter().filter(|event| event.awaits_overwrite);
    let overwrites = erased.map(|event| Overwrite::once_settled(event.mark.sequence)).collect_vec();
    Ok(tx.queue_overwrites(&overwrites).await?)
}
