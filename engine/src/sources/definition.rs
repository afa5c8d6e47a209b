//! All that decides one source's rows. It holds no secret.
//!
//! These are stored as JSON. A later release may add keys, and must still read these.

use std::collections::{BTreeMap, BTreeSet};

use hookfold_log::SourceName;
use hookfold_machines::{Currency, Time};
use hookfold_providers::{Capture, EntityMapping, EventMapping, Options};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::source::{Source, Sources};

/// An unknown key would decide rows in a way that this release cannot follow.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Definition {
    pub provider: Option<String>,
    pub livemode: Option<bool>,
    pub live_since: Option<Time>,
    /// By the name of a kind.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub announce_since: BTreeMap<String, Time>,
    reference_key: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    reference_keys: BTreeMap<String, String>,
    extra: BTreeMap<String, String>,
    capture: Option<Capture>,
    event: Option<EventMapping>,
    entities: Vec<EntityMapping>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    line_items: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    settlement_currency: Option<Currency>,
}

impl Definition {
    /// One for each source of a configuration.
    pub fn all_in(file: &Sources) -> impl Iterator<Item = (&SourceName, Self)> {
        file.iter().map(|(name, source)| (name, Self::new(file, name, source)))
    }

    fn new(file: &Sources, name: &SourceName, source: &Source) -> Self {
        let options = source.options.clone();
        Self {
            provider: file.provider_name(name.as_str()).map(Into::into),
            livemode: options.livemode,
            live_since: source.live_since,
            announce_since: file.announce_since(name),
            reference_key: options.reference_key,
            reference_keys: options.reference_keys,
            extra: options.extra,
            capture: options.capture,
            event: options.event,
            entities: options.entities,
            line_items: options.line_items,
            settlement_currency: options.settlement_currency,
        }
    }

    pub fn options(&self) -> Options {
        Options {
            livemode: self.livemode,
            reference_key: self.reference_key.clone(),
            reference_keys: self.reference_keys.clone(),
            extra: self.extra.clone(),
            capture: self.capture,
            event: self.event.clone(),
            entities: self.entities.clone(),
            line_items: self.line_items,
            settlement_currency: self.settlement_currency.clone(),
            ..Options::default()
        }
    }
}

/// Each key whose value in `file` is another, with both values.
pub(super) fn differences<T: Serialize>(logged: &T, file: &T) -> Vec<String> {
    let logged = by_key(json!(logged));
    let filed = by_key(json!(file));
    let keys: BTreeSet<_> = logged.keys().chain(filed.keys()).collect();
    let show = |value: Option<&Value>| value.map_or("unset".into(), Value::to_string);
    let differing = keys.into_iter().filter(|key| logged.get(*key) != filed.get(*key));
    differing
        .map(|key| format!("{key} is {} in the log, and {} here", show(logged.get(key)), show(filed.get(key))))
        .collect()
}

/// A definition's values, under the dotted keys of the configuration.
fn by_key(definition: Value) -> BTreeMap<String, Value> {
    let mut values = BTreeMap::new();
    let mut unvisited = vec![(Vec::new(), definition)];
    while let Some((path, value)) = unvisited.pop() {
        let within = |name: String| [path.as_slice(), &[name]].concat();
        match value {
            Value::Null => {}
            Value::Object(table) => unvisited.extend(table.into_iter().map(|(name, it)| (within(name), it))),
            Value::Array(list) => unvisited.extend((0..).map(|index: usize| within(index.to_string())).zip(list)),
            value => drop(values.insert(path.join("."), value)),
        }
    }
    values
}
