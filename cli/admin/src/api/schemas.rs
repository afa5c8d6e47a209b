//! The JSON schemas of one kind: its states, its row, its changes and its history.

use hookfold_machines::{
    Kind,
    kind::{Column, ColumnType},
};
use hookfold_projections::ColumnInfo;
use serde_json::{Map, Value, json};

pub(super) fn reference(name: impl std::fmt::Display) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

/// A kind without states has a schema that nothing fits.
pub(super) fn state(kind: Kind) -> Value {
    if kind.description().has_states() { reference(format!("{kind}.state")) } else { json!({"not": {}}) }
}

/// By name. `change` and `history` are the schemas that hold for every kind. No kind's name has a full stop.
pub(super) fn of_kind(kind: Kind, catalog: &[ColumnInfo], change: &Value, history: &Value) -> Vec<(String, Value)> {
    let description = kind.description();
    let properties = |is_wanted: fn(&Column) -> bool| -> Map<String, Value> {
        let columns = description.columns().filter(|column| is_wanted(column));
        columns.map(|column| (column.name.into(), column_schema(kind, column, catalog))).collect()
    };
    let all = properties(|_| true);
    let row =
        json!({"title": kind.name(), "type": "object", "required": Vec::from_iter(all.keys()), "properties": all});
    let transition = json!({
        "type": "object",
        "required": ["position", "state", "occurred_at", "event_id"],
        "properties": {
            "position": {"type": "integer"},
            "state": state(kind),
            "occurred_at": {"type": "string", "format": "date-time"},
            "event_id": {"type": "string"},
        },
    });
    let mut schemas = vec![
        (kind.name().into(), row),
        (format!("{kind}.history"), narrowed(history, [("transitions", list_of(transition))])),
    ];
    if description.has_states() {
        schemas.push((format!("{kind}.state"), json!({"type": "string", "enum": kind.states()})));
    }
    if description.is_announced() {
        let public = properties(|column| !column.is_personal());
        let certain = properties(|column| !column.is_personal() && is_in_every_change(column));
        let included = properties(|column| ["metadata", "extra"].contains(&column.name));
        let row = json!({"type": ["object", "null"], "required": Vec::from_iter(certain.keys()), "properties": public});
        let typed = [
            ("kind", json!({"type": "string", "enum": [kind.name()]})),
            ("state", or_null(state(kind))),
            ("first_reached", list_of(state(kind))),
            ("retracted", list_of(state(kind))),
            ("row", row),
            ("previous", json!({"type": ["object", "null"], "properties": public})),
            ("current", json!({"type": ["object", "null"], "properties": included})),
        ];
        schemas.push((format!("{kind}.change"), narrowed(change, typed)));
    }
    schemas
}

/// An old change lacks a column that is newer than it, and a very large one lacks its largest values.
fn is_in_every_change(column: &Column) -> bool {
    use ColumnType::{Ids, Items, Json, LongText};
    !column.is_added() && !matches!(column.column_type, Ids | Items | Json | LongText)
}

/// `general` with other schemas for these properties, which keep their descriptions.
fn narrowed<const N: usize>(general: &Value, properties: [(&str, Value); N]) -> Value {
    let mut schema = general.clone();
    for (name, narrow) in properties {
        if let Some(property) = schema.pointer_mut(&format!("/properties/{name}")) {
            *property = described(narrow, property.get("description").and_then(Value::as_str));
        }
    }
    schema
}

fn column_schema(kind: Kind, column: &Column, catalog: &[ColumnInfo]) -> Value {
    let typed = |name: &str| if column.is_nullable() { json!([name, "null"]) } else { json!(name) };
    let schema = match column.column_type {
        _ if column.name == "state" && kind.description().has_states() => or_null(state(kind)),
        ColumnType::Number => json!({"type": typed("number")}),
        ColumnType::Money | ColumnType::SignedMoney | ColumnType::Count | ColumnType::Integer => {
            json!({"type": typed("integer"), "format": "int64"})
        }
        ColumnType::Exponent => json!({"type": typed("integer")}),
        ColumnType::Boolean => json!({"type": typed("boolean")}),
        ColumnType::Time => json!({"type": typed("string"), "format": "date-time"}),
        ColumnType::Ids => json!({"type": typed("array"), "items": {"type": "string"}}),
        ColumnType::Items => json!({"type": typed("array"), "items": item()}),
        ColumnType::Json => json!({}),
        _ => json!({"type": typed("string")}),
    };
    described(schema, catalog.iter().find(|info| info.name == column.name).and_then(|info| info.comment.as_deref()))
}

fn item() -> Value {
    let (text, number) = (json!({"type": ["string", "null"]}), json!({"type": ["integer", "null"], "format": "int64"}));
    let properties = json!({
        "price_id": text, "quantity": number, "unit_amount": number, "interval": text, "interval_count": number,
    });
    json!({"type": "object", "properties": properties})
}

fn described(mut schema: Value, description: Option<&str>) -> Value {
    if let (Value::Object(schema), Some(description)) = (&mut schema, description) {
        schema.insert("description".into(), description.into());
    }
    schema
}

fn or_null(schema: Value) -> Value {
    json!({"oneOf": [schema, {"type": "null"}]})
}

fn list_of(schema: Value) -> Value {
    json!({"type": "array", "items": schema})
}
