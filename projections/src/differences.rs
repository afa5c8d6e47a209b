//! Compares the live tables with a rebuild's scratch tables, which stand at the same checkpoint.
//!
//! `$scratch` is the scratch schema.

use futures_util::TryStreamExt;
use hookfold_machines::Kind;
use itertools::Itertools;
use sqlx::{query, query_as, query_scalar, types::Json};

use crate::{Columns, Counts, Database, EntityId, Error, rows::as_folded, schema::quoted};

/// A column that only a newer release has is no difference, and nor is what `Description::is_changed` calls filling.
/// The live table may not be migrated yet. The plain comparison goes first, since it is cheaper.
fn rows_differ(kind: Kind) -> String {
    let added = kind.description().columns().filter(|column| column.is_added());
    let unfilled = added
        .map(|column| format!("case when to_jsonb(live.*) -> '{0}' = 'null' then '{0}' end", column.name))
        .chain(["case when live.livemode is null and rebuilt.livemode then 'livemode' end".into()])
        .join(", ");
    let [live, rebuilt] = ["live", "rebuilt"].map(|row| format!("(to_jsonb({row}.*) - 'row_version')"));
    format!(
        "live.id is null or rebuilt.id is null or {live} <> {rebuilt}
         and {rebuilt} || ({live} - array[{unfilled}]) <> {rebuilt}"
    )
}

/// A row as it is and as it would be. `None` means that there is no row.
#[derive(Debug)]
pub struct Difference {
    pub entity: EntityId,
    pub before: Option<Columns>,
    pub after: Option<Columns>,
}

/// Keeps the checkpoint where it is, for as long as it lives.
pub struct Pause {
    tx: sqlx::Transaction<'static, sqlx::Postgres>,
    pub sequence: u64,
    /// The rows of a slow aggregate are behind the checkpoint.
    pub has_parked: bool,
}

impl Database {
    pub async fn pause(&self) -> Result<Pause, Error> {
        let mut tx = self.pool.begin_with(crate::transaction::BEGIN).await?;
        let sql = "select sequence from $schema.checkpoint for share";
        let sequence: i64 = query_scalar(self.schema.sql(sql)).fetch_one(&mut *tx).await?;
        // Before `migrate`, there is no such table.
        let has_parked = match self.parked().await {
            Err(Error::NotMigrated) => false,
            parked => !parked?.is_empty(),
        };
        Ok(Pause { tx, sequence: sequence.cast_unsigned(), has_parked })
    }

    /// Ends the pause as soon as it has a snapshot, and hands over each row that differs in it.
    pub async fn differences<E: From<Error>>(
        &self,
        pause: Pause,
        mut each: impl FnMut(Difference) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut tx =
            self.pool.begin_with("begin isolation level repeatable read read only").await.map_err(Error::from)?;
        let sql = "select from $schema.checkpoint join $scratch.checkpoint using (sequence)";
        let level = query(self.schema.sql(sql)).fetch_optional(&mut *tx).await.map_err(Error::from)?;
        level.ok_or_else(|| Error::CopyInUse(self.schema.scratch()))?;
        pause.tx.rollback().await.map_err(Error::from)?;

        for kind in self.kinds().iter() {
            let table = quoted(kind.table());
            // Before `migrate`, a kind may have no live table yet.
            let exists = query_scalar(self.schema.sql(&format!("select to_regclass('$schema.{table}') is not null")));
            let live = match exists.fetch_one(&mut *tx).await.map_err(Error::from)? {
                true => format!("$schema.{table}"),
                false => format!("(select * from $scratch.{table} where false)"),
            };
            let sql = format!(
                "select source, to_json(id), to_jsonb(live.*), to_jsonb(rebuilt.*)
                 from {live} live full join $scratch.{table} rebuilt using (source, id)
                 where {differ}
                 order by source, id",
                differ = rows_differ(*kind)
            );
            let mut rows = query_as(self.schema.sql(&sql)).fetch(&mut *tx);
            while let Some((source, Json(id), before, after)) = rows.try_next().await.map_err(Error::from)? {
                let entity = EntityId { source, kind: *kind, id };
                let columns = |row: Option<Json<Columns>>| row.map(|Json(row)| as_folded(*kind, row));
                each(Difference { entity, before: columns(before), after: columns(after) })?;
            }
        }
        Ok(())
    }

    /// How many rows differ from the scratch tables, for each source but these.
    pub async fn differences_beyond(&self, sources: &[&str]) -> Result<Counts, Error> {
        let of_kind = |kind: &Kind| {
            format!(
                "select source
                 from (select * from $schema.{table} where source <> all($1)) live
                   full join (select * from $scratch.{table} where source <> all($1)) rebuilt using (source, id)
                 where {differ}",
                table = quoted(kind.table()),
                differ = rows_differ(*kind)
            )
        };
        let rows = self.kinds().iter().map(of_kind).join(" union all ");
        let sql = format!("select json_build_array(source, count(*)) from ({rows}) it group by source");
        Ok(self.all_afresh::<(String, u64)>(self.select(&sql).bind(sources)).await?.into_iter().collect())
    }

    /// How many of the events that the scratch tables should have, only the live ones know.
    pub async fn events_missing_from_scratch(&self) -> Result<u64, Error> {
        let sql = "
            select to_json(count(*)) from $schema.events live
            where sequence <= (select sequence from $scratch.checkpoint)
              and not exists (select from $scratch.events where (source, event_id) = (live.source, live.event_id))";
        Ok(self.all_afresh(self.select(sql)).await?.pop().unwrap_or_default())
    }
}
