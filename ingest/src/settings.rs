//! What a node is told: its sources, and the address of each.

use std::collections::BTreeMap;

use hookfold_log::SourceName;
use hookfold_providers::{Certificate, Options, Provider, Secret};
use ipnet::IpNet;
use secrecy::SecretString;

pub struct Settings {
    /// By the end of their address.
    pub sources: BTreeMap<SourceName, Source>,
    pub max_body_bytes: usize,
    /// Only these may say, in `X-Forwarded-For`, where a request comes from.
    pub trusted_proxies: Vec<IpNet>,
}

pub struct Source {
    pub name: SourceName,
    pub provider: Provider,
    pub options: Options,
    pub secrets: Vec<Secret>,
    /// Takes the place of the one that a request names.
    pub certificate: Option<Certificate>,
    /// `user:password`, which each request must then carry beside its signature.
    pub basic_auth: Option<SecretString>,
    /// `None` allows every address.
    pub allow_from: Option<Vec<IpNet>>,
    pub respond: Respond,
}

/// When a delivery is answered.
#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Respond {
    /// As soon as it is in the log.
    #[default]
    Stored,
    /// With 200 once it is in the tables too, or with 202 if that takes too long.
    Processed,
}

impl Settings {
    /// Each source that does not receive under its own name, with the name that it does receive under.
    pub(crate) fn moved_paths(&self) -> Vec<(SourceName, SourceName)> {
        let moved = self.sources.iter().filter(|(path, source)| **path != source.name);
        moved.map(|(path, source)| (source.name.clone(), path.clone())).collect()
    }
}
