//! Loads stored facts for work that others wait behind. An aggregate that is too large for that is left out.

use std::collections::{HashMap, HashSet};

use hookfold_projections::{EntityId, Size, StoredFact, Transaction};

use crate::error::Error;

/// What one transaction loads.
const MOST: Size = Size { facts: 12_000, bytes: 8 << 20 };
/// Past that, these aggregates are left out. If that is not enough, so are the second.
const LARGE: Size = Size { facts: 1000, bytes: 512 << 10 };
const FAIRLY_LARGE: Size = Size { facts: 100, bytes: 32 << 10 };

/// Which aggregates a correction folds.
#[derive(Clone, Copy)]
pub(crate) enum Reach<'a> {
    /// For one that is only looked at.
    All,
    /// Neither large ones, nor those of these objects, which are parked.
    Quick(&'a HashSet<EntityId>),
}

#[derive(Default)]
pub(super) struct Loaded {
    pub facts: Vec<StoredFact>,
    /// The objects that were left out, each with its parent, or else with itself.
    pub large: HashMap<EntityId, EntityId>,
}

impl Loaded {
    /// `None` if the objects are too many, even without the large aggregates.
    pub async fn unless_too_many(tx: &mut Transaction<'_>, objects: &HashSet<EntityId>) -> Result<Option<Self>, Error> {
        if let Some(facts) = tx.facts_within(objects, MOST).await? {
            return Ok(Some(Self { facts, large: HashMap::new() }));
        }
        let large = tx.large_among(objects, LARGE).await?;
        Ok(tx.facts_within(&without(objects, &large), MOST).await?.map(|facts| Self { facts, large }))
    }

    /// For work that cannot be split.
    pub async fn of(tx: &mut Transaction<'_>, objects: &HashSet<EntityId>) -> Result<Self, Error> {
        if let Some(loaded) = Self::unless_too_many(tx, objects).await? {
            return Ok(loaded);
        }
        let large = tx.large_among(objects, FAIRLY_LARGE).await?;
        Ok(Self { facts: tx.stored_facts(&without(objects, &large)).await?, large })
    }

    pub async fn within(
        reach: Reach<'_>,
        tx: &mut Transaction<'_>,
        objects: &HashSet<EntityId>,
    ) -> Result<Self, Error> {
        match reach {
            Reach::All => Ok(Self { facts: tx.stored_facts(objects).await?, large: HashMap::new() }),
            Reach::Quick(parked) => Self::of(tx, &(objects - parked)).await,
        }
    }
}

fn without(objects: &HashSet<EntityId>, large: &HashMap<EntityId, EntityId>) -> HashSet<EntityId> {
    objects.iter().filter(|object| !large.contains_key(object)).cloned().collect()
}
