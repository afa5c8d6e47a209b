//! An event's payload, from the log.

use std::sync::Arc;

use axum::{
    extract::State,
    http::{
        HeaderMap, StatusCode, Version,
        header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS},
    },
    response::{AppendHeaders, IntoResponse, Response},
};
use hookfold_machines::Id;
use serde::de::IgnoredAny;

use crate::{
    access::admit,
    admin::Admin,
    problem::{Problem, Segments},
    tokens::Right,
};

/// An event's payload, as the log has it
///
/// It holds personal data, so it needs `admin.token`.
#[utoipa::path(get, path = "/v1/events/{source}/{id}/payload", operation_id = "event_payload",
    params(("source" = String, Path), ("id" = String, Path, description = "The event's id")), responses(
    (status = 200, description = "Its bytes",
        content((Object = "application/json"), (String = "application/octet-stream")),
        headers(("Hookfold-Reduced" = String, description = "`retention` or `erasure`, if it is no longer whole"))),
))]
pub(super) async fn payload(
    State(admin): State<Arc<Admin>>,
    headers: HeaderMap,
    version: Version,
    Segments((source, id)): Segments<(String, String)>,
) -> Result<Response, Problem> {
    if admit(&admin.tokens(), &headers, version)? != Right::Act {
        return Err(Problem::new(StatusCode::FORBIDDEN, "a payload holds personal data; use admin.token"));
    }
    let (id, engine) = (Id::new(&id).map_err(|error| Problem::bad("id", error))?, admin.engine());
    let event = engine.database().events(Some(&source), &[id]).await?.pop();
    let event = event.ok_or_else(|| Problem::not_found("that source has no such event; use a change's `event_id`"))?;
    let record = engine.log().require(event.sequence).await.map_err(Problem::unavailable)?.record;

    // A dead letter's bytes can be anything, and a browser must not take them for a page.
    let is_json = serde_json::from_slice::<IgnoredAny>(&record.body).is_ok();
    let content_type = if is_json { "application/json" } else { "application/octet-stream" };
    let headers = [(CONTENT_TYPE, content_type), (X_CONTENT_TYPE_OPTIONS, "nosniff"), (CACHE_CONTROL, "no-store")];
    let reduced = record.reduced.map(|cause| ("hookfold-reduced", cause.to_string()));
    Ok((headers, AppendHeaders(reduced), record.body).into_response())
}
