//! The sources and the projections of a configuration file.

use std::collections::BTreeMap;

use hookfold_log::SourceName;
use hookfold_providers::{Catalog, Options, Provider};
use serde::Deserialize;

use crate::error::Error;

/// What the fold needs to know of a source.
#[derive(Debug, Clone)]
pub struct Source {
    pub provider: Provider,
    pub options: Options,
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
    pub named: BTreeMap<SourceName, Source>,
    /// What the program has compiled in, and the file's projections.
    pub catalog: Catalog,
}

impl Sources {
    pub fn names(&self) -> impl Iterator<Item = &SourceName> {
        self.named.keys()
    }

    /// It decides no row, so it is no part of a definition.
    pub(crate) fn refetch_policy(&self, name: &SourceName) -> Refetch {
        self.named.get(name).map(|source| source.refetch).unwrap_or_default()
    }

    /// Fails unless old events may be brought into the source. Without `live_since`, services would take them for news.
    pub fn for_history(&self, name: &SourceName) -> Result<&Source, Error> {
        match self.named.get(name) {
            Some(source) if source.options.live_since.is_some() => Ok(source),
            Some(_) => Err(Error::NoLiveSince(name.clone())),
            None => Err(Error::Undefined(name.clone())),
        }
    }
}
