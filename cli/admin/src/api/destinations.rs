//! How each destination is doing.

use std::sync::Arc;

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, StatusCode, Version},
};
use hookfold_engine::{DestinationStatus, RecentAttempt};
use hookfold_projections::Cursor;
use serde::Serialize;
use utoipa::ToSchema;

use super::page::Page;
use crate::{
    access::admit,
    admin::Admin,
    problem::{Problem, Segments},
    tokens::Right,
};

/// Its `name`, `filters`, `backlog`, `backlog_is_exact`, `oldest_owed_at`, `dead_letters`, `last_success_at` and `trouble`.
#[derive(Serialize, ToSchema)]
#[schema(value_type = Object)]
pub(super) struct Destination(DestinationStatus);

#[derive(Serialize, ToSchema)]
pub(super) struct DestinationWithAttempts {
    #[serde(flatten)]
    destination: Destination,
    /// Newest first, each with its change's `cursor`, `started_at`, `milliseconds`, `status`, `failure` and `answer`.
    #[schema(value_type = Vec<Object>)]
    attempts: Vec<RecentAttempt>,
}

/// Every destination, with what it is owed
#[utoipa::path(get, path = "/v1/destinations", operation_id = "list_destinations", responses(
    (status = 200, description = "The destinations", body = inline(Page<Destination>)),
))]
pub(super) async fn list(State(admin): State<Arc<Admin>>) -> Result<Json<Page<Destination>>, Problem> {
    let data = admin.engine().operator().destinations().await?.into_iter().map(Destination).collect();
    Ok(Json(Page { data, next: None, has_more: false }))
}

/// One destination, with its latest attempts
///
/// An answer may hold personal data, so it is null without `admin.token`.
#[utoipa::path(get, path = "/v1/destinations/{name}", operation_id = "get_destination",
    params(("name" = String, Path)), responses(
    (status = 200, description = "The destination", body = DestinationWithAttempts),
))]
pub(super) async fn one(
    State(admin): State<Arc<Admin>>,
    headers: HeaderMap,
    version: Version,
    Segments(name): Segments<String>,
) -> Result<Json<DestinationWithAttempts>, Problem> {
    let (status, mut attempts) = admin.engine().operator().destination(&name).await?;
    if admit(&admin.tokens(), &headers, version)? != Right::Act {
        attempts.iter_mut().for_each(|it| it.attempt.answer = None);
    }
    Ok(Json(DestinationWithAttempts { destination: Destination(status), attempts }))
}

/// Send one change again, under its old id
#[utoipa::path(post, path = "/v1/destinations/{name}/resend/{cursor}", operation_id = "resend_change",
    params(("name" = String, Path), ("cursor" = String, Path, description = "The change's `cursor`")), responses(
    (status = 202, description = "The active engine will make one attempt"),
    (status = 409, description = "It is not for this destination, or its turn has not come", body = Problem,
        content_type = "application/problem+json"),
))]
pub(super) async fn resend(
    State(admin): State<Arc<Admin>>,
    Segments((name, cursor)): Segments<(String, Cursor)>,
) -> Result<StatusCode, Problem> {
    admin.engine().operator().resend_one(&name, cursor).await?;
    Ok(StatusCode::ACCEPTED)
}
