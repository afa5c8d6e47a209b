//! `[sources.NAME]`: one endpoint of one provider.

use std::collections::BTreeMap;

use hookfold_machines::Time;
use hookfold_providers::{Options, Provider};
use serde::{Deserialize, Deserializer, de::Error};

use super::Secret;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a provider and secrets")]
pub struct Source {
    #[serde(deserialize_with = "provider")]
    pub provider: Provider,
    #[serde(default)]
    pub(super) secrets: Vec<Secret>,
    pub livemode: Option<bool>,
    #[serde(default, deserialize_with = "time")]
    pub live_since: Option<Time>,
    reference_key: Option<String>,
    #[serde(default)]
    pub(super) extra: BTreeMap<String, String>,
    #[serde(default)]
    pub(super) respond: hookfold_ingest::Respond,
}

impl Source {
    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.livemode = self.livemode;
        options.extra.clone_from(&self.extra);
        if let Some(key) = &self.reference_key {
            options.reference_key.clone_from(key);
        }
        options
    }

    pub(super) fn for_engine(&self) -> hookfold_engine::Source {
        hookfold_engine::Source { options: self.options(), live_since: self.live_since }
    }
}

fn provider<'de, D: Deserializer<'de>>(input: D) -> Result<Provider, D::Error> {
    String::deserialize(input)?.parse().map_err(D::Error::custom)
}

pub(super) fn time<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Time>, D::Error> {
    let time = crate::time::parse(&String::deserialize(input)?).map_err(D::Error::custom)?;
    time.try_into().map(Some).map_err(D::Error::custom)
}
