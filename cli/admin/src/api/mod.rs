//! The JSON API, under `/v1`.

mod changes;
mod dead_letters;
mod destinations;
mod entities;
mod events;
mod metadata;
mod openapi;
mod page;
pub(crate) mod resolve;
mod schemas;
mod stream;

use std::sync::Arc;

use axum::{
    Router,
    routing::{any, get, post},
};

use crate::{admin::Admin, problem::Problem};

pub(crate) use dead_letters::{Action, letter_cursor, letter_key};
pub(crate) use entities::kind_of;

pub(crate) fn routes() -> Router<Arc<Admin>> {
    Router::new()
        .route("/v1/openapi.json", get(openapi::document))
        .route("/v1/changes", get(changes::changes))
        .route("/v1/dead-letters", get(dead_letters::list))
        .route("/v1/dead-letters/{id}/retry", post(dead_letters::retry))
        .route("/v1/dead-letters/{id}/dismiss", post(dead_letters::dismiss))
        .route("/v1/destinations", get(destinations::list))
        .route("/v1/destinations/{name}", get(destinations::one))
        .route("/v1/destinations/{name}/resend/{cursor}", post(destinations::resend))
        .route("/v1/events/{source}/{id}/payload", get(events::payload))
        .route("/v1/{table}", get(entities::list))
        // Or the console would take it for a row's page.
        .route("/v1/{table}/{source}", any(async || Problem::no_such_route()))
        .route("/v1/{table}/{source}/{id}", get(entities::one))
        .route("/v1/{table}/{source}/{id}/history", get(entities::history))
        .route("/v1/{table}/{source}/{id}/resolve", post(resolve::resolve))
}
