//! Rows in a list.

use std::cmp::Reverse;

use chrono::{DateTime, Utc};
use hookfold_machines::{Kind, kind::ColumnType};
use hookfold_projections::{By, Columns, Window};
use itertools::Itertools;
use maud::{Markup, html};
use serde_json::Value;

use super::{
    page::{self, PAGE, path, with_query, words},
    values::{cell, link, state, text},
};
use crate::{admin::Admin, problem::Problem};

/// The newest rows of one table that have an id in one column.
pub(super) struct Found {
    kind: Kind,
    pub rows: Vec<(Kind, Columns)>,
    /// The address of the whole list, if these are not all.
    more: Option<String>,
}

impl Admin {
    /// `columns_of` gives those of a kind that may hold the id.
    pub(super) async fn pointing_at(
        &self,
        columns_of: impl Fn(Kind) -> Vec<By>,
        id: &str,
        source: Option<&str>,
    ) -> Result<Vec<Found>, Problem> {
        let mut found = Vec::new();
        let with_columns = |&kind| columns_of(kind).into_iter().map(move |by| (kind, by));
        let mut columns = self.kinds().iter().flat_map(with_columns).collect_vec();
        columns.retain(|(kind, by)| by.applies_to(*kind) && by.fits(id));
        for (kind, by) in columns {
            let equal = [(by, id.into())].into_iter().chain(source.map(|it| (By::Source, it.into()))).collect_vec();
            let mut rows = self.engine().database().newest(kind, &equal, Window::Newest, PAGE + 1).await?;
            let filters = equal.iter().map(|(by, value)| (by.name(), value.as_str()));
            let more = (rows.len() > PAGE.into()).then(|| with_query(&path([kind.table()]), filters));
            rows.truncate(PAGE.into());
            rows.sort_by_cached_key(|row| Reverse(began_at(row)));
            if !rows.is_empty() {
                found.push(Found { kind, rows: rows.into_iter().map(|row| (kind, row)).collect(), more });
            }
        }
        Ok(found)
    }
}

/// Some providers do not say when an invoice was made.
fn began_at(row: &Columns) -> Option<DateTime<Utc>> {
    ["created_at", "period_start", "paid_at", "updated_at"]
        .into_iter()
        .find_map(|column| text(row, column).parse().ok())
}

impl Found {
    pub fn section(&self) -> Markup {
        let name = words(self.kind.table());
        html! {
            h2.table { (name) }
            (table(&name, &self.rows))
            @if let Some(more) = &self.more {
                p { "These are the " (PAGE) " that changed last. " a href=(more) { "All " (name) } }
            }
        }
    }
}

pub(super) fn table(name: &str, rows: &[(Kind, Columns)]) -> Markup {
    let only_kind = rows.iter().map(|(kind, _)| *kind).all_equal_value().ok();
    let columns = match only_kind {
        Some(kind) if kind == Kind::SALE => vec!["total", "amount_paid", "reason", "source", "updated_at"],
        Some(kind) if kind == Kind::ENTITLEMENT => vec!["reason", "paid_through", "until", "source", "updated_at"],
        Some(kind) if !kind.is_built_in() => own_columns(kind),
        Some(kind) if kind == Kind::REFUND => vec!["amount", "payment_id", "source", "created_at", "updated_at"],
        Some(kind) if kind == Kind::DISPUTE => {
            vec!["amount", "payment_id", "respond_by", "reason", "source", "updated_at"]
        }
        Some(kind) if kind == Kind::PAYOUT => vec!["amount", "arrives_at", "bank_reference", "source", "updated_at"],
        Some(kind) if kind == Kind::BALANCE_ENTRY => {
            vec!["category", "gross", "fee", "net", "payment_id", "payout_id", "created_at"]
        }
        _ => vec!["amount", "reference", "customer_id", "source", "created_at", "updated_at"],
    };
    let label = |column: &str| column.trim_end_matches("_at").trim_end_matches("_id").replace('_', " ");
    let labels = columns.iter().map(|column| label(column)).collect_vec();
    let body = html! {
        @for (kind, row) in rows {
            tr {
                td.lead {
                    @if only_kind.is_none() { span.hint { (words(kind)) " " } }
                    (link(*kind, text(row, "source"), text(row, "id")))
                }
                td { (state(row)) }
                @for (&column, label) in columns.iter().zip(&labels) {
                    @if column == "amount" && kind.is_built_in() { td { (amounts(*kind, row)) } }
                    @else { td data-label=(label) { (cell(*kind, row, column)) } }
                }
            }
        }
    };
    page::table(name, &["id", "state"].into_iter().chain(labels.iter().map(String::as_str)).collect_vec(), body)
}

/// A few of a kind's own columns stand for its rows, first those that people look them up by.
fn own_columns(kind: Kind) -> Vec<&'static str> {
    const MAX_FIELDS: usize = 5;
    let fields = kind.description().own_columns().iter().filter(|column| column.column_type != ColumnType::Json);
    let fields = fields.sorted_by_key(|column| !column.is_indexed);
    let reference = kind.description().column("reference").map(|column| column.name);
    let names = reference.into_iter().chain(fields.map(|column| column.name)).unique();
    names.take(MAX_FIELDS).chain(["source", "updated_at"]).collect()
}

/// What was charged, where that is not what was asked for, and what has gone back.
fn amounts(kind: Kind, row: &Columns) -> Markup {
    let asked = kind.description().headline().map_or("amount", |column| column.name);
    let moved = |column: &str| row.get(column).and_then(Value::as_i64).is_some_and(|amount| amount > 0);
    let charged = ["amount_captured", "amount_paid"].into_iter().find(|it| moved(it) && row.get(*it) != row.get(asked));
    let is_asked = row.get(asked).is_some_and(Value::is_number);
    html! {
        (cell(kind, row, charged.unwrap_or(asked)))
        @if charged.is_some() && is_asked { span.hint { " of " (cell(kind, row, asked)) } }
        @if asked == "monthly_amount" && is_asked { span.hint { " a month" } }
        @if moved("amount_refunded") { .hint { (cell(kind, row, "amount_refunded")) " refunded" } }
    }
}
