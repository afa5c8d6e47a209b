//! Lists of an entity table, paged by key, and the table's description.

use hookfold_machines::Kind;
use serde::Deserialize;

use crate::{Columns, Database, EntityId, Error, TransitionRow, rows::with_utc_times};

/// A column that a list can be narrowed by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum By {
    Source,
    Id,
    State,
    Reference,
    CustomerId,
    PaymentId,
    SubscriptionId,
    InDoubt,
}

impl By {
    pub fn applies_to(self, kind: Kind) -> bool {
        match self {
            Self::CustomerId => !matches!(kind, Kind::Refund | Kind::Dispute),
            Self::PaymentId => matches!(kind, Kind::Refund | Kind::Dispute | Kind::Checkout),
            Self::SubscriptionId => matches!(kind, Kind::Invoice | Kind::Checkout),
            _ => true,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Listing {
    pub kind: Kind,
    pub equal: Vec<(By, String)>,
    /// Only entities that are in this state, or have been.
    pub reached: Option<String>,
    /// The source and the id of the previous page's last row.
    pub after: Option<(String, String)>,
    pub limit: u16,
}

#[derive(Debug, Deserialize)]
pub struct ColumnInfo {
    pub name: String,
    pub sql_type: String,
    pub is_nullable: bool,
    pub comment: Option<String>,
}

impl Database {
    /// In the order of source and id.
    pub async fn list(&self, Listing { kind, equal, reached, after, limit }: &Listing) -> Result<Vec<Columns>, Error> {
        let condition = |((by, _), place): (&(By, _), usize)| match by {
            By::InDoubt => format!(" and in_doubt = ${place}::boolean"),
            _ => format!(" and {by} = ${place}"),
        };
        let conditions: String = equal.iter().zip(5..).map(condition).collect();
        let sql = format!(
            "select to_json(it) from $schema.{} it
             where (source, id) > ($1, $2) {conditions} and ($3::text is null or exists (
               select from $schema.milestones m
               where (m.id, m.source, m.kind) = (it.id, it.source, '{kind}') and $3 = any(reached)))
             order by source, id limit $4",
            kind.table()
        );
        let (source, id) = after.clone().unwrap_or_default();
        // Planned afresh each time: the best index depends on the values.
        let query = self.select(&sql).bind(source).bind(id).bind(reached).bind(i64::from(*limit));
        let rows = self.all_afresh(equal.iter().fold(query, |query, (_, value)| query.bind(value))).await?;
        Ok(rows.into_iter().map(with_utc_times).collect())
    }

    pub async fn transitions(&self, EntityId { source, kind, id }: &EntityId) -> Result<Vec<TransitionRow>, Error> {
        let sql =
            "select to_json(it) from $schema.transitions it where (source, kind, id) = ($1, $2, $3) order by position";
        self.all(self.select(sql).bind(source).bind(kind.name()).bind(id.as_str())).await
    }

    pub async fn columns(&self, kind: Kind) -> Result<Vec<ColumnInfo>, Error> {
        let sql = format!(
            "select json_build_object(
               'name', attname, 'sql_type', format_type(atttypid, null), 'is_nullable', not attnotnull,
               'comment', col_description(attrelid, attnum))
             from pg_attribute where attrelid = '$schema.{}'::regclass and attnum > 0 and not attisdropped",
            kind.table()
        );
        self.all(self.select(&sql)).await
    }
}
