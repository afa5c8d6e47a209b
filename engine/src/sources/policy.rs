//! What the log holds of an engine's file besides sources and projections: how long things are kept, and which
//! destination is owed what. It holds no URL and no secret.
//!
//! These are stored as JSON. A later release may add keys, and must still read these.

use std::{collections::BTreeMap, fmt, time::Duration};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default)]
pub struct Policy {
    /// One that is missing has its default.
    pub retention: BTreeMap<Retained, Retention>,
    pub destinations: BTreeMap<String, Filters>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Retained {
    Payloads,
    Changes,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Retention {
    For(Duration),
    /// Nothing is ever dropped.
    Never,
}

/// An empty list allows everything. An unknown key would decide pushes in a way that this release cannot follow.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Filters {
    pub sources: Vec<String>,
    pub kinds: Vec<String>,
    pub reached: Vec<String>,
    pub modes: Vec<CheckoutMode>,
    /// Types of the providers' own events. With any, it is sent those in place of changes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<String>,
}

impl Filters {
    pub fn forwards(&self) -> bool {
        !self.events.is_empty()
    }
}

/// What a checkout is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckoutMode {
    Payment,
    Subscription,
    Setup,
}

const DAY: u64 = 24 * 60 * 60;

impl Policy {
    pub(crate) fn keep_for(&self, what: Retained) -> Duration {
        match (self.retention.get(&what), what) {
            (Some(Retention::For(span)), _) => *span,
            (Some(Retention::Never), _) => Duration::MAX,
            (None, Retained::Payloads) => Duration::from_secs(90 * DAY),
            (None, Retained::Changes) => Duration::from_secs(30 * DAY),
        }
    }
}

impl TryFrom<String> for Retention {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.trim().eq_ignore_ascii_case("never") {
            return Ok(Self::Never);
        }
        humantime::parse_duration(&text).map(Self::For).map_err(|_| "write it as a duration like \"90d\", or \"never\"")
    }
}

impl fmt::Display for Retention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Never => f.write_str("never"),
            // humantime would write 90 days in months of 30.44.
            Self::For(span) if span.as_nanos().is_multiple_of(Duration::from_secs(DAY).as_nanos()) => {
                write!(f, "{}d", span.as_secs() / DAY)
            }
            Self::For(span) => humantime::format_duration(*span).fmt(f),
        }
    }
}

impl From<Retention> for String {
    fn from(retention: Retention) -> Self {
        retention.to_string()
    }
}
