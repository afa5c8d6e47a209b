//! One table of a configuration file, as a record of definitions holds it.
//!
//! These are stored as JSON. A later release may add keys, and must still read these.

use std::collections::BTreeMap;

use hookfold_log::SourceName;
use hookfold_machines::{
    Kind,
    derived::{Declarations, Entitlements, Sales},
};
use hookfold_providers::{Catalog, Options, Projection, ProjectionDefinition};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    file::{Source, Sources},
    keys::Keys,
    logged::Era,
    policy::{Filters, Retained, Retention},
};

/// `None` removes it.
#[derive(Debug, Clone)]
pub(crate) enum Entry {
    Source(SourceName, Box<Options>),
    Projection(String, Option<Box<ProjectionDefinition>>),
    Sales(String, Option<Sales>),
    Entitlements(String, Option<Entitlements>),
    Destination(String, Option<Filters>),
    Retention(Retained, Option<Retention>),
    /// The version of a machine or a provider that someone has compiled in, by a path such as `machines.parcel`.
    Addition(String, Option<u32>),
}

/// The command: from now on, go by these.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Define {
    sources: BTreeMap<SourceName, Box<Options>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    projections: BTreeMap<String, Option<Box<ProjectionDefinition>>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    sales: BTreeMap<String, Option<Sales>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    entitlements: BTreeMap<String, Option<Entitlements>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    destinations: BTreeMap<String, Option<Filters>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    retention: BTreeMap<Retained, Option<Retention>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    additions: BTreeMap<String, Option<u32>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub eras: BTreeMap<SourceName, Era>,
}

impl Entry {
    pub fn of_source(name: &SourceName, source: &Source) -> Self {
        let provider = Some(source.provider.name().into());
        Self::Source(name.clone(), Box::new(Options { provider, ..source.options.clone() }))
    }

    pub fn of_additions(catalog: &Catalog) -> impl Iterator<Item = Self> {
        catalog.additions().map(|(path, version)| Self::Addition(path, Some(version)))
    }

    /// With the code that decodes and folds their events.
    pub fn of_sources(file: &Sources) -> impl Iterator<Item = Self> {
        Self::of_additions(&file.catalog).chain(file.named.iter().map(|(name, source)| Self::of_source(name, source)))
    }

    pub fn of_projection(projection: &Projection) -> Self {
        Self::Projection(projection.kind().name().into(), Some(Box::new(projection.definition().clone())))
    }

    /// Each with the kind of its rows.
    pub fn of_declarations(declared: &Declarations) -> impl Iterator<Item = (Kind, Self)> {
        let sales = declared.sales.iter().map(|(name, it)| (Kind::SALE, Self::Sales(name.clone(), Some(it.clone()))));
        let entitlements = declared
            .entitlements
            .iter()
            .map(|(name, it)| (Kind::ENTITLEMENT, Self::Entitlements(name.clone(), Some(it.clone()))));
        sales.chain(entitlements)
    }

    /// The sources, the declarations, and then the projections.
    pub fn of_rows(file: &Sources) -> impl Iterator<Item = Self> {
        let declarations = Self::of_declarations(file.catalog.declared()).map(|(_, entry)| entry);
        Self::of_sources(file).chain(declarations).chain(file.catalog.projections().iter().map(Self::of_projection))
    }

    /// Its place in a configuration file.
    pub fn path(&self) -> String {
        match self {
            Self::Source(name, _) => format!("sources.{name}"),
            Self::Projection(name, _) => format!("projections.{name}"),
            Self::Sales(name, _) => format!("sales.{name}"),
            Self::Entitlements(name, _) => format!("entitlements.{name}"),
            Self::Destination(name, _) => format!("destinations.{name}"),
            Self::Retention(what, _) => what.to_string(),
            Self::Addition(path, _) => path.clone(),
        }
    }

    /// `None` for a table that is removed.
    pub fn keys(&self) -> Option<Keys> {
        Some(Keys::of(match self {
            Self::Source(_, definition) => json!(definition),
            Self::Projection(_, definition) => json!(definition.as_ref()?),
            Self::Sales(_, sales) => json!(sales.as_ref()?),
            Self::Entitlements(_, plan) => json!(plan.as_ref()?),
            Self::Destination(_, filters) => {
                // So that adding `events` drops a key, as it drops the changes that the destination is owed.
                let mut keys = json!(filters.as_ref()?);
                let sends_changes = filters.as_ref().is_some_and(|filters| !filters.forwards()).then_some(true);
                keys.as_object_mut()?.insert("sends_changes".into(), sends_changes.into());
                keys
            }
            Self::Retention(_, retention) => json!({"retention": retention}),
            Self::Addition(_, version) => json!({"version": (*version)?}),
        }))
    }
}

impl Define {
    pub fn into_entries(self) -> impl Iterator<Item = Entry> {
        let sources = self.sources.into_iter().map(|(name, it)| Entry::Source(name, it));
        let projections = self.projections.into_iter().map(|(name, it)| Entry::Projection(name, it));
        let destinations = self.destinations.into_iter().map(|(name, it)| Entry::Destination(name, it));
        let retention = self.retention.into_iter().map(|(what, it)| Entry::Retention(what, it));
        let additions = self.additions.into_iter().map(|(path, it)| Entry::Addition(path, it));
        let sales = self.sales.into_iter().map(|(name, it)| Entry::Sales(name, it));
        let entitlements = self.entitlements.into_iter().map(|(name, it)| Entry::Entitlements(name, it));
        additions
            .chain(sources)
            .chain(sales)
            .chain(entitlements)
            .chain(projections)
            .chain(destinations)
            .chain(retention)
    }
}

impl FromIterator<Entry> for Define {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        let mut define = Self::default();
        for entry in entries {
            match entry {
                Entry::Source(name, it) => define.sources.extend([(name, it)]),
                Entry::Projection(name, it) => define.projections.extend([(name, it)]),
                Entry::Sales(name, it) => define.sales.extend([(name, it)]),
                Entry::Entitlements(name, it) => define.entitlements.extend([(name, it)]),
                Entry::Destination(name, it) => define.destinations.extend([(name, it)]),
                Entry::Retention(what, it) => define.retention.extend([(what, it)]),
                Entry::Addition(path, it) => define.additions.extend([(path, it)]),
            }
        }
        define
    }
}
