//! The OpenAPI document: the handlers' own descriptions, and each table's columns with their comments from the catalog.

use std::{mem, sync::Arc};

use axum::{Json, extract::State};
use hookfold_engine::CloudEvent;
use hookfold_machines::Kind;
use serde_json::{Map, Value, json};
use utoipa::OpenApi;

use super::{changes, dead_letters, destinations, entities, events, resolve, schemas};
use crate::{admin::Admin, problem::Problem};

#[derive(OpenApi)]
#[openapi(
    info(title = "hookfold", description = "Current payment state, and its changes."),
    paths(
        entities::list,
        entities::one,
        entities::history,
        resolve::resolve,
        changes::changes,
        events::payload,
        dead_letters::list,
        dead_letters::retry,
        dead_letters::dismiss,
        destinations::list,
        destinations::one,
        destinations::resend
    ),
    components(schemas(CloudEvent))
)]
struct Api;

pub(super) async fn document(State(admin): State<Arc<Admin>>) -> Result<Json<Value>, Problem> {
    let mut document = json!(Api::openapi());
    open_objects(&mut document);
    let mut schemas = take_object(&mut document, "/components/schemas");
    schemas.remove("Row");
    let [change, history] = ["ChangeData", "History"].map(|name| schemas.get(name).cloned().unwrap_or_default());
    let kinds = admin.kinds();
    for kind in kinds.iter() {
        let catalog = admin.engine().database().columns(*kind).await?;
        schemas.extend(schemas::of_kind(*kind, &catalog, &change, &history));
    }
    let announced = kinds.iter().filter(|kind| kind.description().is_announced());
    let changes: Vec<_> = announced.map(|kind| schemas::reference(format!("{kind}.change"))).collect();
    schemas.insert("ChangeData".into(), json!({"description": "`kind` tells which.", "oneOf": changes}));
    let paths: Map<_, _> =
        take_object(&mut document, "/paths").into_iter().flat_map(|it| for_each_table(it, &kinds)).collect();
    let bearer = json!({"bearer": {"type": "http", "scheme": "bearer"}});
    Ok(Json(json!({
        "openapi": document.get("openapi"),
        "info": document.get("info"),
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": bearer},
        "security": [{"bearer": []}, {}],
    })))
}

fn take_object(value: &mut Value, pointer: &str) -> Map<String, Value> {
    value.pointer_mut(pointer).and_then(Value::as_object_mut).map(mem::take).unwrap_or_default()
}

/// Generators take an object with no properties for one that must be empty.
fn open_objects(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(open_objects),
        Value::Object(schema) => {
            schema.values_mut().for_each(open_objects);
            let is_object = schema.get("type").is_some_and(|it| it == "object" || *it == json!(["object", "null"]));
            if is_object && !schema.contains_key("properties") {
                schema.entry("additionalProperties").or_insert(true.into());
            }
        }
        _ => {}
    }
}

/// One handler serves every table. A generated client is better off with an operation for each.
fn for_each_table((path, mut item): (String, Value), kinds: &[Kind]) -> Vec<(String, Value)> {
    let problem = json!({"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}});
    for operation in item.as_object_mut().into_iter().flat_map(Map::values_mut).filter_map(Value::as_object_mut) {
        operation.remove("tags");
        if let Some(Value::Object(responses)) = operation.get_mut("responses") {
            responses.insert("default".into(), json!({"description": "What failed", "content": problem}));
        }
    }
    if !path.contains("{table}") {
        return vec![(path, item)];
    }
    let of_kind = |kind: &Kind| {
        let mut item = item.clone();
        let method = if item.get("post").is_some() { "post" } else { "get" };
        if let Some(Value::String(name)) = item.pointer_mut(&format!("/{method}/operationId")) {
            *name = format!("{}_{name}", kind.table());
        }
        let body = format!("/{method}/responses/200/content/application~1json/schema");
        let (place, name) = match path.rsplit('/').next() {
            Some("history") => (body, format!("{kind}.history")),
            Some("{table}") => (format!("{body}/properties/data/items"), kind.to_string()),
            _ => (body, kind.to_string()),
        };
        if let Some(schema) = item.pointer_mut(&place) {
            *schema = schemas::reference(name);
        }
        let parameters = item.pointer_mut(&format!("/{method}/parameters")).and_then(Value::as_array_mut);
        let wait_for =
            parameters.into_iter().flatten().find(|it| it.get("name").is_some_and(|name| name == "wait_for"));
        if let Some(schema) = wait_for.and_then(|parameter| parameter.get_mut("schema")) {
            *schema = schemas::state(*kind);
        }
        (path.replace("{table}", kind.table()), item)
    };
    kinds.iter().map(of_kind).collect()
}
