//! What services were last told of an entity, where the tables may now say something else.
//!
//! That happens only when the tables were filled again behind the feed.

use std::collections::{HashMap, HashSet};

use hookfold_machines::Announced;
use itertools::Itertools;
use serde::Serialize;
use sqlx::query_as;

use crate::{
    Columns, Database, EntityId, Error, Transaction,
    load::{WANTED, for_entities},
};

/// A change's row. `None` if services know of no row.
pub type Told = Option<Columns>;

const KEY: [&str; 3] = ["source", "kind", "id"];

impl Transaction<'_> {
    pub async fn amendments(&mut self, entities: &HashSet<EntityId>) -> Result<HashMap<EntityId, Told>, Error> {
        let sql = format!(
            "select to_json(wanted), coalesce(told, 'null') from {WANTED}, lateral (
               select told from $schema.amendments
               where (source, kind, id) = (wanted.source, wanted.kind, wanted.id) offset 0) as found"
        );
        self.by_entity(for_entities(query_as(self.schema.sql(&sql)), entities)).await
    }

    pub async fn note_amendments(&mut self, owed: &[(EntityId, Told)]) -> Result<(), Error> {
        #[derive(Serialize)]
        struct Amendment<'a> {
            #[serde(flatten)]
            entity: &'a EntityId,
            told: &'a Told,
        }
        self.upsert("amendments", &KEY, &owed.iter().map(|(entity, told)| Amendment { entity, told }).collect_vec())
            .await
    }

    pub async fn clear_amendments(&mut self, entities: &[EntityId]) -> Result<(), Error> {
        self.delete("amendments", &KEY, entities).await
    }

    /// For entities whose rows and reached states stay as they are.
    pub async fn note_announced(&mut self, memories: &HashMap<EntityId, Announced>) -> Result<(), Error> {
        #[derive(Serialize)]
        struct Memory<'a> {
            #[serde(flatten)]
            entity: &'a EntityId,
            #[serde(flatten)]
            announced: &'a Announced,
        }
        let sql = "
            insert into $schema.milestones (source, kind, id, reached, announced, retracted)
            select source, kind, id, '{}', announced, retracted
            from json_populate_recordset(null::$schema.milestones, $1::json)
            on conflict (id, source, kind) do update set announced = excluded.announced, retracted = excluded.retracted";
        self.execute(sql, &memories.iter().map(|(entity, announced)| Memory { entity, announced }).collect_vec()).await
    }
}

impl Database {
    /// The first of the entities that may need a correction.
    pub async fn owed_amendments(&self, limit: u16) -> Result<Vec<EntityId>, Error> {
        let sql = "select to_json(it) from (select source, kind, id from $schema.amendments where kind = any($2) order by id limit $1) it";
        let kinds = self.kinds().iter().map(|kind| kind.name()).collect_vec();
        self.entities(self.select(sql).bind(i64::from(limit)).bind(kinds)).await
    }
}
