//! What each event did to a row, found by folding its events again in their true order.

use std::collections::HashMap;

use hookfold_machines::{FactStore, Id};
use hookfold_projections::{Columns, Database, EntityId, EventRow};
use itertools::Itertools;

use crate::{error::Error, runtime::compute};

/// A row around one event.
pub struct RowChange {
    /// `None` if the event made the row.
    pub before: Option<Columns>,
    pub after: Columns,
}

impl RowChange {
    /// For the last `wanted` of a timeline's events, by id. One that changed nothing is left out.
    pub async fn of_events(
        entity: &EntityId,
        events: &[EventRow],
        wanted: usize,
        database: &Database,
    ) -> Result<HashMap<Id, Self>, Error> {
        let key = entity.key();
        let aggregate = database.aggregate_of(entity).await?;
        let told = events.iter().skip(events.len().saturating_sub(wanted)).map(|it| it.event_id.clone()).collect_vec();
        compute(move || {
            let (to_apply, earlier): (Vec<_>, Vec<_>) =
                aggregate.into_iter().partition(|it| told.contains(&it.event_id));
            let facts = to_apply.into_iter().map(|entry| (entry.event_id, entry.fact)).into_group_map();
            let mut store = FactStore::from_iter(earlier);
            let mut changes = HashMap::new();
            for event_id in told {
                let effect = store.apply(&event_id, facts.get(&event_id).map_or(&[], Vec::as_slice));
                let Some(update) = effect.updates.into_iter().find(|update| update.key == key) else { continue };
                let Some(after) = update.after else { continue };
                let before = update.before.map(|entity| entity.row.to_columns());
                changes.insert(event_id, Self { before, after: after.row.to_columns() });
            }
            changes
        })
        .await
    }
}
