//! What stands around a notification's items.

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

pub(super) const ITEM: &str = "/NotificationRequestItem";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Envelope<'a> {
    #[serde(default)]
    pub live: Value,
    #[serde(borrow)]
    pub notification_items: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
pub(super) struct Wrapped<T> {
    #[serde(rename = "NotificationRequestItem")]
    pub item: T,
}

/// Adyen quotes some numbers and flags, and not others.
pub(super) fn unquoted(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
