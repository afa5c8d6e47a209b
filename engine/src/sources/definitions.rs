//! The definitions of sources and projections, which are records in the log.
//!
//! Invariant: live rows are decided by the log's newest definitions, and never by the file of whoever
//! happens to be folding. A source that leaves the file keeps its last one.

use std::{collections::BTreeMap, sync::Arc};

use hookfold_log::SourceName;
use hookfold_machines::{Horizon, Kind};
use hookfold_providers::{Options, Projection};

use super::{
    definition::{Definition, differences},
    projections::Projections,
    source::Sources,
};
use crate::error::Error;

/// The definitions as of one record of the log.
#[derive(Debug, Clone, Default)]
pub(crate) struct Definitions {
    /// Of the newest record that holds any.
    pub sequence: u64,
    sources: BTreeMap<SourceName, Defined>,
    /// It is replaced only when one of them changes.
    pub projections: Arc<Projections>,
    /// For a source that has events and no definition.
    defaults: Options,
}

#[derive(Debug, Clone)]
struct Defined {
    current: Definition,
    /// Oldest first, and ending with the current one.
    versions: Vec<Options>,
}

impl Definitions {
    pub fn define(&mut self, name: SourceName, definition: Definition) {
        let mut versions = self.sources.remove(&name).map(|defined| defined.versions).unwrap_or_default();
        versions.push(definition.options());
        self.sources.insert(name, Defined { current: definition, versions });
    }

    /// With a caller's file in place of the log's word, for work that writes nothing live.
    pub fn overlaid_with(&self, file: &Sources) -> Result<Self, Error> {
        let mut overlaid = self.clone();
        Definition::all_in(file).for_each(|(name, definition)| overlaid.define(name.clone(), definition));
        let projections = Arc::make_mut(&mut overlaid.projections);
        for projection in file.projections() {
            projections.define(projection.kind().name().into(), Some(projection.definition().clone()));
        }
        projections.declare()?;
        Ok(overlaid)
    }

    pub fn names(&self) -> impl Iterator<Item = &SourceName> {
        self.sources.keys()
    }

    pub fn get(&self, source: &str) -> Option<&Definition> {
        self.sources.get(source).map(|defined| &defined.current)
    }

    pub fn has(&self, source: &str) -> bool {
        self.sources.contains_key(source)
    }

    pub fn options(&self, source: &str) -> &Options {
        self.versions(source).last().unwrap_or(&self.defaults)
    }

    /// Empty for a source with no definition.
    pub fn versions(&self, source: &str) -> &[Options] {
        self.sources.get(source).map_or(&[], |defined| &defined.versions)
    }

    pub fn horizon(&self, source: &str, kind: Kind) -> Horizon {
        let of = |definition: &Definition| {
            Horizon::new(definition.live_since, definition.announce_since.get(kind.name()).copied())
        };
        self.get(source).map(of).unwrap_or_default()
    }

    /// The file's definitions that the log lacks.
    pub fn missing_from_log(&self, file: &Sources) -> Vec<(SourceName, Definition)> {
        let missing = Definition::all_in(file).filter(|(name, _)| !self.has(name.as_str()));
        missing.map(|(name, definition)| (name.clone(), definition)).collect()
    }

    /// The file's definitions that the log lacks, or has in another form.
    pub fn news_in(&self, file: &Sources) -> Vec<(SourceName, Definition)> {
        let is_known = |name: &SourceName, definition: &Definition| {
            self.get(name.as_str()).is_some_and(|logged| differences(logged, definition).is_empty())
        };
        let news = Definition::all_in(file).filter(|(name, definition)| !is_known(name, definition));
        news.map(|(name, definition)| (name.clone(), definition)).collect()
    }

    /// As [`Definitions::news_in`].
    pub fn projections_new_in<'a>(&self, file: &'a Sources) -> Vec<&'a Projection> {
        let is_known = |it: &Projection| self.projections.named(it.kind().name()) == Some(it);
        file.projections().iter().filter(|projection| !is_known(projection)).collect()
    }

    /// A line for each key that the file and the log disagree on.
    pub fn differences(&self, file: &Sources) -> Vec<String> {
        let mut lines = Vec::new();
        for (name, definition) in Definition::all_in(file) {
            let found = self.get(name.as_str()).map(|logged| differences(logged, &definition)).unwrap_or_default();
            lines.extend(found.into_iter().map(|difference| format!("sources.{name}.{difference}")));
        }
        for projection in file.projections() {
            let name = projection.kind().name();
            let found =
                self.projections.named(name).map(|logged| differences(logged.definition(), projection.definition()));
            lines.extend(found.into_iter().flatten().map(|difference| format!("projections.{name}.{difference}")));
        }
        lines
    }
}
