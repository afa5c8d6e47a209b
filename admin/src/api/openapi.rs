//! The OpenAPI document: the handlers' own descriptions, and each table's columns with their comments from the catalog.

use std::{mem, sync::Arc};

use axum::{Json, extract::State};
use hookfold_engine::CloudEvent;
use hookfold_machines::{
    Kind,
    kind::{Column, ColumnType},
};
use hookfold_projections::ColumnInfo;
use serde_json::{Map, Value, json};
use utoipa::OpenApi;

use super::{changes, dead_letters, entities, resolve};
use crate::{Admin, problem::Problem};

#[derive(OpenApi)]
#[openapi(
    info(title = "hookfold", description = "Current payment state, and its changes."),
    paths(
        entities::list,
        entities::one,
        entities::history,
        resolve::resolve,
        changes::changes,
        dead_letters::list,
        dead_letters::retry,
        dead_letters::dismiss
    ),
    components(schemas(CloudEvent))
)]
struct Api;

pub(super) async fn document(State(admin): State<Arc<Admin>>) -> Result<Json<Value>, Problem> {
    let mut document = json!(Api::openapi());
    let mut schemas = take_object(&mut document, "/components/schemas");
    schemas.remove("Row");
    for kind in Kind::in_force() {
        schemas.insert(kind.name().into(), row_schema(kind, &admin.engine().database().columns(kind).await?));
    }
    let paths: Map<_, _> = take_object(&mut document, "/paths").into_iter().flat_map(for_each_table).collect();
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

/// One handler serves every table. A generated client is better off with an operation for each.
fn for_each_table((path, mut item): (String, Value)) -> Vec<(String, Value)> {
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
        let row =
            if path.ends_with("{id}") || method == "post" { body } else { format!("{body}/properties/data/items") };
        if let Some(schema) = item.pointer_mut(&row) {
            *schema = json!({"$ref": format!("#/components/schemas/{kind}")});
        }
        (path.replace("{table}", kind.table()), item)
    };
    Kind::in_force().iter().map(of_kind).collect()
}

fn row_schema(kind: Kind, catalog: &[ColumnInfo]) -> Value {
    let mut properties = Map::new();
    for column in kind.description().columns() {
        let comment = catalog.iter().find(|info| info.name == column.name).and_then(|info| info.comment.as_deref());
        properties.insert(column.name.into(), column_schema(column, comment));
    }
    let required: Vec<_> = properties.keys().collect();
    json!({"title": kind.name(), "type": "object", "required": required, "properties": properties})
}

fn column_schema(column: &Column, comment: Option<&str>) -> Value {
    let (json_type, format) = match column.column_type {
        ColumnType::Number => ("number", None),
        ColumnType::Money | ColumnType::Count | ColumnType::Integer => ("integer", Some(("format", json!("int64")))),
        ColumnType::Exponent => ("integer", None),
        ColumnType::Boolean => ("boolean", None),
        ColumnType::Time => ("string", Some(("format", json!("date-time")))),
        ColumnType::Ids => ("array", Some(("items", json!({"type": "string"})))),
        ColumnType::Items | ColumnType::Json => return json!({"description": comment.unwrap_or_default()}),
        _ => ("string", None),
    };
    let json_type = if column.is_nullable() { json!([json_type, "null"]) } else { json!(json_type) };
    let about = comment.map(|comment| ("description", json!(comment)));
    [("type", json_type)].into_iter().chain(format).chain(about).collect()
}
