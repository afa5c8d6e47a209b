//! All that decides one source's rows. It holds no secret.
//!
//! These are stored as JSON. A later release may add keys, and must still read these.

use std::collections::BTreeMap;

use hookfold_machines::{Currency, Time};
use hookfold_providers::{Capture, EntityMapping, EventMapping, Options, Provider};
use serde::{Deserialize, Serialize};

use super::file::Source;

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

/// Which defaults a source has. It is decided once, and written in the log.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Era {
    /// It had events under release 0.2.0 or before, so its services may rely on that release's defaults.
    Older,
    New,
}

impl From<&Source> for Definition {
    fn from(source: &Source) -> Self {
        let options = source.options.clone();
        Self {
            provider: Some(source.provider.name().into()),
            livemode: options.livemode,
            live_since: source.live_since,
            announce_since: source.announce_since.clone(),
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
}

impl Definition {
    pub fn options(&self) -> Options {
        let Self { livemode, reference_key, reference_keys, extra, capture, event, entities, .. } = self.clone();
        Options {
            livemode,
            reference_key,
            reference_keys,
            extra,
            capture,
            event,
            entities,
            line_items: self.line_items,
            settlement_currency: self.settlement_currency.clone(),
            public_url: None,
            signature: None,
        }
    }

    pub fn provider(&self) -> Option<Provider> {
        self.provider.as_ref()?.parse().ok()
    }

    pub fn is_sandbox(&self) -> bool {
        self.livemode == Some(false)
    }

    /// No one can tell when its authorisations take the money.
    pub fn lacks_capture(&self) -> bool {
        self.capture.is_none() && self.provider().is_some_and(Provider::needs_capture)
    }
}
