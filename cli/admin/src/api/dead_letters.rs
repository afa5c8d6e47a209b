//! What needs a person.

use std::{sync::Arc, time::Duration};

use axum::{Json, extract::State, http::StatusCode};
use hookfold_projections::{DeadLetter, LetterList};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;
use utoipa::{IntoParams, ToSchema};

use super::page::{Page, page_size};
use crate::{
    admin::Admin,
    problem::{Params, Problem, Segments},
};

/// The columns of the `dead_letters` table.
#[derive(Serialize, ToSchema)]
#[schema(value_type = Object)]
pub(super) struct Letter(DeadLetter);

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct LetterParams {
    /// The `next` of the previous page.
    after: Option<String>,
    /// From 1 to 1000. The default is 100.
    limit: Option<u32>,
}

/// A page of dead letters, oldest first
#[utoipa::path(get, path = "/v1/dead-letters", operation_id = "list_dead_letters", params(LetterParams), responses(
    (status = 200, description = "The letters", body = inline(Page<Letter>)),
))]
pub(super) async fn list(
    State(admin): State<Arc<Admin>>,
    Params(params): Params<LetterParams>,
) -> Result<Json<Page<Letter>>, Problem> {
    let limit = page_size(params.limit)?;
    let after = params.after.as_deref().map(letter_key).transpose()?;
    let letters = admin.engine().database().dead_letters(after, limit + 1).await?.into_iter().map(Letter).collect();
    Ok(Json(Page::of(letters, limit, |Letter(last)| letter_cursor(last))))
}

pub(crate) fn letter_cursor(letter: &DeadLetter) -> String {
    format!("{}.{}", letter.sequence, letter.id)
}

pub(crate) fn letter_key(cursor: &str) -> Result<(u64, String), Problem> {
    let key = cursor.split_once('.').and_then(|(sequence, id)| Some((sequence.parse().ok()?, id.into())));
    key.ok_or_else(Problem::not_a_cursor)
}

/// Try a dead letter again
#[utoipa::path(post, path = "/v1/dead-letters/{id}/retry", params(("id" = String, Path)), responses(
    (status = 202, description = "It is being tried. If it fails again, it is listed again"),
))]
pub(super) async fn retry(
    State(admin): State<Arc<Admin>>,
    Segments(id): Segments<String>,
) -> Result<StatusCode, Problem> {
    admin.decide(&id, Action::Retry).await.map(|()| StatusCode::ACCEPTED)
}

/// Give up on a dead letter
#[utoipa::path(post, path = "/v1/dead-letters/{id}/dismiss", params(("id" = String, Path)), responses(
    (status = 202, description = "It is dismissed"),
))]
pub(super) async fn dismiss(
    State(admin): State<Arc<Admin>>,
    Segments(id): Segments<String>,
) -> Result<StatusCode, Problem> {
    admin.decide(&id, Action::Dismiss).await.map(|()| StatusCode::ACCEPTED)
}

#[derive(Clone, Copy, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Action {
    Retry,
    Dismiss,
    Reopen,
}

impl Action {
    /// Where the letters are that it takes.
    pub fn list(self) -> LetterList {
        match self {
            Self::Retry | Self::Dismiss => LetterList::Open,
            Self::Reopen => LetterList::Dismissed,
        }
    }

    pub fn past(self) -> &'static str {
        match self {
            Self::Retry => "Retried",
            Self::Dismiss => "Dismissed",
            Self::Reopen => "Reopened",
        }
    }
}

impl Admin {
    async fn decide(&self, id: &str, action: Action) -> Result<(), Problem> {
        let letter = self.engine().database().dead_letter(id).await?.ok_or_else(Problem::no_such_letter)?;
        self.act_on(&[letter], action).await
    }

    pub(crate) async fn act_on(&self, letters: &[DeadLetter], action: Action) -> Result<(), Problem> {
        if letters.is_empty() {
            return Ok(());
        }
        let engine = self.engine();
        let done = timeout(Duration::from_secs(20), async {
            match action {
                Action::Retry => engine.operator().retry(letters).await,
                Action::Dismiss => engine.operator().dismiss(letters).await,
                Action::Reopen => engine.operator().reopen(letters).await,
            }
        });
        Ok(done.await.map_err(|_| Problem::unavailable("the engine is behind; look at the letter again later"))??)
    }
}
