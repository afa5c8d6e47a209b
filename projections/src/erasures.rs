//! Whom an erasure concerns, and who has been erased.

use chrono::{DateTime, Utc};
use hookfold_machines::{Id, Kind};
use itertools::Itertools;
use sqlx::{query, query_as, types::Json};

use crate::{
    By, Database, EntityId, Error, Transaction,
    load::{WANTED, for_entities},
};

impl Database {
    pub async fn entities_of_customer(&self, source: &str, customer: &Id) -> Result<Vec<EntityId>, Error> {
        let of_kind = |kind: &Kind| {
            format!(
                "select source, '{kind}' as kind, id from $schema.{} where (source, customer_id) = ($1, $2)",
                kind.table()
            )
        };
        let rows = Kind::ALL.iter().filter(|kind| By::CustomerId.applies_to(**kind)).map(of_kind).join(" union all ");
        self.all(self.select(&format!("select to_json(it) from ({rows}) it")).bind(source).bind(customer.as_str()))
            .await
    }

    /// The payments of these checkouts and invoices, and the checkouts of these payments: they repeat one buyer's details.
    pub async fn linked(&self, entities: &[EntityId]) -> Result<Vec<EntityId>, Error> {
        let sql = format!(
            "with wanted as (select * from {WANTED})
             select to_json(it) from (
               select source, 'payment', payment_id from wanted join $schema.checkouts using (source, id) where kind = 'checkout'
               union select source, 'payment', unnest(payment_ids) from wanted join $schema.invoices using (source, id) where kind = 'invoice'
               union select c.source, 'checkout', c.id from wanted
                 join $schema.checkouts c on (c.source, c.payment_id) = (wanted.source, wanted.id) where kind = 'payment'
             ) as it (source, kind, id) where id is not null"
        );
        let found: Vec<(Json<_>,)> =
            for_entities(query_as(self.schema.sql(&sql)), entities).fetch_all(&self.pool).await?;
        Ok(found.into_iter().map(|(Json(entity),)| entity).collect())
    }

    /// Each source and id that is erased.
    pub async fn erasures(&self) -> Result<Vec<(String, String)>, Error> {
        Ok(query_as(self.schema.sql("select source, id from $schema.erasures")).fetch_all(&self.pool).await?)
    }
}

impl Transaction<'_> {
    pub async fn note_erasures(
        &mut self,
        source: &str,
        ids: &[Id],
        sequence: u64,
        at: DateTime<Utc>,
    ) -> Result<(), Error> {
        let sql = "insert into $schema.erasures select $1, unnest($2::text[]), $3, $4 on conflict do nothing";
        let insert = query(self.schema.sql(sql)).bind(source).bind(ids.iter().map(Id::as_str).collect_vec());
        insert.bind(sequence.cast_signed()).bind(at).execute(&mut *self.db).await?;
        Ok(())
    }
}
