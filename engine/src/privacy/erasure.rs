//! Finds all that is held on one person, and has the engine erase it.

use std::collections::BTreeSet;

use hookfold_log::{Reduced, SourceName};
use hookfold_machines::Id;
use hookfold_projections::{Counts, EntityId};
use itertools::Itertools;

use super::Erased;
use crate::{
    Engine, Error, Progress,
    control::{Control, MAX_NAMED},
};

pub enum Subject {
    Customer(Id),
    /// By its id or its reference, for a buyer who has no customer id.
    Entity(String),
}

/// What an erasure will touch.
pub struct Erasure {
    source: SourceName,
    ids: BTreeSet<Id>,
    pub entities: BTreeSet<EntityId>,
    /// The log's records that are still to be reduced, among those up to `searched`.
    pub sequences: Vec<u64>,
    searched: u64,
}

impl Engine {
    /// Reads the whole log, since repeats and ignored events are in no index.
    pub async fn plan_erasure(
        &self,
        source: &SourceName,
        subject: &Subject,
        progress: Progress<'_>,
    ) -> Result<Erasure, Error> {
        let (database, last) = (&self.database, self.log.last_sequence().await?);
        self.reach(last).await?;
        let (mut ids, mut found) = match subject {
            Subject::Customer(id) => ([id.clone()].into(), database.entities_of_customer(source.as_str(), id).await?),
            Subject::Entity(text) => (BTreeSet::new(), database.find(text).await?),
        };
        found.retain(|entity| entity.source == source.as_str());
        found.extend(database.linked(&found).await?);

        let (mut tx, mut objects) = (database.begin_reading().await?, found.into_iter().collect());
        let relatives = tx.families(&objects).await?;
        objects.extend(
            relatives.iter().flat_map(|(source, entry)| entry.fact.keys().map(|key| EntityId::new(source, key))),
        );
        let entities = tx.rows(&objects).await?.into_keys().collect();
        drop(tx);
        ids.extend(objects.into_iter().map(|object| object.id));

        let mut erasure = Erasure { source: source.clone(), ids, entities, sequences: Vec::new(), searched: 0 };
        self.search(&mut erasure, last, progress).await?;
        Ok(erasure)
    }

    pub async fn erase(&self, mut erasure: Erasure) -> Result<Counts, Error> {
        let source = erasure.source.clone();
        let erase = |ids: &[Id], sequences: &[u64]| Control::Erase {
            source: source.clone(),
            ids: ids.into(),
            sequences: sequences.into(),
        };
        // The ids go first: from there on the engine reduces what arrives, and the search covers the rest.
        let mut last = erasure.searched;
        for ids in erasure.ids.iter().cloned().collect_vec().chunks(MAX_NAMED) {
            last = self.append_control(&erase(ids, &[])).await?;
        }
        self.search(&mut erasure, last, &|_, _| {}).await?;
        let counts =
            self.command(erasure.sequences.chunks(MAX_NAMED).map(|sequences| erase(&[], sequences)).collect()).await?;
        self.reach(last).await?;
        // A rebuild that is running erases for itself. One that was killed has left its tables behind.
        self.database.scratch().drop_copy().await?;
        Ok(counts)
    }

    async fn search(&self, erasure: &mut Erasure, last: u64, progress: Progress<'_>) -> Result<(), Error> {
        let mut erased = Erased::default();
        erasure.ids.iter().for_each(|id| erased.add(erasure.source.as_str(), id.as_str()));
        let mut reader = self.log.read_after_sequence(erasure.searched).await?;
        while erasure.searched < last {
            let stored = reader.next().await?;
            let may_be_theirs =
                stored.record.source == erasure.source && stored.record.reduced != Some(Reduced::Erasure);
            if may_be_theirs && erased.concerns(&stored, &self.sources().decode(&stored)) {
                erasure.sequences.push(stored.sequence);
            }
            erasure.searched = stored.sequence;
            progress(stored.sequence, last);
        }
        Ok(())
    }
}
