//! Rows by id and in lists, and waiting for them.

use std::{sync::Arc, time::Duration};

use axum::{Json, extract::State, http::StatusCode};
use base64::{Engine as _, prelude::BASE64_URL_SAFE_NO_PAD};
use hookfold_engine::{DoubtExplained, Note, Timeline, check_state};
use hookfold_machines::{Id, Kind};
use hookfold_projections::{By, Columns, EntityId, EventRow, Listing, TransitionRow};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use super::{
    metadata::WithMetadata,
    page::{Page, page_size},
};
use crate::{
    admin::Admin,
    problem::{Params, Problem, Segments},
};

const DEFAULT_WAIT: Duration = Duration::from_secs(10);
const MAX_WAIT: Duration = Duration::from_secs(60);

#[derive(Serialize, ToSchema)]
#[schema(value_type = Object)]
pub(super) struct Row(pub Columns);

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Wait {
    /// Hold the request until the entity has reached this state, even if it does not exist yet.
    wait_for: Option<String>,
    /// How long to wait, such as `5s`. The default is 10 s, and the limit 60 s.
    timeout: Option<String>,
    /// The status when the time runs out: 408, which many clients retry by themselves, or 412, which they do not.
    timeout_status: Option<u16>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct ListParams {
    source: Option<String>,
    /// States, with commas between them.
    state: Option<String>,
    /// The connected account.
    account: Option<String>,
    /// The merchant's order id.
    reference: Option<String>,
    customer_id: Option<String>,
    payment_id: Option<String>,
    subscription_id: Option<String>,
    /// For balance entries.
    payout_id: Option<String>,
    in_doubt: Option<bool>,
    /// The `next` of the previous page.
    after: Option<String>,
    /// From 1 to 1000. The default is 100.
    limit: Option<u32>,
    /// List only entities that have reached this state, and hold the request until there is one.
    wait_for: Option<String>,
    /// How long to wait, such as `5s`. The default is 10 s, and the limit 60 s.
    timeout: Option<String>,
    /// The status when the time runs out: 408, which many clients retry by themselves, or 412, which they do not.
    timeout_status: Option<u16>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct History {
    /// Each state in its true order, with `position`, `state`, `occurred_at` and `event_id`.
    #[schema(value_type = Vec<Object>)]
    transitions: Vec<TransitionRow>,
    /// The events behind the row in their true order, with the columns of the `events` table.
    #[schema(value_type = Vec<Object>)]
    events: Vec<EventRow>,
    /// Null, or the doubt's `name`, its `meaning`, its `fields`, the `remedy` that clears it, and the `event_ids` behind it.
    #[schema(value_type = Option<Object>)]
    doubt: Option<DoubtExplained>,
    /// What people have said of the row, oldest first, each with its `event_id` and `note`.
    #[schema(value_type = Vec<Object>)]
    resolutions: Vec<Note>,
}

/// One row
#[utoipa::path(get, path = "/v1/{table}/{source}/{id}",
    params(("source" = String, Path), ("id" = String, Path), Wait), responses(
    (status = 200, description = "The row as it is now", body = Row),
    (status = 408, description = "The state was not reached in time",
        body = Problem, content_type = "application/problem+json"),
    (status = 412, description = "As 408, if `timeout_status` asks for it",
        body = Problem, content_type = "application/problem+json"),
))]
pub(super) async fn one(
    State(admin): State<Arc<Admin>>,
    Segments(path): Segments<(String, String, String)>,
    Params(wait): Params<Wait>,
) -> Result<Json<Row>, Problem> {
    let EntityId { source, kind, id } = entity_at(&admin, path)?;
    if wait.wait_for.is_some() {
        admin.engine().known_sources().check_name(&source).map_err(|error| Problem::bad("source", error))?;
    }
    let equal = vec![(By::Source, source), (By::Id, id.as_str().into())];
    let mut rows = wait.rows(&admin, Listing { kind, equal, reached: None, after: None, limit: 1 }).await?;
    rows.pop().map(Json).ok_or_else(|| unknown(kind))
}

/// A page of rows, in the order of source and id
#[utoipa::path(get, path = "/v1/{table}", params(ListParams,
    ("metadata" = Option<HashMap<String, String>>, Query, style = DeepObject, explode,
        description = "Values in `metadata`, as `metadata[KEY]=VALUE` or `metadata.KEY=VALUE`."),
), responses(
    (status = 200, description = "The rows that match every filter", body = inline(Page<Row>)),
    (status = 408, description = "None reached the state in time", body = Problem, content_type = "application/problem+json"),
    (status = 412, description = "As 408, if `timeout_status` asks for it",
        body = Problem, content_type = "application/problem+json"),
))]
pub(super) async fn list(
    State(admin): State<Arc<Admin>>,
    Segments(table): Segments<String>,
    WithMetadata(params, metadata): WithMetadata<ListParams>,
) -> Result<Json<Page<Row>>, Problem> {
    let (kind, limit) = (kind_of(&admin, &table)?, page_size(params.limit)?);
    if let Some(source) = &params.source {
        admin.engine().known_sources().check_name(source).map_err(|error| Problem::bad("source", error))?;
    }
    let states = params.state.iter().flat_map(|states| states.split(',')).map(str::trim).collect_vec();
    for state in &states {
        check_state(&[kind], state).map_err(|error| Problem::bad("state", error))?;
    }
    let filters = [
        (By::Source, params.source),
        (By::AnyState, params.state.is_some().then(|| states.join(","))),
        (By::Account, params.account),
        (By::Reference, params.reference),
        (By::CustomerId, params.customer_id),
        (By::PaymentId, params.payment_id),
        (By::SubscriptionId, params.subscription_id),
        (By::PayoutId, params.payout_id),
        (By::InDoubt, params.in_doubt.map(|it| it.to_string())),
    ];
    let equal = filters.into_iter().filter_map(|(by, value)| Some((by, value?))).chain(metadata).collect_vec();
    if let Some((by, _)) = equal.iter().find(|(by, _)| !by.applies_to(kind)) {
        return Err(Problem::bad(by.name(), format!("{table} have no such column; leave it out")));
    }
    let after = params.after.map(|cursor| key_in(&cursor).ok_or_else(Problem::not_a_cursor)).transpose()?;

    let wait = Wait { wait_for: params.wait_for, timeout: params.timeout, timeout_status: params.timeout_status };
    let rows = wait.rows(&admin, Listing { kind, equal, reached: None, after, limit: limit + 1 }).await?;
    Ok(Json(Page::of(rows, limit, cursor_of)))
}

/// The states that an entity has been in, and the events behind it
#[utoipa::path(get, path = "/v1/{table}/{source}/{id}/history",
    params(("source" = String, Path), ("id" = String, Path)), responses(
    (status = 200, description = "The history", body = History),
))]
pub(super) async fn history(
    State(admin): State<Arc<Admin>>,
    Segments(path): Segments<(String, String, String)>,
) -> Result<Json<History>, Problem> {
    let (entity, engine) = (entity_at(&admin, path)?, admin.engine());
    let database = engine.database();
    let (timeline, explanation) =
        Timeline::explained(&entity, None, database).await?.ok_or_else(|| unknown(entity.kind))?;
    Ok(Json(History {
        transitions: database.transitions(&entity).await?,
        events: timeline.events,
        doubt: explanation.doubt,
        resolutions: explanation.resolutions,
    }))
}

impl Wait {
    async fn rows(self, admin: &Admin, listing: Listing) -> Result<Vec<Row>, Problem> {
        let patience = self.timeout.as_deref().map_or(Some(DEFAULT_WAIT), |text| humantime::parse_duration(text).ok());
        let patience = patience.filter(|patience| *patience <= MAX_WAIT);
        let patience = patience.ok_or_else(|| Problem::bad("timeout", "write it like 5s or 500ms, and at most 60s"))?;
        let timeout_status = match self.timeout_status {
            None | Some(408) => StatusCode::REQUEST_TIMEOUT,
            // No 2xx, or a client that looks only for success would take an unpaid order for paid.
            Some(412) => StatusCode::PRECONDITION_FAILED,
            Some(_) => return Err(Problem::bad("timeout_status", "use 408 or 412")),
        };
        let (kind, engine) = (listing.kind, admin.engine());
        let database = engine.database();
        let rows = match self.wait_for {
            None if self.timeout.is_some() => return Err(Problem::bad("timeout", "it needs wait_for; add that")),
            None => Box::pin(database.list(&listing)).await?,
            Some(state) => {
                check_state(&[kind], &state).map_err(|error| Problem::bad("wait_for", error))?;
                let listing = Listing { reached: Some(state.clone()), ..listing };
                let rows = admin.waiters.rows(database, &listing, patience).await?;
                if rows.is_empty() {
                    let detail = format!("no such {kind} reached {state} in {patience:?}; it still may, so ask again");
                    return Err(Problem::new(timeout_status, detail));
                }
                rows
            }
        };
        Ok(rows.into_iter().map(Row).collect())
    }
}

pub(crate) fn kind_of(admin: &Admin, table: &str) -> Result<Kind, Problem> {
    let kinds = admin.kinds();
    kinds.iter().copied().find(|kind| kind.table() == table).ok_or_else(|| {
        Problem::not_found(format!("no such table; use one of: {}", kinds.iter().map(|it| it.table()).join(", ")))
    })
}

pub(super) fn entity_at(admin: &Admin, (table, source, id): (String, String, String)) -> Result<EntityId, Problem> {
    Ok(EntityId { source, kind: kind_of(admin, &table)?, id: Id::new(&id).map_err(|error| Problem::bad("id", error))? })
}

fn unknown(kind: Kind) -> Problem {
    let of_tests =
        if [Kind::SALE, Kind::ENTITLEMENT].contains(&kind) { ". A test's id starts with `test:`" } else { "" };
    Problem::not_found(format!(
        "that source has no such {kind}; if its webhook may be on the way, add wait_for{of_tests}"
    ))
}

fn cursor_of(Row(row): &Row) -> String {
    let column = |name| row.get(name).and_then(Value::as_str).unwrap_or_default();
    BASE64_URL_SAFE_NO_PAD.encode(format!("{}/{}", column("source"), column("id")))
}

fn key_in(cursor: &str) -> Option<(String, String)> {
    let key = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?).ok()?;
    key.split_once('/').map(|(source, id)| (source.into(), id.into()))
}
