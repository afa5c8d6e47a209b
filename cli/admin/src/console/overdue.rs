//! The rows whose next event should have come by now.

use std::sync::Arc;

use axum::extract::State;
use hookfold_projections::OverdueRow;
use itertools::Itertools;
use maud::html;
use serde::Deserialize;

use super::{
    page::{PAGE, Page, table, titled, with_code, with_query, words},
    values::{age, link},
};
use crate::{
    admin::Admin,
    problem::{Params, Problem},
};

#[derive(Deserialize)]
pub(super) struct Paging {
    after: Option<String>,
}

pub(super) async fn page(State(admin): State<Arc<Admin>>, Params(paging): Params<Paging>) -> Page {
    let key_in = |cursor: &str| {
        let (since, source, kind, id) = cursor.splitn(4, ' ').collect_tuple()?;
        Some((since.parse().ok()?, [source, kind, id].map(String::from)))
    };
    let after = paging.after.map(|cursor| key_in(&cursor).ok_or_else(Problem::not_a_cursor)).transpose()?;
    let mut found = admin.engine().database().overdue_rows(after, PAGE + 1).await?;
    let has_more = found.len() > PAGE.into();
    found.truncate(PAGE.into());
    let older = found.last().filter(|_| has_more).map(|OverdueRow { overdue_since, source, kind, id, .. }| {
        with_query("", [("after", &*format!("{} {source} {kind} {}", overdue_since.to_rfc3339(), id.as_str()))])
    });
    let kinds = admin.kinds();
    let rows = html! {
        @for (row, kind) in found.iter().filter_map(|row| Some((row, kinds.named(&row.kind)?))) {
            tr {
                td.lead { span.hint { (words(kind)) " " } (link(kind, &row.source, row.id.as_str())) }
                td data-label="source" { (row.source) }
                td data-label="overdue for" { (age(row.overdue_since)) }
                td data-label="reason" { (with_code(row.reason.meaning())) }
            }
        }
    };
    let content = html! {
        h1 { "Overdue rows" }
        @if found.is_empty() {
            p { "No row is overdue." }
        } @else {
            p.hint {
                "A webhook may be lost. With an API key, hookfold asks the provider. "
                "Otherwise have the event sent again, or resolve the row on its page."
            }
            (table("Overdue rows", &["id", "source", "overdue for", "reason"], rows))
        }
        @if let Some(older) = older { p { a href=(older) rel="next" { "More" } } }
    };
    titled("Overdue rows", content)
}
