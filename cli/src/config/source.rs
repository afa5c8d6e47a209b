//! `[sources.NAME]`: one endpoint of one provider.

use std::{collections::BTreeMap, fs, path::PathBuf};

use anyhow::Result;
use chrono::{DateTime, Utc};
use hookfold_engine::{Accounts, Refetch};
use hookfold_log::SourceName;
use hookfold_machines::{Currency, Time};
use hookfold_providers::{Capture, Certificate, EntityMapping, EventMapping, Options, Provider, Scheme, check_pointer};
use itertools::Itertools;
use serde::{Deserialize, Deserializer, de::Error};

use super::{Config, Network, Secret, api::Api};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a provider and secrets")]
pub struct Source {
    #[serde(deserialize_with = "provider")]
    pub provider: Provider,
    #[serde(default)]
    secrets: Vec<Secret>,
    pub(super) path: Option<SourceName>,
    pub livemode: Option<bool>,
    #[serde(default, deserialize_with = "time")]
    pub live_since: Option<Time>,
    #[serde(default)]
    announce_since: AnnounceSince,
    reference_key: Option<String>,
    #[serde(default)]
    reference_keys: BTreeMap<String, String>,
    #[serde(default)]
    extra: BTreeMap<String, String>,
    #[serde(default)]
    respond: hookfold_ingest::Respond,
    allow_from: Option<Vec<Network>>,
    basic_auth: Option<Secret>,
    pub(super) api: Option<Api>,
    refetch: Option<Refetch>,
    #[serde(default)]
    line_items: bool,
    pub(super) accounts: Option<Accounts>,
    public_url: Option<String>,
    capture: Option<Capture>,
    settlement_currency: Option<Currency>,
    certificate_file: Option<PathBuf>,
    signature: Option<Scheme>,
    event: Option<EventMapping>,
    #[serde(default)]
    entities: Vec<EntityMapping>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table like { checkout = 2027-01-01 }")]
struct AnnounceSince {
    #[serde(deserialize_with = "time")]
    checkout: Option<Time>,
    #[serde(deserialize_with = "time")]
    payout: Option<Time>,
}

impl Source {
    /// By the name of a kind.
    pub fn announce_since(&self) -> BTreeMap<String, Time> {
        let times = [("checkout", self.announce_since.checkout), ("payout", self.announce_since.payout)];
        times.into_iter().filter_map(|(kind, time)| Some((kind.into(), time?))).collect()
    }

    /// The end of its address.
    pub fn path_or<'a>(&'a self, name: &'a SourceName) -> &'a SourceName {
        self.path.as_ref().unwrap_or(name)
    }

    pub fn options(&self) -> Options {
        let mut options = Options {
            livemode: self.livemode,
            capture: self.capture,
            line_items: self.line_items,
            settlement_currency: self.settlement_currency.clone(),
            reference_keys: self.reference_keys.clone(),
            extra: self.extra.clone(),
            public_url: self.public_url.clone(),
            signature: self.signature.clone(),
            event: self.event.clone(),
            entities: self.entities.clone(),
            ..Options::default()
        };
        if let Some(key) = &self.reference_key {
            options.reference_key.clone_from(key);
        }
        options
    }

    /// Of each secret. `None` is never.
    pub fn expiries(&self) -> impl Iterator<Item = Option<DateTime<Utc>>> {
        self.secrets.iter().map(Secret::expires)
    }

    pub(super) fn for_engine(&self) -> hookfold_engine::Source {
        let refetch = self.api.as_ref().map_or(Refetch::Never, |_| self.refetch.unwrap_or(Refetch::InDoubt));
        hookfold_engine::Source {
            provider: self.provider,
            options: self.options(),
            live_since: self.live_since,
            announce_since: self.announce_since(),
            refetch,
        }
    }
}

impl Config {
    /// Each is read only when it is asked for.
    pub fn secrets_of(
        &self,
        name: &SourceName,
        source: &Source,
    ) -> impl Iterator<Item = Result<hookfold_providers::Secret>> {
        source.secrets.iter().map(move |secret| {
            let key = format!("sources.{name}.secrets");
            let secret = self.signing_secret(&key, secret)?;
            source.provider.check_secret(&secret, &source.options()).map_err(|advice| self.fault(&key, advice))?;
            Ok(secret)
        })
    }

    pub fn basic_auth_of(&self, name: &SourceName, source: &Source) -> Result<Option<secrecy::SecretString>> {
        let key = format!("sources.{name}.basic_auth");
        let credentials = source.basic_auth.as_ref().map(|secret| self.reveal(&key, secret)).transpose()?;
        match &credentials {
            Some(text) if !secrecy::ExposeSecret::expose_secret(text).contains(':') => {
                Err(self.fault(&key, "write it as user:password"))
            }
            _ => Ok(credentials),
        }
    }

    pub fn for_ingest(&self, name: &SourceName, source: &Source) -> Result<hookfold_ingest::Source> {
        let key = format!("sources.{name}.certificate_file");
        let certificate = source.certificate_file.as_ref().map(|path| {
            let pem = fs::read(path)
                .map_err(|error| self.fault(&key, format!("cannot read it ({error}); check the path")))?;
            Certificate::from_pem(&pem).map_err(|error| self.fault(&key, error))
        });
        Ok(hookfold_ingest::Source {
            name: name.clone(),
            provider: source.provider,
            options: source.options(),
            secrets: self.secrets_of(name, source).try_collect()?,
            certificate: certificate.transpose()?,
            basic_auth: self.basic_auth_of(name, source)?,
            allow_from: source.allow_from.as_deref().map(Network::all),
            respond: source.respond,
        })
    }

    pub(super) fn check_paths(&self) -> Result<()> {
        let mut taken = BTreeMap::new();
        for (name, source) in &self.sources {
            if let Some(other) = taken.insert(source.path_or(name), name) {
                let moved = if source.path.is_some() { name } else { other };
                let advice = format!("{other} and {name} would have one address; give one of them another path");
                return Err(self.fault(&format!("sources.{moved}.path"), advice));
            }
        }
        Ok(())
    }

    pub(super) fn check_source(&self, name: &SourceName, source: &Source) -> Result<()> {
        let fault = |key: &str, advice: &str| Err(self.fault(&format!("sources.{name}.{key}"), advice));
        if source.secrets.is_empty() {
            return fault(
                "secrets",
                "a source needs a secret, or anyone could post to it; add secrets = [\"whsec_…\"]",
            );
        }
        for (field, pointer) in &source.extra {
            check_pointer(pointer).or_else(|advice| fault(&format!("extra.{field}"), advice))?;
        }
        if source.allow_from.as_ref().is_some_and(Vec::is_empty) {
            return fault("allow_from", "an empty list would refuse everyone; fill it in, or remove it");
        }
        if source.api.is_some() && source.provider.api().is_none() {
            return fault("api", "hookfold cannot fetch from this provider; remove it");
        }
        if source.accounts == Some(Accounts::Connected) && !source.provider.api().is_some_and(lists_accounts) {
            return fault("accounts", "hookfold cannot list this provider's connected accounts; remove it");
        }
        if source.api.is_none() && source.refetch.is_some_and(|it| it != Refetch::Never) {
            return fault("refetch", "it needs api.url and api.key; add them");
        }
        if source.line_items && source.for_engine().refetch == Refetch::Never {
            return fault("line_items", "it needs api.url and api.key, and a refetch other than \"never\"; set them");
        }
        source.provider.check(&source.options()).or_else(|wrong| fault(&wrong.key, &wrong.advice))
    }
}

fn lists_accounts(api: hookfold_providers::Api) -> bool {
    api.list(hookfold_providers::Api::ACCOUNTS, None, None).is_some()
}

fn provider<'de, D: Deserializer<'de>>(input: D) -> Result<Provider, D::Error> {
    String::deserialize(input)?.parse().map_err(D::Error::custom)
}

pub(super) fn time<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Time>, D::Error> {
    let time = crate::time::parse(&String::deserialize(input)?).map_err(D::Error::custom)?;
    time.try_into().map(Some).map_err(D::Error::custom)
}
