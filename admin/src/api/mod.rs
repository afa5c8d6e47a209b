//! The JSON API, under `/v1`.

mod changes;
mod dead_letters;
mod entities;
mod events;
mod metadata;
mod openapi;
pub(crate) mod resolve;
mod schemas;
mod stream;

use std::sync::Arc;

use axum::{
    Router,
    routing::{any, get, post},
};
use serde::Serialize;
use utoipa::ToSchema;

pub(crate) use dead_letters::{Action, letter_cursor, letter_key};
pub(crate) use entities::kind_of;

use crate::{Admin, problem::Problem};

pub(crate) fn routes() -> Router<Arc<Admin>> {
    Router::new()
        .route("/v1/openapi.json", get(openapi::document))
        .route("/v1/changes", get(changes::changes))
        .route("/v1/dead-letters", get(dead_letters::list))
        .route("/v1/dead-letters/{id}/retry", post(dead_letters::retry))
        .route("/v1/dead-letters/{id}/dismiss", post(dead_letters::dismiss))
        .route("/v1/events/{source}/{id}/payload", get(events::payload))
        .route("/v1/{table}", get(entities::list))
        // Or the console would take it for a row's page.
        .route("/v1/{table}/{source}", any(async || Problem::no_such_route()))
        .route("/v1/{table}/{source}/{id}", get(entities::one))
        .route("/v1/{table}/{source}/{id}/history", get(entities::history))
        .route("/v1/{table}/{source}/{id}/resolve", post(resolve::resolve))
}

#[derive(Serialize, ToSchema)]
struct Page<T> {
    data: Vec<T>,
    /// Pass it as `after` for the next page.
    next: Option<String>,
    has_more: bool,
}

impl<T> Page<T> {
    /// `data` was asked for with a limit of one more, to tell whether there is more.
    fn of(mut data: Vec<T>, limit: u16, cursor_of: impl Fn(&T) -> String) -> Self {
        let has_more = data.len() > limit.into();
        data.truncate(limit.into());
        let next = if has_more { data.last().map(cursor_of) } else { None };
        Self { next, data, has_more }
    }
}

fn page_size(limit: Option<u32>) -> Result<u16, Problem> {
    let limit = u16::try_from(limit.unwrap_or(100)).ok().filter(|limit| (1..=1000).contains(limit));
    limit.ok_or_else(|| Problem::bad("limit", "use a number from 1 to 1000"))
}
