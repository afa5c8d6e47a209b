//! The shapes that objects share.

use serde_json::{Map, Value, json};

/// `object` with `fields` added or replaced.
pub fn with(mut object: Value, fields: Value) -> Value {
    if let (Some(object), Value::Object(fields)) = (object.as_object_mut(), fields) {
        object.extend(fields);
    }
    object
}

/// How much of a list an object holds.
pub const PAGE: usize = 10;

pub fn first_page(all: &[Value], url: String) -> Value {
    let data: Vec<_> = all.iter().take(PAGE).collect();
    json!({"object": "list", "data": data, "has_more": all.len() > PAGE, "total_count": all.len(), "url": url})
}

/// The former values of what changed: of a hash only the changed fields, and of an array all of it.
pub fn previous_attributes(before: &Value, after: &Value) -> Value {
    let (Some(before), Some(after)) = (before.as_object(), after.as_object()) else {
        return before.clone();
    };
    let mut previous = Map::new();
    for (field, new) in after {
        let old = before.get(field).unwrap_or(&Value::Null);
        if old != new {
            previous.insert(field.clone(), previous_attributes(old, new));
        }
    }
    previous.into()
}
