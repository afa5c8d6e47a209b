//! What a batch has to know before it is folded: the events that are recorded, and the aggregates that it touches.

use std::{collections::HashSet, sync::Arc};

use hookfold_projections::{EntityId, Parked};
use itertools::Itertools;

use super::{load::Loaded, tables::Tables, writer::Writer};
use crate::{
    error::Error,
    fold::{Aggregates, FoldInput, LoadedFact, RecordedEvents, SlowAggregates},
    records::Decoded,
};

/// To take an aggregate back from the lane, the records since its round are searched for its objects.
const MAX_SEARCHED: u64 = 20_000;

pub(super) async fn recall(
    tables: &Tables,
    batch: Vec<Arc<Decoded>>,
    kept: Aggregates,
    parked: &HashSet<EntityId>,
) -> Result<FoldInput, Error> {
    let mut tx = tables.database.begin_reading().await?;
    let ids = batch.iter().map(|event| (event.source.as_str(), &event.id)).collect_vec();
    let known = tx.known_events(&ids).await?;
    let is_known = |event: &Decoded| known.contains(&(event.source.to_string(), event.id.as_str().into()));
    let recorded = RecordedEvents::among(&batch, is_known);
    let objects = recorded.objects_to_load(&batch, &kept, parked);
    let Loaded { facts, large } = match batch.len() {
        1 => Loaded::of(&mut tx, &objects).await?,
        _ => Loaded::unless_too_many(&mut tx, &objects).await?.ok_or(Error::TooManyFacts)?,
    };
    tx.commit().await?;

    let loaded = LoadedFact::parse_in_background(facts, tables.database.kinds()).await?;
    let parked = parked.iter().cloned().chain(large.into_keys()).collect();
    Ok(FoldInput {
        batch,
        recorded,
        kept,
        loaded,
        parked,
        slow_aggregates: SlowAggregates::Parked,
        cutoff: tables.cutoff(),
    })
}

/// Keeps an aggregate that is parked no more, so that its next event need not load it.
pub(super) async fn take_back(
    writer: &Writer,
    Parked { object, folded, .. }: Parked,
    kept: &mut Aggregates,
) -> Result<(), Error> {
    let since = folded + 1..writer.sequence();
    if writer.parked.contains(&object) {
        return Ok(());
    }
    let (Some(store), Ok(source)) = (
        writer.tables.handover.take(&object, folded, &writer.tables.registry.current().projections),
        object.source.parse(),
    ) else {
        return Ok(());
    };
    if since.end.saturating_sub(since.start) > MAX_SEARCHED {
        return Ok(());
    }
    let touched = writer.tables.database.begin_reading().await?.objects_at(&since.collect_vec()).await?;
    let is_its = |other: &EntityId| other.source == object.source && store.knows(&other.key());
    if !touched.iter().chain(&writer.parked).any(is_its) {
        kept.of_mut(&source).adopt(store);
        kept.keep_long();
    }
    Ok(())
}
