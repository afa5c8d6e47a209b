//! Dead letters by their cause.

use std::sync::Arc;

use axum::{Form, extract::State, http::Uri, response::Redirect};
use hookfold_engine::Mentions;
use hookfold_machines::counted;
use hookfold_projections::{DeadLetter, LetterCause, LetterGroup, LetterList, LetterState};
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    deciding::{self, Addresses, MAX_DECIDED, Submitted},
    page::{PAGE, Page, path, table, titled, with_code, with_query},
    values::time,
};
use crate::{
    admin::Admin,
    api::{Action, letter_cursor, letter_key},
    problem::{Params, Problem, Segments},
};

const ADDRESS: &str = "/dead-letters/by-cause";
const DISMISSED: (&str, &str) = ("dismissed", "true");

#[derive(Deserialize)]
pub(super) struct Place {
    after: Option<String>,
    #[serde(default)]
    dismissed: bool,
}

pub(super) async fn causes(State(admin): State<Arc<Admin>>) -> Page {
    let engine = admin.engine();
    let open = engine.database().causes_in(LetterList::Open).await?;
    let dismissed = engine.database().causes_in(LetterList::Dismissed).await?;
    let content = html! {
        h1 { "Dead letters" }
        @if open.is_empty() { p { "There are none." } } @else { (groups("Causes", &open, None)) }
        @if !dismissed.is_empty() { h2 { "Dismissed" } (groups("Dismissed", &dismissed, Some(DISMISSED))) }
    };
    titled("Dead letters", content)
}

pub(super) async fn of_cause(
    State(admin): State<Arc<Admin>>,
    Params(cause): Params<LetterCause>,
    Params(place): Params<Place>,
    address: Uri,
) -> Page {
    let engine = admin.engine();
    let database = engine.database();
    let list = if place.dismissed { LetterList::Dismissed } else { LetterList::Open };
    let after = place.after.as_deref().map(letter_key).transpose()?;
    let mut shown = database.letters_in(list, Some(&cause), after, PAGE + 1).await?;
    let has_more = shown.len() > PAGE.into();
    shown.truncate(PAGE.into());
    let mut undecided = database.letters_in(list, Some(&cause), None, MAX_DECIDED).await?;
    undecided.retain(|letter| letter.state == LetterState::Open);
    let open = database.count_letters(LetterList::Open, &cause).await?;
    let dismissed = database.count_letters(LetterList::Dismissed, &cause).await?;

    let all = if place.dismissed { dismissed } else { open };
    let which = match undecided.len() {
        count if (count as u64) < all => format!(" the oldest {count}"),
        1 => " it".into(),
        count => format!(" all {count}"),
    };
    let addresses = addresses_of(&cause);
    let content = html! {
        h1 { span.hint { @if place.dismissed { "dismissed letters of " } @else { "dead letters of " } } (about(&cause)) }
        p { (cause.reason) }
        @if let Some(result) = admin.results.at(&address).await { (result) }
        p.pages {
            a href=(address_of(&cause, [])) { (counted(open, "open letter")) }
            @if dismissed > 0 { a href=(address_of(&cause, [DISMISSED])) { (dismissed) " dismissed" } }
        }
        @if undecided.is_empty() {}
        @else if place.dismissed { (deciding::reopen_button(&undecided, &format!("Reopen{which}"), &addresses)) }
        @else { (deciding::buttons(&undecided, &which, &addresses)) }
        @if !shown.is_empty() { (list_of(&shown)) }
        @if let Some(last) = shown.last().filter(|_| has_more) {
            @let cursor = letter_cursor(last);
            @let next = [("after", &*cursor)].into_iter().chain(place.dismissed.then_some(DISMISSED));
            p { a href=(address_of(&cause, next)) rel="next" { "Newer" } }
        }
    };
    titled("Dead letters", content)
}

fn list_of(letters: &[DeadLetter]) -> Markup {
    let rows = html! {
        @for letter in letters {
            tr {
                td.lead {
                    a.id href=(path(["dead-letters", &letter.id])) { (letter.id) }
                    @if letter.state != LetterState::Open { " " span.badge { (<&str>::from(letter.state)) } }
                }
                td.id { (letter.topic.describe().unwrap_or_default()) }
                td { (time(letter.created_at)) }
                td.id { @if let Some(id) = &letter.event_id { (id.as_str()) } }
            }
        }
    };
    table("Dead letters", &["letter", "about", "since", "event"], rows)
}

pub(super) async fn act(
    State(admin): State<Arc<Admin>>,
    Segments(action): Segments<Action>,
    Params(cause): Params<LetterCause>,
    Form(Submitted { ticket, letters }): Form<Submitted>,
) -> Result<Redirect, Problem> {
    let ids = letters.and_then(|letters| serde_json::from_str(&letters).ok());
    let ids = ids.ok_or_else(|| Problem::bad("letters", "the form names none; reload the page"))?;
    let addresses = addresses_of(&cause);
    deciding::decide(admin, action, (ids, ticket), move |letter| LetterCause::from(letter) == cause, addresses).await
}

fn addresses_of(cause: &LetterCause) -> Addresses {
    let query = with_query("", pairs_of(cause));
    Addresses { page: address_of(cause, []), of_action: Box::new(move |action| format!("{ADDRESS}/{action}{query}")) }
}

pub(super) fn address_of<'a>(cause: &'a LetterCause, more: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    with_query(ADDRESS, pairs_of(cause).chain(more))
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

fn groups(name: &str, groups: &[LetterGroup], list: Option<(&str, &str)>) -> Markup {
    let rows = html! {
        @for group in groups {
            @let cause = LetterCause::from(group);
            tr {
                td.lead.wide { a href=(address_of(&cause, list)) { (cause.reason) } }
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
