//! Reads what the fold needs to know of the past.
//!
//! `lateral (... offset 0)` leaves Postgres one plan: look each key up. Given a choice, and a table that it last
//! saw nearly empty, it reads the whole table or a whole partial index for each batch.

use std::collections::{HashMap, HashSet};

use futures_util::{StreamExt, TryStreamExt, stream::BoxStream};
use hookfold_machines::{Announced, Entry, Fact, Id, Kinds};
use serde::{Deserialize, Serialize};
use sqlx::{
    FromRow, Postgres, Row,
    postgres::{PgArguments, PgRow},
    query::QueryAs,
    query_as, query_scalar,
};

use crate::{Database, EntityId, Error, FactRow, Transaction, rows::EntityName};

/// The entities that [`for_entities`] binds.
pub(crate) const WANTED: &str = "unnest($1::text[], $2::text[], $3::text[]) as wanted (source, kind, id)";

pub(crate) fn for_entities<'q, O>(
    query: QueryAs<'q, Postgres, O, PgArguments>,
    entities: impl IntoIterator<Item = &'q EntityId>,
) -> QueryAs<'q, Postgres, O, PgArguments> {
    let (sources, kinds, ids): (Vec<_>, Vec<_>, Vec<_>) =
        entities.into_iter().map(|it| (it.source.as_str(), it.kind.name(), it.id.as_str())).collect();
    query.bind(sources).bind(kinds).bind(ids)
}

/// A query for every fact of the `wanted` objects, and of all that are related to them.
fn aggregates_of(wanted: &str) -> String {
    format!(
        r#"
        with recursive related (source, kind, object_id) as (
          select source collate "C", kind collate "C", id collate "C" from {wanted}
          union
          select related.source, relative.* from related, lateral (
            select 'payment', parent_id from $schema.facts
            where (source, kind, object_id) = (related.source, related.kind, related.object_id)
            union all
            select kind, object_id from $schema.facts
            where related.kind = 'payment' and (source, parent_id) = (related.source, related.object_id) offset 0
          ) as relative (kind, id) where relative.id is not null
        )
        select related.*, found.* from related, lateral (
          select sequence, position, event_id, parent_id, format, fact from $schema.facts
          where (source, kind, object_id) = (related.source, related.kind, related.object_id) offset 0) as found"#
    )
}

/// Of stored facts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Size {
    pub facts: i64,
    pub bytes: i64,
}

impl Size {
    const ANY: Self = Self { facts: i64::MAX - 1, bytes: i64::MAX };
}

/// A row of `facts`, not yet parsed.
#[derive(Serialize, Deserialize)]
pub struct StoredFact {
    pub source: String,
    pub sequence: u64,
    pub(crate) position: i32,
    pub(crate) event_id: String,
    pub(crate) kind: String,
    pub(crate) object_id: String,
    pub(crate) parent_id: Option<String>,
    pub(crate) format: i16,
    pub(crate) fact: String,
}

impl FromRow<'_, PgRow> for StoredFact {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        Ok(Self {
            source: row.try_get(0)?,
            kind: row.try_get(1)?,
            object_id: row.try_get(2)?,
            sequence: row.try_get::<i64, _>(3)?.cast_unsigned(),
            position: row.try_get(4)?,
            event_id: row.try_get(5)?,
            parent_id: row.try_get(6)?,
            format: row.try_get(7)?,
            fact: row.try_get(8)?,
        })
    }
}

impl FactRow {
    /// The objects by which [`Transaction::stored_facts`] finds it. For tests that run without Postgres.
    #[doc(hidden)]
    pub fn objects(&self) -> impl Iterator<Item = EntityId> {
        self.fact.keys().map(|key| EntityId::new(&self.source, key))
    }
}

impl StoredFact {
    /// As it would come back from the table.
    pub fn of(row: &FactRow) -> Result<Self, Error> {
        Ok(Self {
            source: row.source.clone(),
            sequence: row.sequence,
            position: row.position as i32,
            event_id: row.event_id.as_str().into(),
            object_id: row.fact.id.as_str().into(),
            kind: row.fact.key().kind.name().into(),
            parent_id: row.fact.parent_id().map(|id| id.as_str().into()),
            format: Fact::FORMAT,
            fact: row.fact.to_stored()?,
        })
    }

    pub fn bytes(&self) -> usize {
        self.fact.len()
    }

    /// Whether it is about its event's own object.
    pub fn is_first(&self) -> bool {
        self.position == 0
    }

    /// `None` if the row is spoiled, or in a format that this release does not know.
    pub fn parse(&self, kinds: &Kinds) -> Option<Entry> {
        let fact = Fact::from_stored(kinds.named(&self.kind)?, Id::new(&self.object_id).ok()?, &self.fact)?;
        (self.format <= Fact::FORMAT).then_some(Entry { event_id: Id::new(&self.event_id).ok()?, fact })
    }
}

impl Transaction<'_> {
    /// Those of the events, by source and id, that are already recorded.
    pub async fn known_events(&mut self, events: &[(&str, &Id)]) -> Result<HashSet<(String, String)>, Error> {
        let (sources, ids): (Vec<_>, Vec<_>) = events.iter().map(|(source, id)| (*source, id.as_str())).unzip();
        let sql = "
            select wanted.* from unnest($1::text[], $2::text[]) as wanted (source, event_id), lateral (
              select from $schema.events where (source, event_id) = (wanted.source, wanted.event_id) offset 0) as known";
        let known = query_as(self.schema.sql(sql)).bind(sources).bind(ids).fetch_all(&mut *self.db).await?;
        Ok(known.into_iter().collect())
    }

    /// Every fact of the objects and of all that are related to them, each with its source.
    pub async fn entries_of(&mut self, objects: &HashSet<EntityId>) -> Result<Vec<(String, Entry)>, Error> {
        let kinds = self.kinds.clone();
        let parse = |stored: StoredFact| match stored.parse(&kinds) {
            Some(entry) => Ok((stored.source, entry)),
            None if stored.format > Fact::FORMAT => Err(Error::NewerSchema),
            None => Err(Error::UnreadableFact(stored.sequence.cast_signed())),
        };
        self.stored_facts(objects).await?.into_iter().map(parse).collect()
    }

    /// As [`Transaction::entries_of`], unparsed and in the log's order.
    pub async fn stored_facts(&mut self, objects: &HashSet<EntityId>) -> Result<Vec<StoredFact>, Error> {
        Ok(self.facts_within(objects, Size::ANY).await?.unwrap_or_default())
    }

    /// As [`Transaction::stored_facts`]. `None`, for about the cost of `most`, if there is more.
    pub async fn facts_within(
        &mut self,
        objects: &HashSet<EntityId>,
        most: Size,
    ) -> Result<Option<Vec<StoredFact>>, Error> {
        if objects.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let sql = format!(
            "select source, kind, object_id, sequence, position, event_id, parent_id, format,
               case when sum(octet_length(fact)) over (rows unbounded preceding) <= $5 then fact else '' end
             from ({} limit $4 + 1) it",
            aggregates_of(WANTED)
        );
        let query = for_entities(query_as(self.schema.sql(&sql)), objects).bind(most.facts).bind(most.bytes);
        let mut facts: Vec<StoredFact> = query.fetch_all(&mut *self.db).await?;
        if most != Size::ANY
            && (facts.len() as i64 > most.facts || facts.last().is_some_and(|last| last.fact.is_empty()))
        {
            return Ok(None);
        }
        facts.sort_unstable_by_key(|fact| (fact.sequence, fact.position));
        Ok(Some(facts))
    }

    /// Those of the objects whose aggregates are larger than `most`, each with its parent, or else with itself.
    pub async fn large_among(
        &mut self,
        objects: &HashSet<EntityId>,
        most: Size,
    ) -> Result<HashMap<EntityId, EntityId>, Error> {
        // By parent, so that a payment is measured once for all its refunds.
        let sql = format!(
            "with rooted as (
               select wanted.*, case when parent_id is null then kind else 'payment' end as root_kind, coalesce(parent_id, id) as root_id
               from {WANTED} left join lateral (
                 select parent_id from $schema.facts
                 where (source, kind, object_id) = (wanted.source, wanted.kind, wanted.id) limit 1) as one on true),
             large as materialized (
               select root.* from (select distinct source, root_kind, root_id from rooted) root
               where (select count(*) > $4 or sum(octet_length(fact)) > $5 from ({} limit $4 + 1) it))
             select json_build_object('source', source, 'kind', kind, 'id', id),
               json_build_object('source', source, 'kind', root_kind, 'id', root_id)
             from rooted join large using (source, root_kind, root_id)",
            aggregates_of("(select root.source, root.root_kind, root.root_id) as wanted (source, kind, id)")
        );
        let query = for_entities(query_as(self.schema.sql(&sql)), objects).bind(most.facts).bind(most.bytes);
        let roots = self.by_entity::<EntityName>(query).await?;
        Ok(roots.into_iter().filter_map(|(object, root)| Some((object, root.among(&self.kinds)?))).collect())
    }

    /// The facts of one aggregate that are in records after `after`, in the log's order, a few at a time.
    pub fn stream_facts<'a>(
        &'a mut self,
        object: &'a EntityId,
        after: u64,
    ) -> BoxStream<'a, Result<StoredFact, Error>> {
        let sql =
            format!("select * from ({}) it where sequence > $4 order by sequence, position", aggregates_of(WANTED));
        let query = for_entities(query_as(self.schema.sql(&sql)), [object]).bind(after.cast_signed());
        query.fetch(&mut *self.db).err_into().boxed()
    }

    /// How far the tables reflect the log, as this transaction sees them.
    pub async fn checkpoint(&mut self) -> Result<u64, Error> {
        let sequence: i64 =
            query_scalar(self.schema.sql("select sequence from $schema.checkpoint")).fetch_one(&mut *self.db).await?;
        Ok(sequence.cast_unsigned())
    }

    pub async fn announced(&mut self, entities: &HashSet<EntityId>) -> Result<HashMap<EntityId, Announced>, Error> {
        if entities.is_empty() {
            return Ok(HashMap::new());
        }
        // Flattened and without nulls, so that a spoiled list still reads.
        let sql = format!(
            "select to_json(wanted), to_json(found) from {WANTED}, lateral (
               select
                 array(select state from unnest(announced) state where state is not null) as announced,
                 array(select state from unnest(retracted) state where state is not null) as retracted
               from $schema.milestones
               where (source, kind, id) = (wanted.source, wanted.kind, wanted.id) offset 0) as found"
        );
        self.by_entity(for_entities(query_as(self.schema.sql(&sql)), entities)).await
    }
}

impl Database {
    pub async fn aggregate_of(&self, object: &EntityId) -> Result<Vec<Entry>, Error> {
        // In a transaction, for its planner settings.
        let entries = self.begin_reading().await?.entries_of(&HashSet::from([object.clone()])).await?;
        Ok(entries.into_iter().map(|(_, entry)| entry).collect())
    }
}
