//! What each provider gives the tests, and what it is written with.

use chrono::{DateTime, SecondsFormat};
use serde_json::Value;

use crate::{events::START, scenario::Scenario};

/// Planted where each provider has personal data.
pub const EMAIL: &str = "buyer@example.com";

pub struct Examples {
    pub provider: &'static str,
    pub lifecycles: Vec<Scenario>,
    pub unknown_type: Value,
    /// An event, and a later one with a status that we do not know.
    pub unknown_status: [Value; 2],
}

/// So many seconds after [`START`].
pub fn time(second: i64) -> String {
    DateTime::from_timestamp(START + second, 0).unwrap().to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// `fields` laid over `base`.
pub fn with(mut base: Value, fields: Value) -> Value {
    base.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    base
}

/// Each lifecycle is a name, its events in true order, and all the rows that they give.
pub(super) fn lifecycles<const N: usize>(provider: &str, cases: [(&str, Vec<Value>, Value); N]) -> Vec<Scenario> {
    let scenario = |(name, events, rows): (_, _, Value)| Scenario {
        name: format!("{provider}: {name}"),
        provider: provider.into(),
        options: Default::default(),
        other_rows: Default::default(),
        reports: Vec::new(),
        events,
        expected: rows.as_array().unwrap().clone(),
    };
    cases.into_iter().map(scenario).collect()
}
