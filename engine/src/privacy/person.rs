//! Finds all the rows of one person, and no one else's.

use std::collections::{BTreeMap, BTreeSet};

use hookfold_log::SourceName;
use hookfold_machines::{Id, Kind};
use hookfold_projections::{Database, EntityId, Match};
use itertools::Itertools;

use crate::{error::Error, fold::LoadedFact};

pub enum Subject {
    Customer(Id),
    /// By its id or its reference, for a buyer who has no customer id.
    Entity(String),
}

/// What the text of a [`Subject::Entity`] is, where it could be several things.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Naming {
    Id(Kind),
    Reference,
    EventId,
}

impl Naming {
    pub fn name(self) -> &'static str {
        match self {
            Self::Id(kind) => kind.name(),
            Self::Reference => "reference",
            Self::EventId => "event",
        }
    }
}

/// Their entities, and the objects behind those, such as charges.
pub(super) async fn objects_of(
    database: &Database,
    source: &SourceName,
    subject: &Subject,
    naming: Option<Naming>,
) -> Result<BTreeSet<EntityId>, Error> {
    match subject {
        Subject::Customer(id) => {
            with_relatives(database, database.entities_of_customer(source.as_str(), id).await?, Some(id)).await
        }
        Subject::Entity(text) => objects_named(database, source, text, naming).await,
    }
}

async fn objects_named(
    database: &Database,
    source: &SourceName,
    text: &str,
    naming: Option<Naming>,
) -> Result<BTreeSet<EntityId>, Error> {
    let mut readings = BTreeMap::<_, Vec<_>>::new();
    for (way, entity) in database.matches(source.as_str(), text).await? {
        let reading = match way {
            Match::Reference => Naming::Reference,
            Match::EventId => Naming::EventId,
            _ => Naming::Id(entity.kind),
        };
        if naming.is_none_or(|naming| naming == reading) {
            readings.entry(reading).or_default().push(entity);
        }
    }
    // Several readings are one buyer if any of them leads to all the others.
    for entities in readings.values() {
        let objects = with_relatives(database, entities.clone(), None).await?;
        if readings.values().flatten().all(|entity| objects.contains(entity)) {
            return Ok(objects);
        }
    }
    if readings.is_empty() {
        return Ok(BTreeSet::new());
    }
    Err(Error::Ambiguous(readings.keys().map(|reading| reading.name()).join(", ")))
}

/// A link is not followed to a row that names another customer than `customer`.
async fn with_relatives(
    database: &Database,
    mut newest: Vec<EntityId>,
    customer: Option<&Id>,
) -> Result<BTreeSet<EntityId>, Error> {
    let mut objects = BTreeSet::new();
    while !newest.is_empty() {
        let stored = database.begin_reading().await?.stored_facts(&newest.iter().cloned().collect()).await?;
        let facts = LoadedFact::parse_in_background(stored, database.kinds()).await?;
        newest.extend(facts.iter().flat_map(LoadedFact::objects));
        newest.retain(|object| objects.insert(object.clone()));
        let mut linked = database.of_same_buyer(&newest).await?;
        linked.retain(|it| customer.zip(it.customer_id.as_ref()).is_none_or(|(ours, theirs)| ours == theirs));
        newest = linked.into_iter().map(|it| it.entity).filter(|entity| !objects.contains(entity)).collect();
    }
    Ok(objects)
}
