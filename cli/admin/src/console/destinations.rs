//! What each destination is owed, and what it has answered.

use std::sync::Arc;

use axum::extract::State;
use hookfold_engine::{DestinationStatus, Filters, RecentAttempt};
use hookfold_machines::{Kind, Kinds};
use hookfold_projections::{Attempt, Topic};
use itertools::Itertools;
use maud::{Markup, html};

use super::{
    page::{Page, path, table, titled, with_code, with_query},
    values::{age, time},
};
use crate::{admin::Admin, problem::Segments};

pub(super) async fn list(State(admin): State<Arc<Admin>>) -> Page {
    let all = admin.engine().operator().destinations().await?;
    let content = html! {
        h1 { "Destinations" }
        @if all.is_empty() { p { (with_code("There are none. `[destinations.NAME]` in the configuration adds one.")) } }
        @else { (statuses(&all)) }
    };
    titled("Destinations", content)
}

pub(super) async fn one(State(admin): State<Arc<Admin>>, Segments(name): Segments<String>) -> Page {
    let (status, attempts) = admin.engine().operator().destination(&name).await?;
    let kinds = admin.kinds();
    let rows = html! {
        @for RecentAttempt { attempt, source, topic: about } in &attempts {
            tr {
                td.lead { (topic(about, source.as_deref(), &kinds)) " " span.id.hint { (attempt.cursor) } }
                td.lead.wide { (outcome(attempt)) }
            }
        }
    };
    let content = html! {
        h1 { span.hint { "destination " } (name) }
        (statuses(&[status]))
        h2 { "Latest attempts" }
        @if attempts.is_empty() { p { "None is on record." } }
        @else { (table("Latest attempts", &["change", "attempt"], rows)) }
    };
    titled(&name, content)
}

fn statuses(all: &[DestinationStatus]) -> Markup {
    let rows = html! {
        @for it in all {
            tr {
                th.lead scope="row" { a href=(path(["destinations", &it.name])) { (it.name) } div.hint { (takes(&it.filters)) } }
                td data-label="backlog" { (it.owed) }
                td data-label="oldest owed" { @if let Some(at) = it.owed.oldest_owed_at { (age(at)) } }
                td data-label="dead" { @if it.dead_letters > 0 { a.badge.bad href="/dead-letters" { (it.dead_letters) } } @else { "0" } }
                td data-label="last success" { @if let Some(at) = it.last_success_at { (time(at)) } @else { "none on record" } }
            }
        }
    };
    html! {
        @for it in all { @if let Some(trouble) = &it.trouble { p.notice { (it.name) ": " (trouble) "." } } }
        (table("Destinations", &["destination", "backlog", "oldest owed", "dead", "last success"], rows))
    }
}

fn takes(Filters { sources, kinds, reached, events, .. }: &Filters) -> String {
    let lists = [("events", events), ("kinds", kinds), ("reached", reached), ("sources", sources)];
    let set =
        lists.iter().filter(|(_, list)| !list.is_empty()).map(|(name, list)| format!("{name}: {}", list.join(", ")));
    Some(set.collect_vec()).filter(|set| !set.is_empty()).map_or("every change".into(), |set| set.join("; "))
}

/// A link to the row that a push is about.
pub(super) fn topic(topic: &Topic, source: Option<&str>, kinds: &Kinds) -> Markup {
    let Some((words, id)) = topic.describe().zip(topic.entity_id.as_ref()) else { return html! {} };
    // A forwarded event may be about a charge, which has no row of its own.
    let kind = topic.entity_kind.as_deref().and_then(|name| kinds.named(name)).filter(|kind| *kind != Kind::PAYMENT);
    let target = match kind.zip(source) {
        Some((kind, source)) => path([kind.table(), source, id.as_str()]),
        None => with_query("/search", [("q", id.as_str())]),
    };
    html! { a href=(target) { (words) } }
}

pub(super) fn outcome(attempt: &Attempt) -> Markup {
    html! {
        span.good[attempt.is_taken()].bad[!attempt.is_taken()] { (attempt.result()) }
        span.hint { " in " (attempt.milliseconds) " ms, at " (time(attempt.started_at)) }
        @if let Some(answer) = &attempt.answer { pre.answer { (answer) } }
    }
}
