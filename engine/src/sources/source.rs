//! The sources of a configuration.

use std::collections::BTreeMap;

use hookfold_log::SourceName;
use hookfold_machines::Time;
use hookfold_providers::{Options, Projection, Provider};
use serde::Deserialize;

use crate::error::Error;

/// What the fold needs to know of a source.
#[derive(Debug, Clone, Default)]
pub struct Source {
    pub options: Options,
    /// States reached before this are not announced.
    pub live_since: Option<Time>,
    pub refetch: Refetch,
}

/// When the provider is asked for an object that an event names.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refetch {
    #[default]
    Never,
    /// Also when an event is thin, or leaves a row without its amount.
    InDoubt,
    Always,
}

/// The sources of one configuration. One that leaves it keeps its definition in the log, and its history.
#[derive(Debug, Clone, Default)]
pub struct Sources {
    named: BTreeMap<SourceName, Source>,
    /// By name, since a `Provider` would cost this type the auto traits that it was released with.
    providers: BTreeMap<SourceName, &'static str>,
    announce_since: BTreeMap<SourceName, BTreeMap<String, Time>>,
    projections: Vec<Projection>,
}

impl FromIterator<(SourceName, Source)> for Sources {
    fn from_iter<I: IntoIterator<Item = (SourceName, Source)>>(named: I) -> Self {
        Self { named: named.into_iter().collect(), ..Self::default() }
    }
}

impl Sources {
    /// Makes each source's provider a part of its definition.
    pub fn with_providers(self, providers: impl IntoIterator<Item = (SourceName, Provider)>) -> Self {
        Self { providers: providers.into_iter().map(|(source, provider)| (source, provider.name())).collect(), ..self }
    }

    /// For each source, by the name of a kind: from when rows that are announced on request make changes.
    pub fn with_announce_since(self, times: impl IntoIterator<Item = (SourceName, BTreeMap<String, Time>)>) -> Self {
        Self { announce_since: times.into_iter().collect(), ..self }
    }

    /// The configuration's own projections.
    pub fn with_projections(self, projections: Vec<Projection>) -> Self {
        Self { projections, ..self }
    }

    pub(crate) fn projections(&self) -> &[Projection] {
        &self.projections
    }

    pub(crate) fn projection(&self, name: &str) -> Option<&Projection> {
        self.projections.iter().find(|projection| projection.kind().name() == name)
    }

    pub(crate) fn announce_since(&self, name: &SourceName) -> BTreeMap<String, Time> {
        self.announce_since.get(name).cloned().unwrap_or_default()
    }

    pub fn names(&self) -> impl Iterator<Item = &SourceName> {
        self.named.keys()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&SourceName, &Source)> {
        self.named.iter()
    }

    pub(crate) fn provider_name(&self, name: &str) -> Option<&'static str> {
        self.providers.get(name).copied()
    }

    /// It decides no row, so it is no part of a definition.
    pub(crate) fn refetch_policy(&self, name: &SourceName) -> Refetch {
        self.named.get(name).map(|source| source.refetch).unwrap_or_default()
    }

    /// Fails unless old events may be brought into the source. Without `live_since`, services would take them for news.
    pub fn check_takes_history(&self, name: &SourceName) -> Result<(), Error> {
        self.for_history(name)?;
        Ok(())
    }

    pub(crate) fn for_history(&self, name: &SourceName) -> Result<&Source, Error> {
        match self.named.get(name) {
            Some(source) if source.live_since.is_some() => Ok(source),
            Some(_) => Err(Error::NoLiveSince(name.clone())),
            None => Err(Error::Undefined(name.clone())),
        }
    }
}
