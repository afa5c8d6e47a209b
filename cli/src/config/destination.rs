//! `[destinations.NAME]`: a service that takes changes as POSTs.

use std::{collections::BTreeMap, num::NonZeroU8, time::Duration};

use anyhow::{Context, Result};
use hookfold_engine::{CheckoutMode, ContentType, Include, PushOptions, Sources};
use hookfold_projections::ChangeFilter;
use hookfold_providers::StandardSigner;
use itertools::Itertools;
use serde::Deserialize;

use super::{Config, Secret};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a url and secrets")]
pub struct Destination {
    url: Secret,
    secrets: Vec<Secret>,
    #[serde(default)]
    sources: Vec<String>,
    #[serde(default)]
    kinds: Vec<String>,
    #[serde(default)]
    reached: Vec<String>,
    #[serde(default)]
    modes: Vec<CheckoutMode>,
    #[serde(default)]
    include: Vec<Include>,
    #[serde(default)]
    content_type: ContentType,
    max_attempts: Option<NonZeroU8>,
    #[serde(default, with = "humantime_serde")]
    first_retry: Option<Duration>,
    #[serde(default, with = "humantime_serde")]
    timeout: Option<Duration>,
    concurrency: Option<NonZeroU8>,
}

impl Destination {
    fn options(&self) -> PushOptions {
        PushOptions { content_type: self.content_type, include: self.include.clone(), modes: self.modes.clone() }
    }
}

impl Config {
    pub fn push_options(&self) -> BTreeMap<String, PushOptions> {
        self.destinations.iter().map(|(name, it)| (name.to_string(), it.options())).collect()
    }

    /// What one destination is sent. It reads no secret.
    pub fn destination(&self, name: &str) -> Result<(ChangeFilter, PushOptions)> {
        let it = self.destinations.get(name).with_context(|| {
            let (path, known) = (self.path.display(), self.destinations.keys().join(", "));
            format!("{path} has no destination `{name}`; use the engines' file, or one of: {known}")
        })?;
        let filter = self.engine_sources().filter(&it.sources, &it.kinds, &it.reached);
        Ok((filter.map_err(|error| self.fault(&format!("destinations.{name}"), error))?, it.options()))
    }

    pub(super) fn destinations(&self, sources: &Sources) -> Result<Vec<hookfold_engine::Destination>> {
        let read = |(name, it): (_, &Destination)| {
            let key = format!("destinations.{name}");
            Ok(hookfold_engine::Destination {
                name: format!("{name}"),
                url: self.url(&format!("{key}.url"), &it.url)?,
                signer: self.signer(&format!("{key}.secrets"), &it.secrets)?,
                filter: sources.filter(&it.sources, &it.kinds, &it.reached).map_err(|error| self.fault(&key, error))?,
                max_attempts: it.max_attempts.map_or(30, NonZeroU8::get).into(),
                first_retry: self.wait(&format!("{key}.first_retry"), it.first_retry, 1)?,
                timeout: self.wait(&format!("{key}.timeout"), it.timeout, 15)?,
                concurrency: it.concurrency.map_or(16, NonZeroU8::get).into(),
            })
        };
        self.destinations.iter().map(read).collect()
    }

    pub(super) fn signer(&self, key: &str, secrets: &[Secret]) -> Result<StandardSigner> {
        if secrets.is_empty() {
            return Err(self.fault(key, "the receiver needs one to know that it is us; add secrets = [\"whsec_…\"]"));
        }
        let secrets = secrets.iter().map(|secret| self.signing_secret(key, secret)).collect::<Result<_>>()?;
        StandardSigner::new(secrets).map_err(|problem| self.fault(key, problem))
    }
}
