//! Fills the outbox again from the feed's stream, when the tables were lost or restored from a backup.
//!
//! Invariant: what was published stays as it was. Folding the log again can give other changes, as when an event
//! was dead the first time. So up to the relay's position, the feed says what services were told. Where a row then
//! differs from their last word on it, an amendment is owed, and a later record announces it.

use std::collections::{HashMap, HashSet, VecDeque};

use hookfold_log::{FeedReader, Log};
use hookfold_machines::{Announced, Change, Entity, Kind, Kinds, derived, lifecycle::SaleState};
use hookfold_projections::{ChangeRow, Cursor, Database, EntityId, Told, Transaction, Writes};
use itertools::Itertools;
use serde_json::value::RawValue;

use super::{cloud_event::parse_published, published::Published, push};
use crate::{
    error::Error,
    sources::{Definitions, Stage},
};

/// One record, such as a merge, may have any number of changes.
const PAGE: usize = 5000;

pub(crate) struct Refill {
    published: Published,
    /// Changes that the stream has dropped are worked out anew after this, for a destination that is so far behind.
    needed_after: Cursor,
    reader: FeedReader,
    unused: VecDeque<ChangeRow>,
}

impl Refill {
    /// `None` if tables at `checkpoint` agree with the feed.
    pub async fn begin(log: &Log, database: &Database, checkpoint: u64) -> Result<Option<Self>, Error> {
        let published = Published::read(log).await?;
        if !published.is_ahead_of(checkpoint) && database.owed_amendments(1).await?.is_empty() {
            return Ok(None);
        }
        let is_in_tables = |cursor: &str| cursor.parse().is_ok_and(|it: Cursor| it.record() <= checkpoint);
        let reader = log.read_feed_after(is_in_tables).await?;
        let needed_after = needed_after(log, &published).await?;
        Ok(Some(Self { published, needed_after, reader, unused: VecDeque::new() }))
    }

    pub fn is_ahead_of(&self, sequence: u64) -> bool {
        self.published.is_ahead_of(sequence)
    }

    pub fn dropped_through(&self) -> u64 {
        self.published.dropped_through.record()
    }

    /// Makes `writes`, which take the tables to record `through`, agree with what was published.
    pub async fn reconcile(
        &mut self,
        tx: &mut Transaction<'_>,
        writes: &mut Writes,
        through: u64,
        definitions: &Definitions,
    ) -> Result<(), Error> {
        writes.parked.values_mut().for_each(|parking| parking.told_through = self.published.dropped_through.record());
        let kinds = tx.kinds().clone();
        let mut announcements = Announcements::of(&kinds);
        let computed = std::mem::take(&mut writes.changes);
        let (dropped, later): (Vec<_>, Vec<_>) =
            computed.into_iter().partition(|change| change.cursor() <= self.published.dropped_through);

        // No one can tell any more what was said, so it is taken to be what would be said now.
        announcements.take_in(tx, &dropped).await?;
        let (needed, gone): (Vec<_>, Vec<_>) = dropped.into_iter().partition(|it| it.cursor() > self.needed_after);
        tx.append_changes(&needed).await?;
        if let Some(last) = gone.last() {
            tx.note_pruned(last.cursor()).await?;
        }

        let mut of_last_record = HashSet::new();
        while let page @ [_, ..] = self.next_page(through).await?.as_slice() {
            if announcements.told.len() > PAGE {
                std::mem::replace(&mut announcements, Announcements::of(&kinds)).save(tx).await?;
            }
            announcements.take_in(tx, page).await?;
            tx.append_changes(page).await?;
            let is_of_last_record = |change: &&ChangeRow| change.version == self.published.through.record();
            of_last_record.extend(page.iter().filter(is_of_last_record).take(PAGE).map(|it| (it.version, it.entity())));
        }

        announcements.load(tx, writes.entities.keys().cloned()).await?;
        for change in &later {
            let is_news =
                |it: &EntityId| it.kind.is_derived() || definitions.projections.is_news(it.kind, change.version);
            if let Some(entity) = change.entity().among(&kinds).filter(has_unannounced_past).filter(is_news) {
                announcements.news.entry(entity).or_default().extend(change.first_reached.iter().cloned());
            }
        }
        for mut change in later.into_iter().filter(|change| change.cursor() > self.published.through) {
            if !of_last_record.contains(&(change.version, change.entity())) {
                announcements.leave_out_repeats(&mut change);
                announcements.note(&change);
                writes.changes.push(change);
            }
        }
        announcements.settle(tx, writes, definitions).await
    }

    async fn next_page(&mut self, through: u64) -> Result<Vec<ChangeRow>, Error> {
        let mut page = Vec::new();
        while page.len() < PAGE {
            if self.unused.is_empty() {
                let Some(bodies) = self.reader.next().await? else { break };
                self.unused.extend(bodies.iter().filter_map(|body| parse_published(body)));
            } else if let Some(change) = self.unused.pop_front_if(|change| change.version <= through) {
                page.push(change);
            } else {
                break;
            }
        }
        Ok(page)
    }
}

async fn needed_after(log: &Log, published: &Published) -> Result<Cursor, Error> {
    Ok(push::settled_by_all(log).await?.unwrap_or(published.through))
}

/// The last record up to which the outbox needs no change but those in the feed's stream.
pub(crate) async fn copied_through(log: &Log, published: &Published) -> Result<u64, Error> {
    let needed_after = needed_after(log, published).await?;
    let end = if needed_after < published.dropped_through { needed_after } else { published.through };
    Ok(end.last_whole_record())
}

/// What services know of some entities.
#[derive(Default)]
struct Announcements {
    /// The changes of any other kind are only copied.
    kinds: Kinds,
    announced: HashMap<EntityId, Announced>,
    /// Only where that may not be the stored row.
    told: HashMap<EntityId, Told>,
    /// The states of machines that the fold would announce. Only the feed can say whether they were.
    news: HashMap<EntityId, Vec<String>>,
}

impl Announcements {
    fn of(kinds: &Kinds) -> Self {
        Self { kinds: kinds.clone(), ..Self::default() }
    }

    async fn load(&mut self, tx: &mut Transaction<'_>, entities: impl Iterator<Item = EntityId>) -> Result<(), Error> {
        let new: HashSet<_> = entities.filter(|entity| !self.announced.contains_key(entity)).collect();
        if !new.is_empty() {
            let mut stored = tx.announced(&new).await?;
            self.told.extend(tx.amendments(&new).await?);
            for entity in new {
                let announced = stored.remove(&entity).unwrap_or_default();
                self.announced.insert(entity, announced);
            }
        }
        Ok(())
    }

    async fn take_in(&mut self, tx: &mut Transaction<'_>, changes: &[ChangeRow]) -> Result<(), Error> {
        let entities = changes.iter().filter_map(|change| change.entity().among(&self.kinds)).collect_vec();
        self.load(tx, entities.into_iter()).await?;
        changes.iter().for_each(|change| self.note(change));
        Ok(())
    }

    fn note(&mut self, change: &ChangeRow) {
        let Some(entity) = change.entity().among(&self.kinds) else { return };
        let columns = |row: &Option<Box<RawValue>>| serde_json::from_str(row.as_ref()?.get()).ok();
        let row = columns(&change.row);
        let memory = self.announced.entry(entity.clone()).or_default();
        if entity.kind == Kind::SALE {
            if derived::Told::leaves_sandbox(&entity, columns(&change.previous).as_ref(), row.as_ref()) {
                *memory = Announced::default();
            }
            // It was paid under another id, or before its declaration.
            if change.correction
                && change.first_reached.is_empty()
                && change.state.as_deref() == Some(SaleState::Paid.into())
            {
                memory.withhold(SaleState::Paid.into());
            }
        }
        memory.note(&change.first_reached, &change.retracted);
        self.told.insert(entity, row);
    }

    fn leave_out_repeats(&self, change: &mut ChangeRow) {
        if let Some(announced) = change.entity().among(&self.kinds).and_then(|entity| self.announced.get(&entity)) {
            change.first_reached.retain(|state| !announced.contains(state));
        }
    }

    /// Gives each written entity its true memory, and notes those whose row is not what services were told.
    async fn settle(
        mut self,
        tx: &mut Transaction<'_>,
        writes: &mut Writes,
        definitions: &Definitions,
    ) -> Result<(), Error> {
        let untold = writes.entities.keys().filter(|entity| !self.told.contains_key(entity)).cloned().collect();
        let mut stored = tx.rows(&untold).await?;
        let mut owed = Vec::new();
        let mut level = Vec::new();
        for (entity, write) in &mut writes.entities {
            let told = self.told.remove(entity).unwrap_or_else(|| stored.remove(entity));
            let of_fold = std::mem::replace(&mut write.announced, self.announced.remove(entity).unwrap_or_default());
            // The states from before a projection was defined are on no feed, and must not be announced now.
            if has_unannounced_past(entity) {
                write.announced.absorb(&of_fold, &self.news.remove(entity).unwrap_or_default());
            }
            if is_amendment_owed(entity, &told, write.after.as_deref(), &mut write.announced, definitions) {
                owed.push((entity.clone(), told));
            } else {
                level.push(entity.clone());
            }
        }
        tx.clear_amendments(&level).await?;
        tx.note_amendments(&owed).await?;
        self.told.retain(|entity, _| definitions.governs(&entity.source));
        self.save(tx).await
    }

    /// For entities that the feed has changed, and the fold has not.
    async fn save(self, tx: &mut Transaction<'_>) -> Result<(), Error> {
        tx.note_announced(&self.announced).await?;
        Ok(tx.note_amendments(&Vec::from_iter(self.told)).await?)
    }
}

/// Whether services must be told that the row is now `after`. If not, `announced` is brought up to date.
pub(crate) fn is_amendment_owed(
    entity: &EntityId,
    told: &Told,
    after: Option<&Entity>,
    announced: &mut Announced,
    definitions: &Definitions,
) -> bool {
    let horizon = definitions.horizon(&entity.source, entity.kind, Stage::Live);
    let mut memory = announced.clone();
    let Some(change) = Change::correcting(&entity.key(), told.clone(), after, &mut memory, horizon, |_| false) else {
        *announced = memory;
        return false;
    };
    // A row that is as it was told is left alone, even if its old states could now be announced. And with no definition,
    // it is the new row that cannot be trusted.
    change.moves_row() && definitions.governs(&entity.source)
}

/// Its kind may have been defined late, and then its older states are on no feed.
fn has_unannounced_past(entity: &EntityId) -> bool {
    entity.kind.is_projection() || entity.kind.is_derived()
}
