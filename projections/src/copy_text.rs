//! `COPY`'s text format: a tab after each value, but a line feed after the last.

use std::fmt::Write;

use chrono::{DateTime, SecondsFormat, Utc};
use itertools::Itertools;
use serde_json::Value;

use crate::EntityId;

#[derive(Default)]
pub(crate) struct Lines(pub String);

impl Lines {
    pub fn text(&mut self, text: &str) -> &mut Self {
        // With no early end, the compiler can look at many bytes at once.
        if text.bytes().fold(false, |found, byte| found | matches!(byte, b'\\' | b'\t' | b'\n' | b'\r')) {
            return self
                .plain(text.replace('\\', "\\\\").replace('\t', "\\t").replace('\n', "\\n").replace('\r', "\\r"));
        }
        self.0.push_str(text);
        self.0.push('\t');
        self
    }

    /// For what needs no escape.
    pub fn plain(&mut self, value: impl std::fmt::Display) -> &mut Self {
        // Writing to a string cannot fail.
        write!(self.0, "{value}\t").ok();
        self
    }

    pub fn optional(&mut self, text: Option<&str>) -> &mut Self {
        match text {
            Some(text) => self.text(text),
            None => self.plain("\\N"),
        }
    }

    pub fn time(&mut self, time: Option<DateTime<Utc>>) -> &mut Self {
        self.optional(time.map(|time| time.to_rfc3339_opts(SecondsFormat::AutoSi, true)).as_deref())
    }

    pub fn list(&mut self, items: impl IntoIterator<Item = impl AsRef<str>>) -> &mut Self {
        let mut items =
            items.into_iter().map(|item| format!("\"{}\"", item.as_ref().replace('\\', "\\\\").replace('"', "\\\"")));
        self.text(&format!("{{{}}}", items.join(",")))
    }

    pub fn entity(&mut self, EntityId { source, kind, id }: &EntityId) -> &mut Self {
        self.text(source).text(kind.name()).text(id.as_str())
    }

    pub fn json(&mut self, value: &Value) -> &mut Self {
        match value {
            Value::Null => self.optional(None),
            Value::String(text) => self.text(text),
            other => self.text(&other.to_string()),
        }
    }

    pub fn end(&mut self) {
        self.0.pop();
        self.0.push('\n');
    }
}
