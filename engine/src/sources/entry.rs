//! One table of a configuration file, as a record of definitions holds it.
//!
//! These are stored as JSON. A later release may add keys, and must still read these.

use std::collections::BTreeMap;

use hookfold_log::SourceName;
use hookfold_providers::{Projection, ProjectionDefinition};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    definition::{Definition, Era},
    file::Sources,
    keys::Keys,
    policy::{Filters, Retained, Retention},
};

/// `None` removes it.
#[derive(Debug, Clone)]
pub(crate) enum Entry {
    Source(SourceName, Box<Definition>),
    Projection(String, Option<Box<ProjectionDefinition>>),
    Destination(String, Option<Filters>),
    Retention(Retained, Option<Retention>),
}

/// The command: from now on, go by these.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Define {
    sources: BTreeMap<SourceName, Box<Definition>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    projections: BTreeMap<String, Option<Box<ProjectionDefinition>>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    destinations: BTreeMap<String, Option<Filters>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    retention: BTreeMap<Retained, Option<Retention>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub eras: BTreeMap<SourceName, Era>,
}

impl Entry {
    pub fn of_sources(file: &Sources) -> impl Iterator<Item = Self> {
        file.named.iter().map(|(name, source)| Self::Source(name.clone(), Box::new(source.into())))
    }

    pub fn of_projection(projection: &Projection) -> Self {
        Self::Projection(projection.kind().name().into(), Some(Box::new(projection.definition().clone())))
    }

    /// The sources, and then the projections.
    pub fn of_rows(file: &Sources) -> impl Iterator<Item = Self> {
        Self::of_sources(file).chain(file.projections.iter().map(Self::of_projection))
    }

    /// Its place in a configuration file.
    pub fn path(&self) -> String {
        match self {
            Self::Source(name, _) => format!("sources.{name}"),
            Self::Projection(name, _) => format!("projections.{name}"),
            Self::Destination(name, _) => format!("destinations.{name}"),
            Self::Retention(what, _) => what.to_string(),
        }
    }

    /// `None` for a table that is removed.
    pub fn keys(&self) -> Option<Keys> {
        Some(Keys::of(match self {
            Self::Source(_, definition) => json!(definition),
            Self::Projection(_, definition) => json!(definition.as_ref()?),
            Self::Destination(_, filters) => json!(filters.as_ref()?),
            Self::Retention(_, retention) => json!({"retention": retention}),
        }))
    }
}

impl Define {
    pub fn into_entries(self) -> impl Iterator<Item = Entry> {
        let sources = self.sources.into_iter().map(|(name, it)| Entry::Source(name, it));
        let projections = self.projections.into_iter().map(|(name, it)| Entry::Projection(name, it));
        let destinations = self.destinations.into_iter().map(|(name, it)| Entry::Destination(name, it));
        let retention = self.retention.into_iter().map(|(what, it)| Entry::Retention(what, it));
        sources.chain(projections).chain(destinations).chain(retention)
    }
}

impl FromIterator<Entry> for Define {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        let mut define = Self::default();
        for entry in entries {
            match entry {
                Entry::Source(name, it) => define.sources.extend([(name, it)]),
                Entry::Projection(name, it) => define.projections.extend([(name, it)]),
                Entry::Destination(name, it) => define.destinations.extend([(name, it)]),
                Entry::Retention(what, it) => define.retention.extend([(what, it)]),
            }
        }
        define
    }
}
