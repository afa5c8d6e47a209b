//! Reads and prunes the outbox.
//!
//! Invariant: a page is read in one statement, together with the checkpoint and with what was
//! pruned, so its `next` cursor never steps over a change.

use chrono::{DateTime, Utc};
use sqlx::types::Json;

use crate::{ChangeRow, Database, EntityId, Error, Fence, Transaction, cursor::Cursor};

/// A narrow filter gets an empty page after this many log records, and not a long scan.
const WINDOW: i64 = 100_000;
/// A page ends with the change that takes it past this.
const PAGE_BYTES: i64 = 8 << 20;
const PRUNED_AT_ONCE: u64 = 5000;

/// Whether a change passes a [`ChangeFilter`], whose lists are `$4` to `$6`.
const FILTER: &str = r#"
    (cardinality($4::text[]) = 0 or source = any($4))
    and (cardinality($5::text[]) = 0 or kind = any($5))
    and (cardinality($6::text[]) = 0 or first_reached && $6)
    and (cardinality($6) = 0 or cardinality($4) > 0 or "row" -> 'livemode' is distinct from 'false'
         or not exists (select from $schema.live_sources live where live.source <> changes.source and first_live <= version))"#;

/// An empty list allows everything.
#[derive(Debug, Clone, Default)]
pub struct ChangeFilter {
    pub sources: Vec<String>,
    pub kinds: Vec<String>,
    /// One of these must be in `first_reached`. Services act on that, so a sandbox beside a live source counts only
    /// if `sources` names it.
    pub reached: Vec<String>,
}

#[derive(Debug)]
pub struct ChangePage {
    pub changes: Vec<ChangeRow>,
    pub next: Cursor,
    pub has_more: bool,
}

/// The checkpoint, how far was looked, the oldest cursor, the page with whether it is full, and whether a bulk load is
/// under way.
type Found = (u64, u64, Cursor, (Vec<ChangeRow>, bool), bool);

impl Transaction<'_> {
    /// Says that the outbox lacks changes up to and including `through`.
    pub async fn note_pruned(&mut self, through: Cursor) -> Result<(), Error> {
        let sql = "update $schema.changes_pruned set (version, ordinal) = ($1, $2) where (version, ordinal) < ($1, $2)";
        sqlx::query(self.schema.sql(sql)).bind(through.version).bind(through.ordinal).execute(&mut *self.db).await?;
        Ok(())
    }
}

impl Database {
    /// Fails with [`Error::Pruned`] if a change after `after` is gone.
    pub async fn changes(&self, after: Cursor, filter: &ChangeFilter, limit: u16) -> Result<ChangePage, Error> {
        let sql = "
            select json_build_array(sequence, least(sequence, $1 + $3), pruned.version || '-' || pruned.ordinal, (
              select json_build_array(
                coalesce(json_agg(change order by version, ordinal) filter (where before < $8), '[]'),
                count(*) = $7 or (max(before) >= $8) is true)
              from (
                select *, sum(octet_length(change::text)) over (order by version, ordinal) - octet_length(change::text) as before
                from (
                select version, ordinal, to_json(changes) as change from $schema.changes
                where (version, ordinal) > ($1, $2) and version <= $1 + $3 and $filter
                order by version, ordinal limit $7) found) page), loaded is not null)
            from $schema.checkpoint, $schema.changes_pruned pruned";
        let query = self
            .select(&sql.replace("$filter", FILTER))
            .bind(after.version)
            .bind(after.ordinal)
            .bind(WINDOW)
            .bind(&filter.sources)
            .bind(&filter.kinds)
            .bind(&filter.reached)
            .bind(i64::from(limit))
            .bind(PAGE_BYTES);
        let mut tx = self.begin_reading().await?;
        let Json((checkpoint, scanned, oldest, (changes, is_full), is_loading)): Json<Found> =
            query.fetch_optional(&mut *tx.db).await?.ok_or(Error::NotMigrated)?;
        tx.commit().await?;
        if after < oldest {
            return Err(Error::Pruned { oldest });
        }
        // The outbox is then ahead of the checkpoint, and no one can tell yet which sources are sandboxes.
        if is_loading {
            return Ok(ChangePage { changes: Vec::new(), next: after, has_more: false });
        }
        let (next, has_more) = match changes.last() {
            Some(last) if is_full => (last.cursor(), true),
            _ => (after.max(Cursor::after_record(scanned)), scanned < checkpoint),
        };
        Ok(ChangePage { changes, next, has_more })
    }

    pub async fn change(&self, at: Cursor) -> Result<Option<ChangeRow>, Error> {
        let sql = "select to_json(changes) from $schema.changes where (version, ordinal) = ($1, $2)";
        Ok(self.all_afresh(self.select(sql).bind(at.version).bind(at.ordinal)).await?.pop())
    }

    /// A row's latest changes, oldest first.
    pub async fn changes_of(&self, entity: &EntityId, limit: u16) -> Result<Vec<ChangeRow>, Error> {
        // `offset 0` keeps Postgres from walking the whole key backwards.
        let sql = "
            select to_json(it) from (
              select * from (select * from $schema.changes where (source, kind, entity_id) = ($1, $2, $3) offset 0) own
              order by version desc, ordinal desc limit $4) it
            order by version, ordinal";
        let query = self.select(sql).bind(&entity.source).bind(entity.kind.name()).bind(entity.id.as_str());
        self.all_afresh(query.bind(i64::from(limit))).await
    }

    /// Those of these changes that are kept and pass the filter, in order.
    pub async fn changes_at(&self, cursors: &[Cursor], filter: &ChangeFilter) -> Result<Vec<ChangeRow>, Error> {
        let sql = format!(
            "select to_json(changes) from $schema.changes
             where (version, ordinal) in (select unnest($1), unnest($2)) and {FILTER} order by version, ordinal limit $3"
        );
        let (versions, ordinals): (Vec<_>, Vec<_>) = cursors.iter().map(|it| (it.version, it.ordinal)).unzip();
        let query = self.select(&sql).bind(versions).bind(ordinals).bind(cursors.len() as i64);
        self.all_afresh(query.bind(&filter.sources).bind(&filter.kinds).bind(&filter.reached)).await
    }

    /// Whether rows are in the tables whose changes are not on the feed yet.
    pub async fn holds_changes(&self) -> Result<bool, Error> {
        let sql =
            "select to_json(exists (select from $schema.held_changes) or exists (select from $schema.held_members))";
        Ok(self.all(self.select(sql)).await?.pop().unwrap_or_default())
    }

    /// The cursor before the oldest change that is kept.
    pub async fn oldest_cursor(&self) -> Result<Cursor, Error> {
        let sql = "select to_json(version || '-' || ordinal) from $schema.changes_pruned";
        Ok(self.all(self.select(sql)).await?.pop().unwrap_or_default())
    }

    /// The cursor before the first change whose cause arrived at `time` or later. Fails with [`Error::Pruned`] if
    /// that change may be gone.
    pub async fn cursor_at(&self, time: DateTime<Utc>) -> Result<Cursor, Error> {
        // `offset 0` keeps Postgres from walking the whole key in search of the least version.
        let sql = "
            select json_build_array(
              coalesce((select min(version) - 1 from (
                select version from $schema.changes where recorded_at >= $1 offset 0) since), sequence),
              pruned.version || '-' || pruned.ordinal,
              exists (select from $schema.events
                      where sequence = (select max(sequence) from $schema.events where sequence <= pruned.version)
                        and received_at >= $1))
            from $schema.checkpoint, $schema.changes_pruned pruned";
        let found: Option<(u64, Cursor, bool)> = self.all_afresh(self.select(sql).bind(time)).await?.pop();
        match found.ok_or(Error::NotMigrated)? {
            (_, oldest, true) => Err(Error::Pruned { oldest }),
            (before, oldest, false) => Ok(Cursor::after_record(before).max(oldest)),
        }
    }

    /// Removes the changes up to and including `through`.
    pub async fn prune_changes(&self, fence: &Fence, through: Cursor) -> Result<(), Error> {
        let sql = format!(
            "with doomed as (
               select version, ordinal from $schema.changes
               where (version, ordinal) <= ($2, $3) and {held} order by 1, 2 limit {PRUNED_AT_ONCE}),
             last as (select * from doomed order by 1 desc, 2 desc limit 1),
             noted as (update $schema.changes_pruned set (version, ordinal) = (last.version, last.ordinal) from last),
             gone as (delete from $schema.changes where (version, ordinal) in (table doomed))
             select to_json(count(*)) from doomed",
            held = Fence::HELD
        );
        loop {
            let prune = self.select(&sql).bind(fence.holder()).bind(through.version).bind(through.ordinal);
            if self.all_afresh::<u64>(prune).await?.pop() < Some(PRUNED_AT_ONCE) {
                return Ok(());
            }
        }
    }
}

impl ChangeRow {
    pub fn cursor(&self) -> Cursor {
        Cursor { version: self.version.cast_signed(), ordinal: self.ordinal.cast_signed() }
    }
}
