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
    extract::{Request, State},
    http::header::{ACCEPT, CONTENT_TYPE},
    middleware::{Next, from_fn_with_state, map_response},
    response::Response,
    routing::{get, post},
};

use crate::{Admin, access, api::kind_of, problem::Problem};

pub(crate) fn routes(admin: &Arc<Admin>) -> Router<Arc<Admin>> {
    let tables = Router::new()
        .route("/{table}", get(lists::table))
        .route("/{table}/{source}/{id}", get(entity::page))
        .route_layer(from_fn_with_state(admin.clone(), session::guard))
        .route_layer(map_response(page::finish))
        .route_layer(from_fn_with_state(admin.clone(), require_table_or_browser));
    Router::new()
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
        .merge(tables)
}

/// Any mistyped address looks like a table's. A program is told so as the API would tell it.
async fn require_table_or_browser(
    State(admin): State<Arc<Admin>>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let table = request.uri().path().split('/').nth(1).unwrap_or_default();
    let accepted = request.headers().get(ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    if kind_of(table).is_ok() || accepted.contains("text/html") {
        return Ok(next.run(request).await);
    }
    access::admit(&admin.tokens(), request.headers())?;
    Err(Problem::no_such_route())
}
