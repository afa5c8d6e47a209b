//! `[destinations.NAME]`: a service that takes changes, or the providers' own events, as POSTs.

use std::{collections::BTreeMap, num::NonZeroU8};

use anyhow::Result;
use chrono::Utc;
use hookfold_engine::{ContentType, Filters, Sender};
use hookfold_log::SourceName;
use hookfold_providers::{Draft, StandardSigner, is_type_pattern};
use itertools::Itertools;

use super::{Config, Secret, Source, tables::Destination};

impl Config {
    /// They read no secret.
    pub(super) fn filters(&self) -> Result<BTreeMap<String, Filters>> {
        let known = self.engine_sources();
        let read = |(name, it): (&SourceName, &Destination)| {
            let Destination { sources, kinds, reached, modes, .. } = it;
            known
                .filter(sources, kinds, reached)
                .map_err(|error| self.fault(&format!("destinations.{name}"), error))?;
            self.check_forwarding(name, it)?;
            let filters = Filters {
                sources: sources.clone(),
                kinds: kinds.clone(),
                reached: reached.clone(),
                modes: modes.clone(),
                events: it.events.clone().unwrap_or_default(),
            };
            Ok((name.to_string(), filters))
        };
        self.destinations.iter().map(read).collect()
    }

    fn check_forwarding(&self, name: &SourceName, it: &Destination) -> Result<()> {
        let fault = |key: &str, advice: &str| Err(self.fault(&format!("destinations.{name}.{key}"), advice));
        let Some(events) = &it.events else {
            return it
                .sign_as
                .map_or(Ok(()), |_| fault("sign_as", "it is for a provider's own events; add events = [\"*\"]"));
        };
        let is_pattern =
            |text: &String| is_type_pattern(text) && !text.is_empty() && text.trim() == text && !text.contains(',');
        if events.is_empty() || !events.iter().all(is_pattern) {
            return fault("events", "list types, such as [\"invoice.paid\", \"charge.*\"], or [\"*\"] for all");
        }
        let for_changes = [
            ("kinds", it.kinds.is_empty()),
            ("reached", it.reached.is_empty()),
            ("modes", it.modes.is_empty()),
            ("include", it.include.is_empty()),
            ("content_type", it.content_type == ContentType::Json),
        ];
        if let Some((key, _)) = for_changes.iter().find(|(_, is_unset)| !is_unset) {
            return fault(key, "it is for changes, and `events` sends none; remove it, or add a second destination");
        }
        if it.concurrency.is_some_and(|at_once| at_once.get() > 1) {
            return fault("concurrency", "events are sent one at a time, to keep their order; remove it");
        }
        let is_declaration = |source: &String| self.catalog.declared().names().any(|name| name == source);
        if it.sources.iter().any(|source| is_declaration(source) && !self.sources.contains_key(source.as_str())) {
            return fault("sources", "sales and entitlements have no events of their own; name the providers' sources");
        }
        Ok(())
    }

    pub fn has_destinations(&self) -> bool {
        !self.destinations.is_empty()
    }

    pub fn destinations_with_personal_data(&self) -> impl Iterator<Item = &SourceName> {
        self.destinations.iter().filter(|(_, it)| !it.include.is_empty() || it.events.is_some()).map(|(name, _)| name)
    }

    pub(super) fn destinations(&self) -> Result<Vec<hookfold_engine::Destination>> {
        let read = |(name, it): (_, &Destination)| {
            let key = format!("destinations.{name}");
            let senders = self.senders(&key, it)?;
            let signs = |name: &SourceName| senders.get(name.as_str()).is_some_and(|sender| !sender.secrets.is_empty());
            let of_sources = self.sources.iter().filter(|(name, _)| signs(name));
            let secrets = of_sources.flat_map(|(_, source)| &source.table.secrets).chain(&it.secrets);
            Ok(hookfold_engine::Destination {
                name: format!("{name}"),
                url: self.url(&format!("{key}.url"), &it.url)?,
                signer: self.signer(&format!("{key}.secrets"), &it.secrets)?,
                hidden: secrets.map(|secret| self.reveal(&key, secret)).try_collect()?,
                senders,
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

    /// One whose provider signs with a private key gets no secrets. That is a fault if it was asked for by name.
    fn senders(&self, key: &str, it: &Destination) -> Result<BTreeMap<String, Sender>> {
        let mut senders = BTreeMap::new();
        let is_named = |name: &SourceName| it.sources.iter().any(|source| source == name.as_str());
        let is_sent = |name: &SourceName| it.events.is_some() && (it.sources.is_empty() || is_named(name));
        for (name, source) in self.sources.iter().filter(|(name, _)| is_sent(name)) {
            let mut secrets = Vec::new();
            if it.sign_as.is_some() {
                secrets = self.secrets_of(name, source).filter_ok(|secret| can_sign(source, secret)).try_collect()?;
                if secrets.is_empty() && (is_named(name) || self.sources.len() == 1) {
                    let advice = format!(
                        "only its provider can sign for {name}; remove it, and have the handler check hookfold's signature"
                    );
                    return Err(self.fault(&format!("{key}.sign_as"), advice));
                }
            }
            senders.insert(name.to_string(), Sender { options: source.options.clone(), secrets });
        }
        Ok(senders)
    }

    pub(super) fn signer(&self, key: &str, secrets: &[Secret]) -> Result<StandardSigner> {
        if secrets.is_empty() {
            return Err(self.fault(key, "the receiver needs one to know that it is us; add secrets = [\"whsec_…\"]"));
        }
        let secrets = secrets.iter().map(|secret| self.signing_secret(key, secret)).collect::<Result<_>>()?;
        StandardSigner::new(secrets).map_err(|problem| self.fault(key, problem))
    }
}

fn can_sign(source: &Source, secret: &hookfold_providers::Secret) -> bool {
    let draft = Draft { body: b"{}", now: Utc::now(), secret, options: &source.options, private_key: None };
    source.provider.sign(&draft).is_ok()
}
