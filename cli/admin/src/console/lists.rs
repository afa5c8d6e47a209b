//! A table, with its filters.

use std::{collections::BTreeMap, sync::Arc};

use axum::extract::State;
use hookfold_projections::{By, Columns, Window};
use itertools::Itertools;
use maud::html;

use super::{
    page::{PAGE, Page, titled, with_query, words},
    rows,
    search::as_meant,
    values::text,
};
use crate::{
    admin::Admin,
    api::kind_of,
    problem::{Params, Problem, Segments},
};

const OLDER: &str = "after";
const NEWER: &str = "newer-than";
const TYPED: [By; 7] = [
    By::Reference,
    By::CustomerId,
    By::PaymentId,
    By::SubscriptionId,
    By::PayoutId,
    By::AmongPaymentIds,
    By::BankReference,
];

pub(super) async fn table(
    State(admin): State<Arc<Admin>>,
    Segments(table): Segments<String>,
    Params(params): Params<BTreeMap<String, String>>,
) -> Page {
    let kind = kind_of(&admin, &table)?;
    let given = |name: &str| params.get(name).map(|value| as_meant(value)).filter(|value| !value.is_empty());
    let typed = TYPED.into_iter().chain(By::fields_of(kind)).filter(|by| by.applies_to(kind)).collect_vec();
    let filters =
        [By::Source, By::State, By::InDoubt].into_iter().filter(|by| by.applies_to(kind)).chain(typed.clone());
    let equal = filters.filter_map(|by| Some((by, given(by.name())?.to_owned()))).collect_vec();
    if let Some((by, _)) = equal.iter().find(|(by, value)| !by.fits(value)) {
        return Err(Problem::bad(by.name(), "give a whole number"));
    }
    let window = window_of(given(OLDER), given(NEWER)).ok_or_else(Problem::not_a_cursor)?;
    let engine = admin.engine();
    let mut found = engine.database().newest(kind, &equal, window.clone(), PAGE + 1).await?;
    let has_more = found.len() > PAGE.into();
    found.truncate(PAGE.into());
    let (has_newer, has_older) = match window {
        Window::Newest => (false, has_more),
        Window::OlderThan(..) => (true, has_more),
        Window::NewerThan(..) => {
            found.reverse();
            (has_more, true)
        }
    };

    let beyond = |way: &str, edge: &Columns| {
        let cursor = ["updated_at", "source", "id"].map(|column| text(edge, column)).join(" ");
        let kept =
            params.iter().map(|(name, value)| (&**name, &**value)).filter(|(name, _)| ![OLDER, NEWER].contains(name));
        with_query("", kept.chain([(way, &*cursor)]))
    };
    let newer = found.first().filter(|_| has_newer).map(|first| beyond(NEWER, first));
    let older = found.last().filter(|_| has_older).map(|last| beyond(OLDER, last));
    let name = words(kind.table());
    let choice = |name, options: Vec<&str>| {
        html! {
            label { (name) select name=(name) {
                option value="" { "any" }
                @for option in options { option selected[given(name) == Some(option)] { (option) } }
            } }
        }
    };
    let content = html! {
        h1.table { (name) }
        // Or Back would bring what was typed for the next list.
        form.filters autocomplete="off" {
            (choice("source", engine.known_sources().row_sources().collect()))
            @if kind.description().has_states() { (choice("state", kind.states())) }
            @for name in typed.iter().map(|by| by.name()) {
                label { (words(name)) input name=(name) value=[given(name)]; }
            }
            label.tick { input type="checkbox" name="in_doubt" value="true" checked[given("in_doubt") == Some("true")]; "in doubt" }
            button { "Filter" }
        }
        @if found.is_empty() { p { "None match." } }
        @else { (rows::table(&name, &found.into_iter().map(|row| (kind, row)).collect_vec())) }
        p.pages {
            @if let Some(newer) = newer { a href=(newer) rel="prev" { "Newer" } " " }
            @if let Some(older) = older { a href=(older) rel="next" { "Older" } }
        }
    };
    titled(&name, content)
}

/// `None` if a cursor is malformed.
fn window_of(older_than: Option<&str>, newer_than: Option<&str>) -> Option<Window> {
    let Some(cursor) = older_than.or(newer_than) else { return Some(Window::Newest) };
    let (at, source, id) = cursor.splitn(3, ' ').collect_tuple()?;
    let window = if older_than.is_some() { Window::OlderThan } else { Window::NewerThan };
    Some(window(at.parse().ok()?, source.into(), id.into()))
}
