//! One dead letter.

use std::{slice, sync::Arc};

use axum::{
    Form,
    extract::{State, rejection::FormRejection},
    http::Uri,
    response::Redirect,
};
use hookfold_projections::{DeadLetter, LetterList, LetterState};
use maud::{Markup, html};

use super::{
    deciding::{self, Addresses, Submitted},
    destinations,
    letters::address_of,
    page::{Page, path, titled, with_query},
    values::time,
};
use crate::{
    admin::Admin,
    api::Action,
    problem::{Problem, Segments},
};

pub(super) async fn page(State(admin): State<Arc<Admin>>, Segments(id): Segments<String>, address: Uri) -> Page {
    let engine = admin.engine();
    let open = engine.database().letter_in(LetterList::Open, &id).await?;
    let dismissed = engine.database().letter_in(LetterList::Dismissed, &id).await?;
    let result = admin.results.at(&address).await;
    if open.is_none() && dismissed.is_none() && result.is_none() {
        return Err(Problem::no_such_letter());
    }
    let addresses = addresses_of(&id);
    let content = html! {
        h1 { span.hint { "dead letter" } " " span.id { (id) } }
        @if let Some(result) = result { (result) }
        @if let Some(letter) = open.as_ref().or(dismissed.as_ref()) {
            (facts(letter, &admin))
            @if letter.state != LetterState::Open { p { "The engine is " (<&str>::from(letter.state)) " it." } }
            @else if open.is_some() { (deciding::buttons(slice::from_ref(letter), "", &addresses)) }
            @else { p { "It is dismissed." } (deciding::reopen_button(slice::from_ref(letter), "Reopen", &addresses)) }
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
    form: Result<Form<Submitted>, FormRejection>,
) -> Result<Redirect, Problem> {
    let ticket = form.ok().and_then(|Form(submitted)| submitted.ticket);
    let addresses = addresses_of(&id);
    deciding::decide(admin, action, (vec![id], ticket), |_| true, addresses).await
}

fn addresses_of(id: &str) -> Addresses {
    let page = path(["dead-letters", id]);
    Addresses { page: page.clone(), of_action: Box::new(move |action| format!("{page}/{action}")) }
}

fn facts(letter: &DeadLetter, admin: &Admin) -> Markup {
    html! {
        dl {
            dt { "cause" } dd { a href=(address_of(&letter.into(), [])) { (letter.reason) } }
            @if letter.topic.entity_id.is_some() {
                dt { "about" } dd { (destinations::topic(&letter.topic, Some(&letter.source), &admin.kinds())) }
            }
            dt { "source" } dd { (letter.source) }
            dt { "since" } dd { (time(letter.created_at)) }
            @if let Some(id) = &letter.event_id {
                dt { "event" } dd { a.id href=(with_query("/search", [("q", id.as_str())])) { (id.as_str()) } }
            }
            @if let Some(name) = &letter.destination {
                dt { "destination" } dd { a href=(path(["destinations", name])) { (name) } }
            }
        }
    }
}
