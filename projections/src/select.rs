//! Runs a query whose one column is JSON.

use std::collections::HashMap;

use serde::de::DeserializeOwned;
use sqlx::{
    PgTransaction, Postgres,
    postgres::PgArguments,
    query::{QueryAs, QueryScalar},
    query_scalar,
    types::Json,
};

use crate::{
    Database, EntityId, Error, Transaction,
    rows::EntityName,
    transaction::{BEGIN, BY_KEY},
};

/// A query whose one column is a row as JSON. Unlike `select *`, it survives a migration that adds a column.
pub(crate) type JsonQuery<'q, T> = QueryScalar<'q, Postgres, Json<T>, PgArguments>;

/// The statement is not kept, so it is planned anew. It takes two round trips, and between those a pooler keeps to one
/// connection only within a transaction.
pub(crate) async fn afresh<T>(query: JsonQuery<'_, T>, tx: &mut PgTransaction<'_>) -> Result<Vec<T>, Error>
where
    T: DeserializeOwned + Send + Unpin + 'static,
{
    #[expect(clippy::disallowed_methods)]
    let rows = query.persistent(false).fetch_all(&mut **tx).await?;
    Ok(rows.into_iter().map(|Json(row)| row).collect())
}

impl Database {
    pub(crate) fn select<'q, T: DeserializeOwned + 'static>(&self, sql: &str) -> JsonQuery<'q, T> {
        query_scalar(self.schema.sql(sql))
    }

    /// With a plan made for these values.
    pub(crate) async fn all_afresh<T>(&self, query: JsonQuery<'_, T>) -> Result<Vec<T>, Error>
    where
        T: DeserializeOwned + Send + Unpin + 'static,
    {
        self.all_within(BEGIN, query).await
    }

    /// For what the engine asks again and again. Statistics from when a table was small must not make it read all rows.
    pub(crate) async fn all_by_key<T>(&self, query: JsonQuery<'_, T>) -> Result<Vec<T>, Error>
    where
        T: DeserializeOwned + Send + Unpin + 'static,
    {
        self.all_within(&format!("{BEGIN}; {BY_KEY}"), query).await
    }

    /// In a transaction that starts with `begin`.
    pub(crate) async fn all_within<T>(&self, begin: &str, query: JsonQuery<'_, T>) -> Result<Vec<T>, Error>
    where
        T: DeserializeOwned + Send + Unpin + 'static,
    {
        let mut tx = self.pool.begin_with(self.schema.sql(begin)).await?;
        let rows = afresh(query, &mut tx).await?;
        tx.commit().await?;
        Ok(rows)
    }

    /// Without those of a kind that has been dropped.
    pub(crate) async fn entities(&self, query: JsonQuery<'_, EntityName>) -> Result<Vec<EntityId>, Error> {
        let kinds = self.kinds();
        Ok(self.all_afresh(query).await?.into_iter().filter_map(|entity| entity.among(&kinds)).collect())
    }

    pub(crate) async fn all<T>(&self, query: JsonQuery<'_, T>) -> Result<Vec<T>, Error>
    where
        T: DeserializeOwned + Send + Unpin + 'static,
    {
        Ok(query.fetch_all(&self.pool).await?.into_iter().map(|Json(row)| row).collect())
    }
}

impl Transaction<'_> {
    /// As [`Database::entities`].
    pub(crate) async fn entities(&mut self, query: JsonQuery<'_, EntityName>) -> Result<Vec<EntityId>, Error> {
        let found = query.fetch_all(&mut *self.db).await?;
        Ok(found.into_iter().filter_map(|Json(entity)| entity.among(&self.kinds)).collect())
    }

    /// The same, where a second column says something of each.
    pub(crate) async fn by_entity<T: DeserializeOwned + Send + Unpin + 'static>(
        &mut self,
        query: QueryAs<'_, Postgres, (Json<EntityName>, Json<T>), PgArguments>,
    ) -> Result<HashMap<EntityId, T>, Error> {
        let found = query.fetch_all(&mut *self.db).await?;
        Ok(found.into_iter().filter_map(|(Json(entity), Json(it))| Some((entity.among(&self.kinds)?, it))).collect())
    }
}
