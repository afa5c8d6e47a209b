//! Why a row says what it says.

use hookfold_machines::Ledger;
use hookfold_projections::{Columns, Database, EntityId, Error, EventRow};

pub struct Story {
    pub row: Columns,
    /// In their true order. Their sequences tell the order in which they arrived.
    pub events: Vec<EventRow>,
}

impl Story {
    pub async fn of(entity: &EntityId, database: &Database) -> Result<Option<Self>, Error> {
        let Some(row) = database.row(entity).await? else { return Ok(None) };
        let mut ledger = Ledger::default();
        database.family(entity).await?.into_iter().for_each(|entry| ledger.load(entry));
        let events = database.events(Some(&entity.source), &ledger.events_behind(&entity.key())).await?;
        Ok(Some(Self { row, events }))
    }
}
