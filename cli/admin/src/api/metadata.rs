//! Filters on `metadata`, whose names are the user's own and so fit no struct.

use axum::{
    extract::{FromRequestParts, Query},
    http::{Uri, request::Parts},
};
use hookfold_projections::By;
use serde::de::DeserializeOwned;
use url::form_urlencoded::{Serializer, parse};

use crate::problem::Problem;

const MAX_FILTERS: usize = 8;

/// The filters on `metadata`, and the rest of the query as `T`.
pub(super) struct WithMetadata<T>(pub T, pub Vec<(By, String)>);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for WithMetadata<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let (mut filters, mut rest) = (Vec::new(), Serializer::new(String::new()));
        for (name, value) in parse(parts.uri.query().unwrap_or_default().as_bytes()) {
            match key_in(&name) {
                Some(key) => filters.push(By::metadata(key, &value)),
                None => drop(rest.append_pair(&name, &value)),
            }
        }
        if filters.len() > MAX_FILTERS {
            return Err(Problem::bad("metadata", format!("filter by at most {MAX_FILTERS} keys")));
        }
        let rest = Uri::try_from(format!("/?{}", rest.finish())).map_err(|error| Problem::bad("the query", error))?;
        let Query(params) = Query::try_from_uri(&rest).map_err(|it| Problem::new(it.status(), it.body_text()))?;
        Ok(Self(params, filters))
    }
}

/// The form with brackets is the one that OpenAPI can describe, so generated clients send it.
fn key_in(name: &str) -> Option<&str> {
    name.strip_prefix("metadata.").or_else(|| name.strip_prefix("metadata[")?.strip_suffix(']'))
}
