//! What needs attention, and each source's traffic.

use std::{cmp::Reverse, collections::HashSet, sync::Arc};

use axum::extract::State;
use hookfold_engine::{Concern, Intake, Overview, SourceOverview};
use itertools::Itertools;
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    chart::{self, Scale},
    letters,
    page::{Page, path, table, titled, with_code},
    values::{age, time},
};
use crate::{admin::Admin, problem::Params};

const MAX_SOURCES: usize = 50;
const MAX_CONCERNS: usize = 100;

#[derive(Deserialize)]
pub(super) struct Narrowing {
    /// A part of a source's name.
    #[serde(default)]
    source: String,
}

pub(super) async fn page(State(admin): State<Arc<Admin>>, Params(narrowing): Params<Narrowing>) -> Page {
    let checkup = admin.engine().operator().checkup().await;
    let concerns = checkup.concerns();
    let content = html! {
        h1 { "Overview" }
        @if concerns.is_empty() {
            p.notice.fine { "Nothing needs attention. Ingest accepts webhooks, and an engine folds them." }
        } @else {
            h2 { "Needs attention" }
            @for concern in concerns.iter().take(MAX_CONCERNS) { (notice(concern)) }
            @if concerns.len() > MAX_CONCERNS { p.hint { (with_code("There are more. `hookfold status` lists all.")) } }
        }
        @if let Some(overview) = &checkup.overview {
            (first_steps(overview, &checkup.intake))
            (sources(overview, &checkup.intake, &concerns, narrowing.source.trim()))
        }
    };
    titled("Overview", content)
}

fn notice(concern: &Concern) -> Markup {
    let target = match concern {
        Concern::DeadLetters(group) => Some(letters::address_of(&(*group).into(), [])),
        Concern::InDoubt(kind, _) => Some(format!("/{}?in_doubt=true", kind.table())),
        Concern::Overdue(..) => Some("/overdue-rows".into()),
        Concern::WorkerFailing { worker, .. } => {
            worker.strip_prefix("push to ").map(|name| path(["destinations", name]))
        }
        _ => None,
    };
    let is_grave = matches!(
        concern,
        Concern::NoIngest
            | Concern::NoEngine
            | Concern::LogCannotStore(_)
            | Concern::Stalled(_)
            | Concern::Unchecked(_)
    );
    let words = concern.to_string();
    html! { p.notice.grave[is_grave] { @if let Some(target) = target { a href=(target) { (words) } } @else { (with_code(&words)) } } }
}

fn first_steps(overview: &Overview, intake: &Intake) -> Markup {
    let is_fresh = overview.sources.iter().all(|source| source.last_event_at.is_none());
    let Some(first) = overview.sources.first().filter(|_| is_fresh) else { return html! {} };
    html! {
        h2 { "No webhook has arrived yet" }
        p {
            "Give each provider its source's address, which the list below shows"
            @if intake.address_of(&first.source).is_none() { " once an ingest node runs" }
            ", with your proxy's host in front. To try it now, send a made-up order:"
        }
        pre { "hookfold scenario paid --provider PROVIDER | hookfold send --source " (first.source) " -" }
    }
}

fn sources(Overview { sources, since, .. }: &Overview, intake: &Intake, concerns: &[Concern], part: &str) -> Markup {
    let matching = sources.iter().filter(|it| it.source.as_str().contains(part)).collect_vec();
    let worrying: HashSet<_> = concerns.iter().filter_map(Concern::source).collect();
    let rank = |it: &SourceOverview| Reverse((worrying.contains(it.source.as_str()), it.failed > 0, it.events));
    let shown = matching.iter().sorted_by_key(|it| rank(it)).take(MAX_SOURCES).collect_vec();
    let scale = Scale::reaching(shown.iter().flat_map(|it| &it.slices).map(|(events, _)| *events).max().unwrap_or(0));
    let rows = html! {
        @for it in &shown {
            tr {
                th.lead scope="row" { (it.source) div.id.hint { (intake.address_of(&it.source).unwrap_or_default()) } }
                td.plot { @if it.events > 0 { (chart::draw(&it.slices, *since, scale)) } }
                (figures(it, intake.refused(&it.source)))
            }
        }
    };
    html! {
        h2 { "Sources" }
        p.hint { "Events by the hour since " (time(*since)) ", on one logarithmic scale. Red ones were rejected, or are dead." }
        @if sources.len() > MAX_SOURCES {
            form.filters autocomplete="off" { label { "name" input name="source" value=(part); } button { "Filter" } }
            p.hint { (shown.len()) " of " (matching.len()) " are shown: those that need attention, and then the busiest." }
        }
        (table("Sources", &["source", "traffic", "events", "late", "failed", "refused", "lag", "last event"], rows))
    }
}

fn figures(source: &SourceOverview, refused: u64) -> Markup {
    let alarming = |count: u64| html! { @if count > 0 { span.badge.bad { (count) } } @else { "0" } };
    let last = source.last_event_at.map(|at| format!("{} ago", age(at)));
    html! {
        td data-label="events" { (source.events) }
        td data-label="late" { (source.late) }
        td data-label="failed" { (alarming(source.failed)) }
        td data-label="refused" { (alarming(refused)) }
        td data-label="lag" { (format!("{:.0} s", source.lag_seconds)) }
        td data-label="last event" { (last.as_deref().unwrap_or("none")) }
    }
}
