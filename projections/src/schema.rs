//! Names, which are the one thing in our SQL that cannot be a parameter.

use std::{fmt, str::FromStr, sync::Arc};

use serde::Deserialize;
use sqlx::AssertSqlSafe;

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Schema(Arc<str>);

#[derive(Debug, thiserror::Error)]
#[error("a schema's name has 1 to 48 lower-case letters, digits or `_`")]
pub struct InvalidSchema;

impl Schema {
    pub(crate) fn scratch(&self) -> Self {
        Self(format!("{self}_rebuild").into())
    }

    /// Fills in `$schema` and `$scratch`.
    pub(crate) fn sql(&self, template: &str) -> AssertSqlSafe<String> {
        AssertSqlSafe(
            template.replace("$schema", &format!("\"{self}\"")).replace("$scratch", &format!("\"{}\"", self.scratch())),
        )
    }
}

/// A table's or a column's name. A user may have chosen it, and it may be a word of SQL.
pub(crate) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl Default for Schema {
    fn default() -> Self {
        Self("hookfold".into())
    }
}

impl FromStr for Schema {
    type Err = InvalidSchema;

    fn from_str(name: &str) -> Result<Self, InvalidSchema> {
        let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        (is_plain && (1..=48).contains(&name.len())).then(|| Self(name.into())).ok_or(InvalidSchema)
    }
}

impl TryFrom<String> for Schema {
    type Error = InvalidSchema;

    fn try_from(name: String) -> Result<Self, InvalidSchema> {
        name.parse()
    }
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
