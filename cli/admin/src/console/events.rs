//! Events, and their payloads from the log.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::extract::State;
use futures_util::{StreamExt, stream};
use hookfold_engine::{Engine, Explanation, Timeline};
use hookfold_machines::Kind;
use hookfold_projections::{EventRow, Outcome};
use hookfold_providers::Ignored;
use itertools::Itertools;
use maud::{Markup, html};
use tokio::time::sleep;

use super::{
    page::{self, Page, titled},
    values::{badge, time},
};
use crate::{
    admin::Admin,
    problem::{Problem, Segments},
};

pub(super) const MAX_EVENTS: usize = 500;
/// Older and larger payloads are a link away.
const MAX_PAYLOADS: usize = 25;
const MAX_PAYLOAD_BYTES: usize = 32 << 10;

/// `effect` says what an event did.
pub(super) async fn table(
    engine: &Engine,
    kind: Option<Kind>,
    events: &[EventRow],
    explanation: &Explanation,
    effect: impl Fn(&EventRow) -> Markup,
) -> Markup {
    let (payloads, left_out) = (payloads(engine, events).await, events.len().saturating_sub(MAX_EVENTS));
    // Another kind may have a rejection of the same name.
    let rejections =
        Vec::from_iter(kind.into_iter().flat_map(Kind::rejections).chain(engine.database().kinds().rejections()));
    let explained = |reason: &String| {
        let rejected = rejections.iter().find(|it| it.name() == reason).map(|it| it.meaning());
        rejected.or_else(|| reason.parse().ok().map(Ignored::meaning)).map_or(reason.clone(), Into::into)
    };
    let rows = html! {
        @for (index, (event, arrived)) in Timeline::arrivals(events).enumerate().skip(left_out) {
            tr {
                td.hint { (index + 1) }
                td {
                    @if let Some(at) = event.occurred_at { (time(at)) }
                    @if event.outcome == Outcome::Late { .aside { "Came late; applied in its true place" } }
                }
                td data-label="arrived" { (ordinal(arrived)) .aside { (time(event.received_at)) } }
                td.lead.wide {
                    details {
                        summary {
                            (event.kind.as_deref().unwrap_or("no type")) div.id.hint { (event.event_id.as_str()) }
                        }
                        @if let Some(payload) = payloads.get(&event.sequence) { pre { (payload) } }
                        a href={ "/records/" (event.sequence) } { "Record " (event.sequence) " of the log" }
                    }
                }
                td.lead.wide {
                    @match event.outcome {
                        Outcome::Applied | Outcome::Late => (effect(event)),
                        other => div { (badge(other.name())) " " (effect(event)) },
                    }
                    @if let Some(reason) = &event.reason { div { (explained(reason)) } }
                    @if let Some(note) = explanation.note_of(event) { div { "A person's note: " (note) } }
                    @if explanation.is_behind_doubt(event) { div { span.badge.warn { "behind the doubt" } } }
                }
            }
        }
    };
    html! {
        @if left_out > 0 {
            p.hint { (left_out) " earlier events are left out. " code { "hookfold show" } " lists all." }
        }
        (page::table("Events", &["order", "occurred", "arrived", "event and payload", "what it did"], rows))
    }
}

fn ordinal(number: usize) -> String {
    let suffix = match (number % 100, number % 10) {
        (11..=13, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    };
    format!("{number}{suffix}")
}

/// As many as the log gives at once. The page is of use without them.
async fn payloads(engine: &Engine, events: &[EventRow]) -> HashMap<u64, String> {
    let read = async |sequence| {
        let body = engine.log().get(sequence).await.ok()??.record.body;
        (body.len() <= MAX_PAYLOAD_BYTES).then(|| (sequence, String::from_utf8_lossy(&body).into()))
    };
    let reads = events.iter().rev().take(MAX_PAYLOADS).map(|event| read(event.sequence)).collect_vec();
    let in_time = stream::iter(reads).buffer_unordered(8).take_until(sleep(Duration::from_secs(1)));
    in_time.collect::<Vec<_>>().await.into_iter().flatten().collect()
}

pub(super) async fn record(State(admin): State<Arc<Admin>>, Segments(sequence): Segments<u64>) -> Page {
    let stored = admin.engine().log().get(sequence).await.map_err(Problem::unavailable)?;
    let record = stored.ok_or_else(|| Problem::not_found("The log has no such record."))?.record;
    let content = html! {
        h1 { span.hint { "record " (sequence) } " " span.id { (record.id) } }
        dl {
            dt { "source" } dd { (record.source) }
            dt { "origin" } dd { (record.origin) }
            dt { "received" } dd { (time(record.received_at)) }
            @if let Some(reduced) = record.reduced { dt { "reduced by" } dd { (reduced) } }
            @if let Some(traceparent) = &record.traceparent { dt { "traceparent" } dd.id { (traceparent) } }
        }
        pre { (String::from_utf8_lossy(&record.body)) }
    };
    titled(&record.id, content)
}
