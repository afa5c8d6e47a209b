//! `[destinations.NAME]`: a service that takes changes as POSTs.

use std::{collections::BTreeMap, num::NonZeroU8};

use anyhow::Result;
use hookfold_engine::Filters;
use hookfold_log::SourceName;
use hookfold_providers::StandardSigner;

use super::{Config, Secret, tables::Destination};

impl Config {
    /// They read no secret.
    pub(super) fn filters(&self) -> Result<BTreeMap<String, Filters>> {
        let known = self.engine_sources();
        let read = |(name, it): (&SourceName, &Destination)| {
            let Destination { sources, kinds, reached, modes, .. } = it;
            known
                .filter(sources, kinds, reached)
                .map_err(|error| self.fault(&format!("destinations.{name}"), error))?;
            let filters = Filters {
                sources: sources.clone(),
                kinds: kinds.clone(),
                reached: reached.clone(),
                modes: modes.clone(),
            };
            Ok((name.to_string(), filters))
        };
        self.destinations.iter().map(read).collect()
    }

    pub fn destinations_with_personal_data(&self) -> impl Iterator<Item = &SourceName> {
        self.destinations.iter().filter(|(_, it)| !it.include.is_empty()).map(|(name, _)| name)
    }

    pub(super) fn destinations(&self) -> Result<Vec<hookfold_engine::Destination>> {
        let read = |(name, it): (_, &Destination)| {
            let key = format!("destinations.{name}");
            Ok(hookfold_engine::Destination {
                name: format!("{name}"),
                url: self.url(&format!("{key}.url"), &it.url)?,
                signer: self.signer(&format!("{key}.secrets"), &it.secrets)?,
                content_type: it.content_type,
                include: it.include.clone(),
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
