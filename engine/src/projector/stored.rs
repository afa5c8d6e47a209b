//! What the tables have of some entities, which a fresh fold of them is compared with.

use std::collections::{HashMap, HashSet};

use hookfold_machines::Announced;
use hookfold_projections::{Columns, EntityId, Told, Transaction};

use crate::error::Error;

#[derive(Default)]
pub(super) struct Stored {
    pub rows: HashMap<EntityId, Columns>,
    pub announced: HashMap<EntityId, Announced>,
    /// What services were last told, where that is not the row.
    pub told: HashMap<EntityId, Told>,
}

impl Stored {
    pub async fn read(tx: &mut Transaction<'_>, entities: &HashSet<EntityId>) -> Result<Self, Error> {
        Ok(Self {
            rows: tx.rows(entities).await?,
            announced: tx.announced(entities).await?,
            told: tx.amendments(entities).await?,
        })
    }
}
