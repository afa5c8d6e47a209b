//! Pages for support and for whoever is on call. They have no script, and load nothing from elsewhere.
//!
//! Invariant: all text goes through `html!`, which escapes it, and into a link only through `page::path`.

mod diagram;
mod entity;
mod events;
mod letters;
mod lists;
mod overview;
mod page;
mod session;
mod values;

use std::sync::Arc;

use axum::{
    Router,
    http::header::CONTENT_TYPE,
    middleware::{from_fn_with_state, map_response},
    routing::{get, post},
};

use crate::Admin;

pub(crate) fn routes(admin: &Arc<Admin>) -> Router<Arc<Admin>> {
    Router::new()
        .route("/{table}", get(lists::table))
        .route("/{table}/{source}/{id}", get(entity::page))
        .route("/", get(overview::page))
        .route("/search", get(lists::search))
        .route("/records/{sequence}", get(events::record))
        .route("/dead-letters", get(letters::list))
        .route("/dead-letters/{id}", get(letters::one))
        .route("/dead-letters/{id}/{decision}", post(letters::decide))
        .route("/sign-out", post(session::sign_out))
        .route_layer(from_fn_with_state(admin.clone(), session::guard))
        .route("/sign-in", post(session::sign_in))
        .route("/console.css", get(([(CONTENT_TYPE, "text/css")], include_str!("console.css"))))
        .route_layer(map_response(page::finish))
}
