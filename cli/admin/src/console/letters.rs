//! Dead letters by their cause, and deciding on all of one.
//!
//! Invariant: a button is only on the page of what it acts on, and that page stays. So a second click hits no neighbour.

use std::sync::Arc;

use axum::{extract::State, response::Redirect};
use hookfold_engine::Mentions;
use hookfold_projections::{LetterCause, LetterGroup, LetterKind, LetterList, LetterState};
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    page::{PAGE, Page, path, table, titled, with_code, with_query},
    values::time,
};
use crate::{
    admin::Admin,
    api::{Action, letter_cursor, letter_key},
    problem::{Params, Problem, Segments},
};

const ADDRESS: &str = "/dead-letters/by-cause";
/// For one click.
const MAX_DECIDED: u16 = 5000;

#[derive(Deserialize)]
pub(super) struct Place {
    after: Option<String>,
    /// What has just been done, and to how many.
    done: Option<Action>,
    #[serde(default)]
    count: usize,
}

pub(super) async fn causes(State(admin): State<Arc<Admin>>) -> Page {
    let engine = admin.engine();
    let open = engine.database().causes_in(LetterList::Open).await?;
    let dismissed = engine.database().causes_in(LetterList::Dismissed).await?;
    let content = html! {
        h1 { "Dead letters" }
        @if open.is_empty() { p { "There are none." } } @else { (groups("Causes", &open)) }
        @if !dismissed.is_empty() { h2 { "Dismissed" } (groups("Dismissed", &dismissed)) }
    };
    titled("Dead letters", content)
}

pub(super) async fn of_cause(
    State(admin): State<Arc<Admin>>,
    Params(cause): Params<LetterCause>,
    Params(place): Params<Place>,
) -> Page {
    let engine = admin.engine();
    let after = place.after.as_deref().map(letter_key).transpose()?;
    let mut letters = engine.database().letters_in(LetterList::Open, Some(&cause), after, PAGE + 1).await?;
    let has_more = letters.len() > PAGE.into();
    letters.truncate(PAGE.into());
    let is_any_open = has_more || letters.iter().any(|letter| letter.state == LetterState::Open);
    let has_dismissed = !engine.database().letters_in(LetterList::Dismissed, Some(&cause), None, 1).await?.is_empty();

    let target = |action: Action| with_query(&format!("{ADDRESS}/{action}"), pairs_of(&cause));
    let rows = html! {
        @for letter in &letters {
            tr {
                td.lead { a.id href=(path(["dead-letters", &letter.id])) { (letter.id) } }
                td { (time(letter.created_at)) }
                td.id { @if let Some(id) = &letter.event_id { (id.as_str()) } }
            }
        }
    };
    let content = html! {
        h1 { span.hint { "dead letters of " } (about(&cause)) }
        p { (cause.reason) }
        @if let Some(action) = place.done {
            p.notice role="status" {
                (action.past()) " " (place.count) " of this cause. "
                @match (action, is_any_open) {
                    (Action::Reopen, _) => {}
                    (Action::Retry, _) if cause.kind != LetterKind::Event => "Any that fail again come back here.",
                    (_, false) => "None of it is left.",
                    (_, true) => "Those below are still dead.",
                }
            }
        }
        @if is_any_open {
            (buttons(cause.kind, " all", target))
            (table("Dead letters", &["letter", "since", "event"], rows))
        }
        @if let Some(last) = letters.last().filter(|_| has_more) {
            p { a href=(address_of(&cause, [("after", &*letter_cursor(last))])) rel="next" { "Newer" } }
        }
        @if has_dismissed { form.end method="post" action=(target(Action::Reopen)) { button { "Reopen the dismissed ones" } } }
    };
    titled("Dead letters", content)
}

pub(super) async fn act(
    State(admin): State<Arc<Admin>>,
    Segments(action): Segments<Action>,
    Params(cause): Params<LetterCause>,
) -> Result<Redirect, Problem> {
    let letters = admin.engine().database().letters_in(action.list(), Some(&cause), None, MAX_DECIDED).await?;
    admin.act_on(&letters, action).await?;
    Ok(Redirect::to(&address_of(&cause, [("done", &*action.to_string()), ("count", &*letters.len().to_string())])))
}

pub(super) fn address_of<'a>(cause: &'a LetterCause, more: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    with_query(ADDRESS, pairs_of(cause).chain(more))
}

/// A dismissal that cannot be undone takes a second click.
pub(super) fn buttons(kind: LetterKind, which: &str, target: impl Fn(Action) -> String) -> Markup {
    let dismiss = html! { button formaction=(target(Action::Dismiss)) { "Dismiss" (which) } };
    html! {
        form.actions method="post" {
            button formaction=(target(Action::Retry)) { "Retry" (which) }
            @if kind == LetterKind::Event { (dismiss) } @else {
                details {
                    summary { "Dismiss" (which) "…" }
                    p {
                        "This cannot be undone. "
                        @if kind == LetterKind::Push { (with_code("`hookfold resend` pushes changes again.")) }
                    }
                    (dismiss)
                }
            }
        }
    }
}

/// A dead event is behind no row, so a row that it names may be out of date.
pub(super) fn mentions(Mentions { letters, is_complete, .. }: &Mentions) -> Markup {
    html! {
        @for letter in letters.iter().take(PAGE.into()) {
            p.notice {
                "An event that names it could not be read, and is in no row: "
                a.id href=(path(["dead-letters", &letter.id])) { (letter.id) } ", " (letter.reason)
            }
        }
        @if !is_complete || letters.len() > PAGE.into() {
            p.hint { "There may be more that name it among the " a href="/dead-letters" { "dead letters" } "." }
        }
    }
}

fn groups(name: &str, groups: &[LetterGroup]) -> Markup {
    let rows = html! {
        @for group in groups {
            @let cause = LetterCause::from(group);
            tr {
                td.lead.wide { a href=(address_of(&cause, [])) { (cause.reason) } }
                td data-label="letters" { (group.count) }
                td { (about(&cause)) }
                td data-label="newest" { (time(group.newest)) }
            }
        }
    };
    html! {
        (table(name, &["cause", "letters", "of", "newest"], rows))
        @if groups.len() >= 100 { p.hint { (with_code("Older causes are left out. `hookfold dead-letters list` has all.")) } }
    }
}

fn about(LetterCause { kind, source, destination, .. }: &LetterCause) -> Markup {
    html! { (kind.name()) " from " (source) @if let Some(destination) = destination { " to " (destination) } }
}

fn pairs_of(cause: &LetterCause) -> impl Iterator<Item = (&str, &str)> {
    let always = [("kind", cause.kind.name()), ("source", &cause.source), ("reason", &cause.reason)];
    always.into_iter().chain(cause.destination.as_deref().map(|name| ("destination", name)))
}
