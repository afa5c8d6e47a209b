//! One dead letter, and what came of deciding on it.

use std::sync::Arc;

use axum::{extract::State, response::Redirect};
use hookfold_projections::{DeadLetter, LetterList, LetterState};
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    letters::{address_of, buttons},
    page::{Page, path, titled, with_query},
    values::time,
};
use crate::{
    admin::Admin,
    api::Action,
    problem::{Params, Problem, Segments},
};

#[derive(Deserialize)]
pub(super) struct Outcome {
    done: Option<Action>,
}

pub(super) async fn page(
    State(admin): State<Arc<Admin>>,
    Segments(id): Segments<String>,
    Params(Outcome { done }): Params<Outcome>,
) -> Page {
    let engine = admin.engine();
    let open = engine.database().letter_in(LetterList::Open, &id).await?;
    let dismissed = engine.database().letter_in(LetterList::Dismissed, &id).await?;
    let target = |action: Action| path(["dead-letters", &id, &action.to_string()]);
    let is_waiting = open.as_ref().is_some_and(|letter| letter.state != LetterState::Open);
    let said = match (done, &open) {
        (Some(Action::Retry), Some(_)) if !is_waiting => "It has failed again.",
        (Some(Action::Retry), None) if id.starts_with("event-") && dismissed.is_none() => "It is folded now.",
        (Some(Action::Retry), _) => "If it fails again, it comes back.",
        (None, None) if dismissed.is_none() => return Err(Problem::no_such_letter()),
        _ => "",
    };
    let content = html! {
        h1 { span.hint { "dead letter" } " " span.id { (id) } }
        @if let Some(action) = done { p.notice role="status" { (action.past()) " " (id) ". " (said) } }
        @if let Some(letter) = open.as_ref().or(dismissed.as_ref()) {
            (facts(letter))
            @if is_waiting { p { "The engine is " (<&str>::from(letter.state)) " it." } }
            @else if open.is_some() { (buttons(letter.kind, "", target)) }
            @else { form.actions method="post" action=(target(Action::Reopen)) { "It is dismissed. " button { "Undo" } } }
            h2 { "Payload" }
            pre { (engine.operator().payload_of(letter).await?) }
        }
        p { a href="/dead-letters" { "All dead letters" } }
    };
    titled(&id, content)
}

pub(super) async fn act(
    State(admin): State<Arc<Admin>>,
    Segments((id, action)): Segments<(String, Action)>,
) -> Result<Redirect, Problem> {
    let page = path(["dead-letters", &id]);
    // After a second click, or one on a stale page, nothing is done and the page shows how things stand.
    let Some(letter) = admin.engine().database().letter_in(action.list(), &id).await? else {
        return Ok(Redirect::to(&page));
    };
    admin.act_on(&[letter], action).await?;
    Ok(Redirect::to(&with_query(&page, [("done", &*action.to_string())])))
}

fn facts(letter: &DeadLetter) -> Markup {
    html! {
        dl {
            dt { "cause" } dd { a href=(address_of(&letter.into(), [])) { (letter.reason) } }
            dt { "source" } dd { (letter.source) }
            dt { "since" } dd { (time(letter.created_at)) }
            @if let Some(id) = &letter.event_id {
                dt { "event" } dd { a.id href=(with_query("/search", [("q", id.as_str())])) { (id.as_str()) } }
            }
            @if let Some(destination) = &letter.destination { dt { "destination" } dd { (destination) } }
        }
    }
}
