//! One box that finds anything.

use std::sync::Arc;

use axum::{
    extract::State,
    response::{IntoResponse, Redirect, Response},
};
use hookfold_machines::Id;
use hookfold_projections::{By, EventRow, LetterId, LetterList, Outcome};
use itertools::Itertools;
use maud::html;
use serde::Deserialize;

use super::{
    events, letters,
    page::{Content, path},
    rows,
    values::text,
};
use crate::{
    admin::Admin,
    problem::{Params, Problem},
};

/// They come along when an id is copied from a chat or an email, and nobody sees them.
const INVISIBLE: [char; 8] =
    ['\u{ad}', '\u{200b}', '\u{200c}', '\u{200d}', '\u{200e}', '\u{200f}', '\u{2060}', '\u{feff}'];

#[derive(Deserialize)]
pub(super) struct Search {
    #[serde(default)]
    q: String,
}

pub(super) fn as_meant(pasted: &str) -> &str {
    pasted.trim_matches(|it: char| it.is_whitespace() || INVISIBLE.contains(&it))
}

pub(super) async fn page(State(admin): State<Arc<Admin>>, Params(search): Params<Search>) -> Result<Response, Problem> {
    let (engine, wanted) = (admin.engine(), as_meant(&search.q));
    let database = engine.database();
    for list in [LetterList::Open, LetterList::Dismissed] {
        if database.letter_in(list, wanted).await?.is_some() {
            return Ok(Redirect::to(&path(["dead-letters", wanted])).into_response());
        }
    }
    let searched =
        |kind| [By::Reference, By::CustomerId, By::BankReference].into_iter().chain(By::fields_of(kind)).collect();
    let lists = admin.pointing_at(searched, wanted, None).await?;
    let mut named = Vec::new();
    for entity in database.find(wanted).await? {
        let row = database.row(&entity).await?.filter(|row| text(row, "reference") != wanted);
        named.extend(row.map(|row| (entity.kind, row)));
    }
    let dead = engine.operator().dead_events_naming(wanted, None).await?;
    let all = named.iter().chain(lists.iter().flat_map(|found| &found.rows));
    if let (Ok((kind, row)), []) = (all.exactly_one(), dead.letters.as_slice()) {
        return Ok(Redirect::to(&path([kind.table(), text(row, "source"), text(row, "id")])).into_response());
    }

    // An event that is ignored or dead is behind no row.
    let events = database.events(None, Id::new(wanted).ok().as_slice()).await?;
    let letter_of = |event: &EventRow| {
        let letter = LetterId::Event(event.sequence).to_string();
        html! { @if event.outcome == Outcome::Dead { a href=(path(["dead-letters", &letter])) { "Its dead letter" } } }
    };
    let main = html! {
        h1 { span.hint { "search " } span.id { (wanted) } }
        (letters::mentions(&dead))
        @if !named.is_empty() { (rows::table("Results", &named)) }
        @for found in &lists { (found.section()) }
        @if !events.is_empty() {
            h2 { "Events" }
            (events::table(&engine, None, &events, &Default::default(), letter_of).await)
        }
        @if named.is_empty() && lists.is_empty() && events.is_empty() && dead.letters.is_empty() {
            p { "Nothing is known by that id, reference, customer id or indexed field. It must match exactly, and in letter case too." }
        }
    };
    Ok(Content { title: "Search".into(), sought: Some(wanted.into()), main }.into_response())
}
