//! Aggregates that are too slow to fold in a batch. A batch stores their facts, and their rows are written beside it.
//!
//! Invariant: while an aggregate has an object here, no batch and no command writes its rows.

use chrono::{DateTime, Utc};
use hookfold_machines::{Id, Kind, Kinds};
use serde::{Deserialize, Serialize};
use sqlx::{query, query_scalar, types::Json};

use crate::{
    ChangeRow, Database, EntityId, Error, Fence, Transaction, row_version,
    rows::EntityName,
    transaction::{BEGIN, BY_KEY},
};

/// The most changes that one record puts on the feed.
const RELEASED_AT_ONCE: i64 = 2000;

/// What a transaction leaves unfolded of one aggregate.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Parking {
    /// The first and the last record that its rows lack.
    pub first: u64,
    pub last: u64,
    /// The last command that has changed its stored facts, or 0.
    pub revised: u64,
    /// Services were told of the records up to here, by changes that the feed has dropped.
    pub told_through: u64,
}

/// A row of `parked_objects`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Parked<O = EntityId> {
    #[serde(flatten)]
    pub object: O,
    #[serde(flatten)]
    pub parking: Parking,
    /// The record through which its rows are right.
    pub folded: u64,
    pub since: DateTime<Utc>,
    /// Why Postgres refuses its rows.
    pub failure: Option<String>,
}

impl Parked<EntityName> {
    fn among(self, kinds: &Kinds) -> Option<Parked> {
        let Self { object, parking, folded, since, failure } = self;
        Some(Parked { object: object.among(kinds)?, parking, folded, since, failure })
    }
}

impl Parked {
    pub fn is_revised(&self) -> bool {
        self.parking.revised > self.folded
    }

    /// Whether its rows lack records that services were told of.
    pub fn is_behind_services(&self) -> bool {
        self.parking.told_through >= self.parking.first
    }
}

impl Database {
    /// Those that have waited longest come first.
    pub async fn parked(&self) -> Result<Vec<Parked>, Error> {
        let found: Vec<Parked<EntityName>> =
            self.all(self.select("select to_json(it) from $schema.parked_objects it order by since")).await?;
        let kinds = self.kinds();
        Ok(found.into_iter().filter_map(|parked| parked.among(&kinds)).collect())
    }

    pub async fn note_parked_failure(&self, object: &EntityId, failure: &str) -> Result<(), Error> {
        let sql = "update $schema.parked_objects set failure = $4 where (source, kind, id) = ($1, $2, $3)";
        let note = query(self.schema.sql(sql)).bind(&object.source).bind(object.kind.name()).bind(object.id.as_str());
        note.bind(failure).execute(&self.pool).await?;
        Ok(())
    }

    /// For the rows of a parked aggregate. It locks the checkpoint only in [`Transaction::finish_parked`].
    pub async fn begin_beside(&self) -> Result<Transaction<'_>, Error> {
        let begin =
            format!("{BEGIN}; {BY_KEY}; select {} from $schema.checkpoint", row_version::take(row_version::LEAD));
        let db = self.pool.begin_with(self.schema.sql(&begin)).await?;
        Ok(self.transaction(db))
    }
}

impl Transaction<'_> {
    pub(crate) async fn park<'a>(
        &mut self,
        objects: impl Iterator<Item = (&'a EntityId, &'a Parking)>,
    ) -> Result<(), Error> {
        let sql = "
            insert into $schema.parked_objects as it (source, kind, id, first, last, revised, told_through)
            select source, kind, id, first, last, revised, told_through
            from json_populate_recordset(null::$schema.parked_objects, $1::json)
            on conflict (source, kind, id) do update set
              last = excluded.last,
              revised = greatest(it.revised, excluded.revised),
              told_through = greatest(it.told_through, excluded.told_through)";
        let row = |(object, parking): (&EntityId, &Parking)| Parked {
            object: object.clone(),
            parking: *parking,
            folded: 0,
            since: DateTime::UNIX_EPOCH,
            failure: None,
        };
        self.execute(sql, &Vec::from_iter(objects.map(row))).await
    }

    /// Has the lane fold the parked rows of these kinds anew, as after a command at this record.
    pub async fn revise_parked(&mut self, kinds: &[Kind], sequence: u64) -> Result<(), Error> {
        let sql = "update $schema.parked_objects set revised = $2, last = $2 where kind = any($1)";
        let names = Vec::from_iter(kinds.iter().map(|kind| kind.name()));
        query(self.schema.sql(sql)).bind(names).bind(sequence.cast_signed()).execute(&mut *self.db).await?;
        Ok(())
    }

    pub async fn parked_in(&mut self, source: &str) -> Result<Vec<Parked>, Error> {
        let sql = "select to_json(it) from $schema.parked_objects it where source = $1";
        let found: Vec<Json<Parked<EntityName>>> =
            query_scalar(self.schema.sql(sql)).bind(source).fetch_all(&mut *self.db).await?;
        Ok(found.into_iter().filter_map(|Json(parked)| parked.among(&self.kinds)).collect())
    }

    /// For events that were stored without being folded.
    pub async fn note_late(&mut self, source: &str, events: &[Id]) -> Result<(), Error> {
        let sql = "
            update $schema.events set arrived_late = true, outcome = replace(outcome, 'applied', 'late'), row_version = default
            from (select it->>0, it->>1 from json_array_elements($1::json) it) as given (source, event_id)
            where (events.source, events.event_id) = (given.source, given.event_id) and not arrived_late";
        self.execute(sql, &Vec::from_iter(events.iter().map(|id| (source, id)))).await
    }

    pub async fn hold_changes(&mut self, changes: &[ChangeRow]) -> Result<(), Error> {
        self.insert_changes("held_changes", changes).await
    }

    /// Notes that the rows of these objects are right through this record, and commits.
    /// False, with nothing written, if a command has changed their facts since, or the batches have passed its version.
    pub async fn finish_parked(mut self, fence: &Fence, objects: &[EntityId], through: u64) -> Result<bool, Error> {
        let sql = format!(
            "update $schema.checkpoint set row_version = greatest(row_version + 1, {own}) where holder = $1
             returning row_version = {own}",
            own = row_version::OWN
        );
        let held = query_scalar(self.schema.sql(&sql)).bind(fence.holder());
        let is_newest: bool = held.fetch_optional(&mut *self.db).await?.ok_or(Error::LeaseLost)?;
        if !is_newest {
            return Ok(false);
        }
        let sql = "
            with done as (
              update $schema.parked_objects it set folded = $2, first = $2 + 1, since = now(), failure = null
              from json_populate_recordset(null::$schema.parked_objects, $1::json) given
              where (it.source, it.kind, it.id) = (given.source, given.kind, given.id) returning it.revised)
            select coalesce(max(revised) <= $2, false) from done";
        let noted =
            query_scalar(self.schema.sql(sql)).bind(serde_json::to_string(objects)?).bind(through.cast_signed());
        let is_current: bool = noted.fetch_one(&mut *self.db).await?;
        if is_current {
            self.commit().await?;
        }
        Ok(is_current)
    }

    /// Makes the first held changes those of this record. With the last of them, each aggregate that lacks no
    /// record is parked no more.
    pub async fn release_changes(&mut self, sequence: u64, at: DateTime<Utc>) -> Result<(), Error> {
        // After a restore, the feed's own copy of a change may be there already: at this record, or at its own if
        // release 0.2.0 held it.
        let sql = r#"
            with due as (
              delete from $schema.held_changes
              where (version, ordinal) in (select version, ordinal from $schema.held_changes order by 1, 2 limit $3)
              returning *)
            insert into $schema.changes (
              version, ordinal, recorded_at, source, kind, entity_id, state, first_reached, retracted, correction,
              event_id, "row", previous, traceparent)
            select $1, row_number() over (order by version, ordinal), $2, source, kind, entity_id, state, first_reached,
              retracted, correction, event_id, "row", previous, traceparent
            from due
            where not exists (
              select from $schema.changes it
              where (it.version, it.ordinal, it.first_reached, it."row") = (due.version, due.ordinal, due.first_reached, due."row"))
            on conflict do nothing"#;
        let release = query(self.schema.sql(sql)).bind(sequence.cast_signed()).bind(at).bind(RELEASED_AT_ONCE);
        release.execute(&mut *self.db).await?;
        let sql =
            "delete from $schema.parked_objects where last <= folded and not exists (select from $schema.held_changes)";
        query(self.schema.sql(sql)).execute(&mut *self.db).await?;
        Ok(())
    }
}
