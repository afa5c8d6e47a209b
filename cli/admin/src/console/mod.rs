//! Pages for support and for whoever is on call. They have no script, and load nothing from elsewhere.
//!
//! Invariant: all text goes through `html!`, which escapes it, and into a link only through `page::path`.

mod bars;
mod chart;
mod deciding;
mod deliveries;
mod derived;
mod destinations;
mod diagram;
mod entity;
mod events;
mod frame;
mod letter;
mod letters;
mod lines;
mod lists;
mod money;
mod money_charts;
mod overdue;
mod overview;
mod page;
mod payouts;
mod resolving;
mod rows;
mod search;
mod session;
mod story;
mod values;

use std::sync::Arc;

use axum::{
    Router,
    extract::{Request, State},
    http::{
        StatusCode,
        header::{ACCEPT, CONTENT_TYPE},
    },
    middleware::{Next, from_fn_with_state, map_response},
    response::{IntoResponse, Response},
    routing::{get, post},
};

use crate::{access, admin::Admin, api::kind_of, problem::Problem};

pub(crate) fn routes(admin: &Arc<Admin>) -> Router<Arc<Admin>> {
    let tables = Router::new()
        .route("/{table}", get(lists::table))
        .route("/{table}/{source}/{id}", get(entity::page).post(entity::resolve))
        .route("/{table}/{source}/{id}/resend", post(entity::resend))
        .route_layer(from_fn_with_state(admin.clone(), frame::frame))
        .route_layer(from_fn_with_state(admin.clone(), session::guard))
        .route_layer(map_response(page::finish))
        .route_layer(from_fn_with_state(admin.clone(), require_table_or_browser));
    Router::new()
        .route("/", get(overview::page))
        .route("/money", get(money::page))
        .route("/destinations", get(destinations::list))
        .route("/destinations/{name}", get(destinations::one))
        .route("/overdue-rows", get(overdue::page))
        .route("/search", get(search::page))
        .route("/records/{sequence}", get(events::record))
        .route("/dead-letters", get(letters::causes))
        .route("/dead-letters/by-cause", get(letters::of_cause))
        .route("/dead-letters/by-cause/{action}", post(letters::act))
        .route("/dead-letters/{id}", get(letter::page))
        .route("/dead-letters/{id}/{action}", post(letter::act))
        .route_layer(from_fn_with_state(admin.clone(), frame::frame))
        .route_layer(from_fn_with_state(admin.clone(), session::guard))
        .route("/sign-in", get(session::page).post(session::sign_in))
        .route("/sign-out", post(session::sign_out))
        .route("/console.css", get(([(CONTENT_TYPE, "text/css")], include_str!("console.css"))))
        .route_layer(map_response(page::finish))
        .merge(tables)
}

/// An address that fits no page ends up at the API, whose answer is of no use to a person.
pub(crate) async fn explain_to_browsers(request: Request, next: Next) -> Response {
    let path = request.uri().path();
    let wants_page = is_from_browser(&request) && !path.starts_with("/v1/") && path != "/metrics";
    let response = next.run(request).await;
    let is_unrouted =
        response.extensions().get::<Problem>().is_some() || response.status() == StatusCode::METHOD_NOT_ALLOWED;
    if !(wants_page && is_unrouted) {
        return response;
    }
    page::finish(Problem::not_found("There is no page at this address.").into_response()).await
}

/// Any mistyped address looks like a table's. A program is told so as the API would tell it.
async fn require_table_or_browser(
    State(admin): State<Arc<Admin>>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let table = request.uri().path().split('/').nth(1).unwrap_or_default();
    if kind_of(&admin, table).is_ok() || is_from_browser(&request) {
        return Ok(next.run(request).await);
    }
    access::admit(&admin.tokens(), request.headers(), request.version())?;
    Err(Problem::no_such_route())
}

fn is_from_browser(request: &Request) -> bool {
    request.headers().get(ACCEPT).and_then(|value| value.to_str().ok()).is_some_and(|it| it.contains("text/html"))
}
