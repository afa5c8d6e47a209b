//! Errors as RFC 9457 problem documents.

use axum::{
    Json,
    extract::{FromRequestParts, Path, Query},
    http::{
        HeaderValue, StatusCode,
        header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE},
        request::Parts,
    },
    response::{IntoResponse, Response},
};
use hookfold_engine as engine;
use hookfold_machines::Unresolvable;
use hookfold_projections as projections;
use serde::{Serialize, de::DeserializeOwned};
use utoipa::ToSchema;

#[derive(Debug, Clone, Serialize, ToSchema)]
pub(crate) struct Problem {
    #[serde(rename = "type")]
    kind: &'static str,
    pub title: &'static str,
    pub status: u16,
    /// What failed, and what to do next.
    pub detail: String,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl ToString) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self { kind: "about:blank", title, status: status.as_u16(), detail: detail.to_string() }
    }

    pub fn bad(parameter: &str, cause: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, format!("{parameter}: {cause}"))
    }

    pub fn not_a_cursor() -> Self {
        Self::bad("after", "not a cursor; use the `next` of the previous page")
    }

    pub fn not_found(detail: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    pub fn no_such_route() -> Self {
        Self::not_found("no such route; /v1/openapi.json lists them")
    }

    pub fn no_such_letter() -> Self {
        Self::not_found("no such dead letter; it may be resolved already")
    }

    pub fn unavailable(detail: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    }
}

impl From<projections::Error> for Problem {
    fn from(error: projections::Error) -> Self {
        match error {
            projections::Error::Pruned { .. } => Self::new(StatusCode::GONE, error),
            projections::Error::Data(_) => {
                Self::bad("a parameter", "it holds a character that no row can, such as NUL")
            }
            _ => Self::unavailable(error),
        }
    }
}

impl From<engine::Error> for Problem {
    fn from(error: engine::Error) -> Self {
        match error {
            engine::Error::Database(error) => error.into(),
            engine::Error::CursorAhead(_) => Self::bad("after", error),
            engine::Error::NoDestination { .. } | engine::Error::Unresolvable(Unresolvable::NoRow) => {
                Self::not_found(error)
            }
            engine::Error::Unresolvable(Unresolvable::NoSuchState { .. } | Unresolvable::NoStates(_)) => {
                Self::bad("state", error)
            }
            engine::Error::Unresolvable(_) | engine::Error::RowHasMoved | engine::Error::CannotResend(_) => {
                Self::new(StatusCode::CONFLICT, error)
            }
            _ => Self::unavailable(error),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = (status, [(CONTENT_TYPE, "application/problem+json")], Json(&self)).into_response();
        // So that the console can show it as a page.
        response.extensions_mut().insert(self);
        match status {
            StatusCode::UNAUTHORIZED => {
                response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            StatusCode::SERVICE_UNAVAILABLE => response.headers_mut().insert(RETRY_AFTER, 5.into()),
            _ => None,
        };
        response
    }
}

/// [`Query`], refusing with a problem.
pub(crate) struct Params<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let Query(params) = Query::try_from_uri(&parts.uri).map_err(|it| Problem::new(it.status(), it.body_text()))?;
        Ok(Self(params))
    }
}

/// [`Path`], refusing with a problem.
pub(crate) struct Segments<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Segments<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = Path::from_request_parts(parts, state).await;
        path.map(|Path(segments)| Self(segments)).map_err(|it| Problem::new(it.status(), it.body_text()))
    }
}
