//! Settling a doubt by hand.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::{
    Json,
    extract::{State, rejection::JsonRejection},
};
use chrono::Utc;
use hookfold_machines::{Decision, Text};
use hookfold_projections::{Columns, EntityId};
use serde::Deserialize;
use tokio::time::timeout;
use utoipa::ToSchema;

use super::entities::{Row, entity_at};
use crate::{
    admin::Admin,
    problem::{Problem, Segments},
};

const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Resolution {
    /// The row's true state. Without it, the row is accepted as it is.
    pub state: Option<String>,
    /// By column, in minor units, such as `amount_captured`. The others are those of the event that stated the state.
    #[serde(default)]
    pub amounts: BTreeMap<String, i64>,
    /// Change nothing. The answer is the row as it would be, with the states that it `announces` and `retracts`.
    #[serde(default)]
    pub dry_run: bool,
    /// What you checked, in up to 2,000 bytes. It is kept for ever, so leave personal data out.
    pub note: String,
}

/// Settle a row's doubt, or set its state
#[utoipa::path(post, path = "/v1/{table}/{source}/{id}/resolve", request_body = Resolution,
    params(("source" = String, Path), ("id" = String, Path)), responses(
    (status = 200, description = "The row as it is now", body = Row),
    (status = 409, description = "It cannot be resolved so", body = Problem, content_type = "application/problem+json"),
))]
pub(super) async fn resolve(
    State(admin): State<Arc<Admin>>,
    Segments(path): Segments<(String, String, String)>,
    body: Result<Json<Resolution>, JsonRejection>,
) -> Result<Json<Row>, Problem> {
    let entity = entity_at(&admin, path)?;
    let Json(resolution) = body.map_err(|it| Problem::new(it.status(), it.body_text()))?;
    Ok(Json(Row(admin.resolve(&entity, resolution).await?)))
}

impl Admin {
    pub(crate) async fn resolve(
        &self,
        entity: &EntityId,
        Resolution { state, amounts, dry_run, note }: Resolution,
    ) -> Result<Columns, Problem> {
        if note.trim().is_empty() {
            return Err(Problem::bad("note", "it is empty; say what you checked"));
        }
        let note = Text::new(note.trim()).map_err(|error| Problem::bad("note", error))?;
        let at = Utc::now().try_into().map_err(|_| Problem::unavailable("this machine's clock is wrong; set it"))?;
        let engine = self.engine();
        let resolve = async {
            let plan = engine.operator().plan_resolution(entity, Decision { state, amounts, note, at }).await?;
            if !dry_run {
                return engine.operator().resolve(plan).await;
            }
            let mut row = plan.row;
            row.insert("announces".into(), plan.announces.into());
            row.insert("retracts".into(), plan.retracts.into());
            Ok(row)
        };
        let resolved = timeout(PATIENCE, resolve).await;
        Ok(resolved.map_err(|_| Problem::unavailable("the engine is behind; look at the row again later"))??)
    }
}
