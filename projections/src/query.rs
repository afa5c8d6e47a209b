//! Reads for people and services. None takes a lock.

use hookfold_machines::{Id, Kind};
use itertools::Itertools;

use crate::{By, Columns, Database, EntityId, Error, EventRow, rows::as_folded, schema::quoted};

const MAX_FOUND: i64 = 100;

impl Database {
    pub async fn row(&self, entity: &EntityId) -> Result<Option<Columns>, Error> {
        let table = quoted(entity.kind.table());
        let sql = format!("select to_json(it.*) from $schema.{table} it where source = $1 and id = $2");
        let rows = self.all(self.select(&sql).bind(&entity.source).bind(entity.id.as_str())).await?;
        Ok(rows.into_iter().next().map(|row| as_folded(entity.kind, row)))
    }

    /// Of each entity that has a row, those of these columns that its kind has.
    pub async fn columns_of(&self, entities: &[EntityId], names: &[&str]) -> Result<Vec<(EntityId, Columns)>, Error> {
        let mut found = Vec::new();
        for (kind, entities) in entities.iter().into_group_map_by(|entity| entity.kind) {
            let columns = names.iter().filter(|name| kind.description().column(name).is_some());
            let sql = format!(
                "select json_build_array(source, id, (select to_json(picked) from (select {}) picked))
                 from unnest($1::text[], $2::text[]) as wanted (source, id) join $schema.{} it using (source, id)",
                columns.map(|name| format!("it.{}", quoted(name))).join(", "),
                quoted(kind.table())
            );
            let (sources, ids): (Vec<_>, Vec<_>) =
                entities.iter().map(|it| (it.source.as_str(), it.id.as_str())).unzip();
            let rows: Vec<(String, Id, Columns)> =
                match self.all_afresh(self.select(&sql).bind(sources).bind(ids)).await {
                    Err(Error::NotMigrated) if !kind.is_built_in() => Vec::new(),
                    rows => rows?,
                };
            found.extend(
                rows.into_iter().map(|(source, id, row)| (EntityId { source, kind, id }, as_folded(kind, row))),
            );
        }
        Ok(found)
    }

    /// The entities that `text` names: by their own id, their reference, or the id of a charge or an event.
    pub async fn find(&self, text: &str) -> Result<Vec<EntityId>, Error> {
        let rows_of = |kind: Kind| {
            let table = quoted(kind.table());
            let by_id = format!(
                "select named.* from named join $schema.{table} using (source, id) where named.kind = '{kind}'"
            );
            let by_reference = format!("select source, '{kind}', id from $schema.{table} where reference = $1");
            [by_id].into_iter().chain(By::Reference.applies_to(kind).then_some(by_reference))
        };
        let rows = self.kinds().iter().copied().flat_map(rows_of).join(" union ");
        let sql = format!(
            "with named (source, kind, id) as (
               select source, kind, id from $schema.milestones where id = $1
               union
               select source, kind, parent_id from $schema.facts where object_id = $1 and kind = 'payment'
               union
               select source, kind, case kind when 'payment' then coalesce(parent_id, object_id) else object_id end
               from $schema.facts where sequence in (select sequence from $schema.events where event_id = $1))
             select to_json(found) from ({rows} order by 1, 2, 3 limit $2) found"
        );
        self.entities(self.select(&sql).bind(text).bind(MAX_FOUND)).await
    }

    /// The events with these ids, in the order of the ids, in one source or in all.
    pub async fn events(&self, source: Option<&str>, ids: &[Id]) -> Result<Vec<EventRow>, Error> {
        let sql = "
            select to_json(events)
            from unnest($2::text[]) with ordinality as wanted (event_id, place) join $schema.events using (event_id)
            where $1::text is null or source = $1
            order by place, source";
        self.all_afresh(self.select(sql).bind(source).bind(ids.iter().map(Id::as_str).collect_vec())).await
    }
}
