//! Retrying, dismissing and reopening dead letters, and saying what came of it.
//!
//! Invariant: a form names its letters, so a click takes none that its page did not count.

use std::sync::Arc;

use axum::response::Redirect;
use hookfold_machines::counted;
use hookfold_projections::{DeadLetter, LetterKind, LetterList, LetterState};
use itertools::Itertools;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::json;

use super::page::{self, ticket, with_code};
use crate::{admin::Admin, api::Action, problem::Problem};

/// For one click.
pub(super) const MAX_DECIDED: u16 = 1000;

#[derive(Deserialize)]
pub(super) struct Submitted {
    pub ticket: Option<String>,
    /// Their ids, as a JSON list.
    pub letters: Option<String>,
}

/// Where an action is posted, and the page that shows its result.
pub(super) struct Addresses {
    pub page: String,
    pub of_action: Box<dyn Fn(Action) -> String + Send + Sync>,
}

/// `which` follows each verb, such as " these 12".
pub(super) fn buttons(letters: &[DeadLetter], which: &str, addresses: &Addresses) -> Markup {
    let target = &addresses.of_action;
    let kind = letters.first().map(|letter| letter.kind);
    let dismiss = html! { button formaction=(target(Action::Dismiss)) { "Dismiss" (which) } };
    html! {
        form.actions method="post" {
            (naming(letters))
            button formaction=(target(Action::Retry)) { "Retry" (which) }
            // A dismissal that cannot be undone takes a second click.
            @if kind == Some(LetterKind::Event) { (dismiss) } @else {
                details {
                    summary { "Dismiss" (which) "…" }
                    p {
                        "This cannot be undone. "
                        @if kind == Some(LetterKind::Push) { (with_code("`hookfold resend` pushes changes again.")) }
                    }
                    (dismiss)
                }
            }
        }
    }
}

pub(super) fn reopen_button(letters: &[DeadLetter], label: &str, addresses: &Addresses) -> Markup {
    html! { form.actions method="post" action=((addresses.of_action)(Action::Reopen)) { (naming(letters)) button { (label) } } }
}

fn naming(letters: &[DeadLetter]) -> Markup {
    let ids = json!(letters.iter().map(|letter| &letter.id).collect_vec());
    html! { (ticket()) input type="hidden" name="letters" value=(ids); }
}

/// Acts on those of the named letters that still wait for a person, and that `is_meant` admits.
pub(super) async fn decide(
    admin: Arc<Admin>,
    action: Action,
    (ids, ticket): (Vec<String>, Option<String>),
    is_meant: impl Fn(&DeadLetter) -> bool + Send + 'static,
    addresses: Addresses,
) -> Result<Redirect, Problem> {
    if ids.len() > MAX_DECIDED.into() {
        return Err(Problem::bad("letters", format!("name at most {MAX_DECIDED}")));
    }
    let (page, results) = (addresses.page.clone(), admin.results.clone());
    let work = async move {
        let mut letters = admin.engine().database().letters_named(action.list(), &ids).await?;
        letters.retain(move |letter| letter.state == LetterState::Open && is_meant(letter));
        if letters.is_empty() {
            return Ok(page::result(html! { "Nothing was done, since that had been decided already." }));
        }
        admin.act_on(&letters, action).await?;
        let outcome = outcome_of(action, &letters, &admin, &addresses).await?;
        let passed_over = ids.len() - letters.len();
        Ok(page::result(html! {
            (action.past()) " " (counted(letters.len(), "letter")) ". "
            @if passed_over > 0 { "Left " (passed_over) " that had been decided already. " }
            (outcome)
        }))
    };
    results.once(&page, (&action.to_string(), ticket.as_deref()), work).await
}

async fn outcome_of(
    action: Action,
    letters: &[DeadLetter],
    admin: &Admin,
    addresses: &Addresses,
) -> Result<Markup, Problem> {
    let kind = letters.first().map(|letter| letter.kind);
    Ok(match (action, kind) {
        (Action::Retry, Some(LetterKind::Event | LetterKind::Command)) => {
            let ids = letters.iter().map(|letter| letter.id.clone()).collect_vec();
            let dead = admin.engine().database().letters_named(LetterList::Open, &ids).await?;
            let of_other_cause = dead.iter().filter(|now| letters.iter().all(|was| was.reason != now.reason)).count();
            html! {
                strong { (letters.len() - dead.len()) " folded, " (dead.len()) " still dead." }
                @if of_other_cause > 0 { " Of those, " (of_other_cause) " failed for " a href="/dead-letters" { "another cause" } "." }
            }
        }
        (Action::Retry, _) => html! { "The engine has yet to try. Any that fail again come back." },
        (Action::Dismiss, Some(LetterKind::Event)) => reopen_button(letters, "Undo", addresses),
        (Action::Dismiss | Action::Reopen, _) => html! {},
    })
}
