//! Lists of an entity table, paged by key, and the table's description.

use chrono::{DateTime, Utc};
use hookfold_machines::{
    Kind,
    kind::{Column, ColumnType},
};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Columns, Database, EntityId, Error, TransitionRow, rows::as_folded, schema::quoted, select::JsonQuery};

/// A column that a list can be narrowed by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum By {
    Source,
    Id,
    State,
    Reference,
    CustomerId,
    PaymentId,
    SubscriptionId,
    InDoubt,
    AmongPaymentIds,
    Account,
    /// Its value is states, with commas between them.
    AnyState,
    /// [`By::metadata`] makes its value.
    Metadata,
    PayoutId,
    BankReference,
    /// An indexed field of a user's own table, which holds text.
    TextField(&'static str),
    /// The same, for a whole number.
    IntegerField(&'static str),
}

impl By {
    /// The filters on a column that links to another entity.
    const LINKS: [Self; 4] = [Self::PaymentId, Self::SubscriptionId, Self::PayoutId, Self::AmongPaymentIds];

    /// Rows whose `metadata` has `value` under `key`: as text, or as the number or boolean that it spells.
    pub fn metadata(key: &str, value: &str) -> (Self, String) {
        let is_spelt = |it: &Value| (it.is_number() || it.is_boolean()) && it.to_string().as_str() == value;
        let forms = [Value::from(value)].into_iter().chain(value.parse().ok().filter(is_spelt));
        (Self::Metadata, forms.map(|form| json!({key: form})).collect::<Value>().to_string())
    }

    /// The indexed fields of a user's own table, but for those that have a filter of their own.
    pub fn fields_of(kind: Kind) -> impl Iterator<Item = Self> {
        let has_filter =
            |name| [Self::Reference, Self::CustomerId].iter().chain(&Self::LINKS).any(|by| by.name() == name);
        let columns = kind.description().own_columns().iter();
        columns.filter(move |column| column.is_indexed && !kind.is_built_in()).filter_map(move |column| {
            match column.column_type {
                ColumnType::Id | ColumnType::Text if !has_filter(column.name) => Some(Self::TextField(column.name)),
                ColumnType::Integer => Some(Self::IntegerField(column.name)),
                _ => None,
            }
        })
    }

    /// As a parameter of a query.
    pub fn name(self) -> &'static str {
        match self {
            Self::TextField(name) | Self::IntegerField(name) => name,
            _ => self.into(),
        }
    }

    /// Whether any row could have this value.
    pub fn fits(self, value: &str) -> bool {
        !matches!(self, Self::IntegerField(_)) || value.parse::<i64>().is_ok()
    }

    pub fn applies_to(self, kind: Kind) -> bool {
        // A projection may use the name for a number.
        let is_text =
            |column: &Column| matches!(column.column_type, ColumnType::Id | ColumnType::Ids | ColumnType::Text);
        let is_of_kind = self != Self::AmongPaymentIds || kind.is_built_in();
        let fits = |column: &Column| match self {
            Self::InDoubt | Self::IntegerField(_) => true,
            Self::Metadata => column.column_type == ColumnType::Json,
            _ => is_text(column),
        };
        is_of_kind && kind.description().column(self.column()).is_some_and(fits)
    }

    /// The filters that find the rows which link to an entity of `target`.
    pub fn linking_to(target: Kind) -> Vec<Self> {
        let links = Kind::BUILT_IN.iter().flat_map(|kind| kind.description().links());
        let columns = links
            .filter(|(_, link)| link.target().map(Kind::from) == Some(target))
            .map(|(column, _)| column.name)
            .collect_vec();
        Self::LINKS.into_iter().filter(|by| columns.contains(&by.column())).collect()
    }

    fn column(self) -> &'static str {
        match self {
            Self::AmongPaymentIds => "payment_ids",
            Self::AnyState => "state",
            _ => self.name(),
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

/// Which part of a table, by a row's `updated_at`, source and id.
#[derive(Debug, Clone)]
pub enum Window {
    Newest,
    OlderThan(DateTime<Utc>, String, String),
    NewerThan(DateTime<Utc>, String, String),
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
        let conditions = conditions(equal);
        let sql = format!(
            "select to_json(it.*) from $schema.{} it
             where (source, id) > ($1, $2) {conditions} and ($3::text is null or exists (
               select from $schema.milestones m
               where (m.id, m.source, m.kind) = (it.id, it.source, '{kind}') and $3 = any(m.reached)))
             order by source, id limit $4",
            quoted(kind.table())
        );
        let (source, id) = after.clone().unwrap_or_default();
        let query = self.select(&sql).bind(source).bind(id).bind(reached).bind(i64::from(*limit));
        self.rows_with(*kind, query, equal).await
    }

    /// By when they last changed, from the window's edge on.
    pub async fn newest(
        &self,
        kind: Kind,
        equal: &[(By, String)],
        window: Window,
        limit: u16,
    ) -> Result<Vec<Columns>, Error> {
        let table = quoted(kind.table());
        let conditions = conditions(equal);
        let (beyond, way) = if matches!(window, Window::NewerThan(..)) { (">", "asc") } else { ("<", "desc") };
        let order = format!("order by updated_at {way}, source {way}, id {way} limit $4");
        // State by state, since that is the index which has `updated_at`.
        let in_state = |state: String| {
            format!(
                "(select * from $schema.{table}
                  where {state}
                      and ($1::timestamptz is null or (updated_at, source, id) {beyond} ($1, $2, $3)) {conditions}
                  {order})"
            )
        };
        let mut states = kind.states().into_iter().map(|state| format!("state = '{state}'")).collect_vec();
        states.push(if states.is_empty() { "true" } else { "state is null" }.into());
        let rows = states.into_iter().map(in_state).join(" union all ");
        let sql = format!("select to_json(it.*) from ({rows}) it {order}");
        let (at, source, id) = match window {
            Window::Newest => Default::default(),
            Window::OlderThan(at, source, id) | Window::NewerThan(at, source, id) => (Some(at), source, id),
        };
        let query = self.select(&sql).bind(at).bind(source).bind(id).bind(i64::from(limit));
        self.rows_with(kind, query, equal).await
    }

    async fn rows_with(
        &self,
        kind: Kind,
        query: JsonQuery<'_, Columns>,
        equal: &[(By, String)],
    ) -> Result<Vec<Columns>, Error> {
        // Planned afresh each time: the best index depends on the values.
        let rows = self.all_afresh(equal.iter().fold(query, |query, (_, value)| query.bind(value))).await?;
        Ok(rows.into_iter().map(|row| as_folded(kind, row)).collect())
    }

    pub async fn transitions(&self, EntityId { source, kind, id }: &EntityId) -> Result<Vec<TransitionRow>, Error> {
        let sql =
            "select to_json(it) from $schema.transitions it where (source, kind, id) = ($1, $2, $3) order by position";
        self.all(self.select(sql).bind(source).bind(kind.name()).bind(id.as_str())).await
    }

    /// The first lines of an invoice.
    pub async fn invoice_lines(&self, invoice: &EntityId, limit: u16) -> Result<Vec<Columns>, Error> {
        let sql = "select to_json(it) from $schema.invoice_lines it where (source, invoice_id) = ($1, $2) order by position limit $3";
        self.all(self.select(sql).bind(&invoice.source).bind(invoice.id.as_str()).bind(i64::from(limit))).await
    }

    pub async fn columns(&self, kind: Kind) -> Result<Vec<ColumnInfo>, Error> {
        let sql = format!(
            "select json_build_object(
               'name', attname, 'sql_type', format_type(atttypid, null), 'is_nullable', not attnotnull,
               'comment', col_description(attrelid, attnum))
             from pg_attribute where attrelid = '$schema.{}'::regclass and attnum > 0 and not attisdropped",
            quoted(kind.table())
        );
        self.all(self.select(&sql)).await
    }
}

/// Their values are `$5` and on.
fn conditions(equal: &[(By, String)]) -> String {
    let condition = |((by, _), place): (&(By, _), usize)| match by {
        By::InDoubt => format!(" and in_doubt = ${place}::boolean"),
        By::AmongPaymentIds => format!(" and payment_ids @> array[${place}]"),
        By::AnyState => format!(" and state = any(string_to_array(${place}, ','))"),
        By::Metadata => format!(" and (metadata @> (${place}::jsonb -> 0) or metadata @> (${place}::jsonb -> 1))"),
        By::IntegerField(name) => format!(" and {} = ${place}::bigint", quoted(name)),
        _ => format!(" and {} = ${place}", quoted(by.name())),
    };
    equal.iter().zip(5..).map(condition).collect()
}
