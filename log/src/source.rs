//! The name of a source, which is safe in a subject, a URL and a log line.

use std::{borrow::Borrow, fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct SourceName(Arc<str>);

#[derive(Debug, thiserror::Error)]
#[error("a name has 1 to 64 letters, digits, `-` or `_`")]
pub struct InvalidSourceName;

impl SourceName {
    /// The source of records that belong to none.
    pub fn none() -> Self {
        Self("_".into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for SourceName {
    type Err = InvalidSourceName;

    fn from_str(name: &str) -> Result<Self, InvalidSourceName> {
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        (is_plain && (1..=64).contains(&name.len())).then(|| Self(name.into())).ok_or(InvalidSourceName)
    }
}

impl TryFrom<String> for SourceName {
    type Error = InvalidSourceName;

    fn try_from(name: String) -> Result<Self, InvalidSourceName> {
        name.parse()
    }
}

impl Borrow<str> for SourceName {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for SourceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
