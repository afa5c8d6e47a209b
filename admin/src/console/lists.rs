//! Search, and the tables with their filters.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    extract::State,
    response::{IntoResponse, Redirect, Response},
};
use hookfold_machines::{Id, Kind, kind::ColumnType};
use hookfold_projections::{By, Columns};
use itertools::Itertools;
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    events,
    page::{self, Page, page, path, with_query},
    values::{cell, link, state, text},
};
use crate::{
    Admin,
    api::kind_of,
    problem::{Params, Problem, Segments},
};

pub(super) const PAGE: u16 = 50;
const TYPED: [By; 4] = [By::Reference, By::CustomerId, By::PaymentId, By::SubscriptionId];

#[derive(Deserialize)]
pub(super) struct Search {
    #[serde(default)]
    q: String,
}

pub(super) async fn search(
    State(admin): State<Arc<Admin>>,
    Params(search): Params<Search>,
) -> Result<Response, Problem> {
    let (engine, wanted, mut found) = (admin.engine(), search.q.trim(), Vec::new());
    let database = engine.database();
    for entity in database.find(wanted).await? {
        found.extend(database.row(&entity).await?.map(|row| (entity.kind, row)));
    }
    found.extend(admin.pointing_at(&[By::CustomerId], wanted, None).await?);
    if let [(kind, row)] = found.as_slice() {
        return Ok(Redirect::to(&path([kind.table(), text(row, "source"), text(row, "id")])).into_response());
    }
    // An event that is ignored or dead is behind no row.
    let events = database.events(None, Id::new(wanted).ok().as_slice()).await?;
    let content = html! {
        h1 { "Search: " (wanted) }
        @if !found.is_empty() { (rows("Results", &found)) }
        @if !events.is_empty() { (events::table(&engine, &events, &Default::default()).await) }
        @if found.is_empty() && events.is_empty() {
            p { "Nothing is known by that id, reference or customer id. It must match exactly, and in letter case too." }
        }
    };
    Ok(page("Search", content).into_response())
}

pub(super) async fn table(
    State(admin): State<Arc<Admin>>,
    Segments(table): Segments<String>,
    Params(params): Params<BTreeMap<String, String>>,
) -> Page {
    let kind = kind_of(&table)?;
    let given = |name: &str| params.get(name).map(|value| value.trim()).filter(|value| !value.is_empty());
    let filters = [By::Source, By::State, By::InDoubt].into_iter().chain(TYPED).filter(|by| by.applies_to(kind));
    let equal = filters.filter_map(|by| Some((by, given(&by.to_string())?.to_owned()))).collect_vec();
    let key_in = |cursor: &str| {
        let (at, source, id) = cursor.splitn(3, ' ').collect_tuple()?;
        Some((at.parse().ok()?, source.into(), id.into()))
    };
    let after = given("after").map(|cursor| key_in(cursor).ok_or_else(Problem::not_a_cursor)).transpose()?;
    let engine = admin.engine();
    let found = engine.database().newest(kind, &equal, after, PAGE).await?;

    let older = found.last().filter(|_| found.len() == usize::from(PAGE)).map(|last| {
        let cursor = ["updated_at", "source", "id"].map(|column| text(last, column)).join(" ");
        let kept = params.iter().filter(|(name, _)| *name != "after").map(|(name, value)| (&**name, &**value));
        with_query("", kept.chain([("after", &*cursor)]))
    });
    let choice = |name, options: Vec<&str>| {
        html! {
            label { (name) select name=(name) {
                option value="" { "any" }
                @for option in options { option selected[given(name) == Some(option)] { (option) } }
            } }
        }
    };
    let content = html! {
        h1.table { (kind.table()) }
        form.filters {
            (choice("source", engine.known_sources().names().map(|name| name.as_str()).collect()))
            @if kind.description().has_states() { (choice("state", kind.states())) }
            @for name in TYPED.iter().filter(|by| by.applies_to(kind)).map(By::to_string) {
                label { (name.replace('_', " ")) input name=(name) value=[given(&name)]; }
            }
            label { "in doubt" input type="checkbox" name="in_doubt" value="true" checked[given("in_doubt").is_some()]; }
            button { "Filter" }
        }
        @if found.is_empty() { p { "None match." } } @else if kind.is_declared() {
            (own_rows(kind, &found))
        } @else {
            (rows(kind.table(), &found.into_iter().map(|row| (kind, row)).collect_vec()))
        }
        @if let Some(older) = older { p { a href=(older) rel="next" { "Older" } } }
    };
    page(kind.table(), content)
}

impl Admin {
    /// The newest rows of each table that have `id` in one of these columns.
    pub(super) async fn pointing_at(
        &self,
        columns: &[By],
        id: &str,
        source: Option<&str>,
    ) -> Result<Vec<(Kind, Columns)>, Problem> {
        let mut found = Vec::new();
        for (&kind, &by) in
            Kind::in_force().iter().cartesian_product(columns).filter(|(kind, by)| by.applies_to(**kind))
        {
            let equal = [(by, id.into())].into_iter().chain(source.map(|it| (By::Source, it.into()))).collect_vec();
            found.extend(
                self.engine().database().newest(kind, &equal, None, PAGE).await?.into_iter().map(|row| (kind, row)),
            );
        }
        Ok(found)
    }
}

pub(super) fn rows(name: &str, rows: &[(Kind, Columns)]) -> Markup {
    let rows = html! {
        @for (kind, row) in rows {
            tr {
                td { (link(*kind, text(row, "source"), text(row, "id"))) }
                td { (kind) }
                td { (state(row)) }
                @for column in listed_columns(*kind) {
                    td { @if let Some(column) = column { (cell(*kind, row, column)) } }
                }
            }
        }
    };
    page::table(name, &["id", "kind", "state", "amount", "reference", "customer", "source", "updated"], rows)
}

/// A few of a projection's fields stand for its rows, first those that people look them up by.
fn own_rows(kind: Kind, rows: &[Columns]) -> Markup {
    const MAX_FIELDS: usize = 5;
    let fields = kind.description().own_columns().iter().filter(|column| column.column_type != ColumnType::Json);
    let fields = fields.sorted_by_key(|column| !column.is_indexed);
    let columns = fields.map(|column| column.name).take(MAX_FIELDS).chain(["source", "updated_at"]).collect_vec();
    let rows = html! {
        @for row in rows {
            tr {
                td { (link(kind, text(row, "source"), text(row, "id"))) " " (state(row)) }
                @for column in &columns { td { (cell(kind, row, column)) } }
            }
        }
    };
    page::table(kind.table(), &[&["id"], columns.as_slice()].concat(), rows)
}

/// Those after the state. `None` where the kind has no such column.
fn listed_columns(kind: Kind) -> [Option<&'static str>; 5] {
    let amount = kind.description().headline().map(|column| column.name);
    let customer = kind.description().customer().map(|column| column.name);
    [amount, Some("reference"), customer, Some("source"), Some("updated_at")]
}
