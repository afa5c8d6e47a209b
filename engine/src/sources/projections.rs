//! Users' own projections, as the log defines them. One that leaves the file is folded on, until it is dropped.

use std::collections::{BTreeMap, BTreeSet};

use hookfold_machines::{Kind, kind::InForce};
use hookfold_providers::{Projection, ProjectionDefinition, Provider};

use crate::error::Error;

#[derive(Debug, Clone, Default)]
pub(crate) struct Projections {
    /// By name, oldest first, each with the sequence of its record.
    versions: BTreeMap<String, Vec<(ProjectionDefinition, u64)>>,
    dropped: BTreeSet<String>,
    /// By name, the sequence of the record since which it gives the states that it does now.
    states_since: BTreeMap<String, u64>,
    /// As of the last [`Projections::declare`].
    current: Vec<Projection>,
}

impl Projections {
    /// `None` drops it.
    pub fn define(&mut self, name: String, definition: Option<ProjectionDefinition>, sequence: u64) {
        let Some(definition) = definition else {
            self.dropped.insert(name);
            return;
        };
        let versions = self.versions.entry(name.clone()).or_default();
        if self.dropped.remove(&name) {
            versions.clear();
        }
        if !versions.last().is_some_and(|(last, _)| definition.gives_states_of(last)) {
            self.states_since.insert(name, sequence);
        }
        versions.push((definition, sequence));
    }

    /// Whether one of that name is defined, and gives other rows.
    pub fn would_change(&self, name: &str, definition: &ProjectionDefinition) -> bool {
        let current =
            self.versions.get(name).and_then(|versions| versions.last()).filter(|_| !self.dropped.contains(name));
        current.is_some_and(|(current, _)| !current.gives_rows_of(definition))
    }

    /// Whether the record came after the projection began to give the states that it does now.
    pub fn is_news(&self, kind: Kind, sequence: u64) -> bool {
        self.states_since.get(kind.name()).is_some_and(|since| sequence > *since)
    }

    /// Gives each its kind. So that the feed's old changes can be read, a dropped one has a kind too.
    pub fn declare(&mut self) -> Result<(), Error> {
        self.current.clear();
        for (name, definition) in self.versions.iter().filter_map(|(name, versions)| Some((name, &versions.last()?.0)))
        {
            let projection = Projection::new(name, definition.clone());
            let projection = projection.map_err(|cause| Error::BadProjection(name.clone(), cause))?;
            if !self.dropped.contains(name) {
                self.current.push(projection);
            }
        }
        Ok(())
    }

    pub fn current(&self) -> &[Projection] {
        &self.current
    }

    pub fn named(&self, name: &str) -> Option<&Projection> {
        self.current.iter().find(|projection| projection.kind().name() == name)
    }

    pub fn is_dropped(&self, name: &str) -> bool {
        self.dropped.contains(name)
    }

    pub fn kinds(&self) -> Vec<Kind> {
        self.current.iter().map(Projection::kind).collect()
    }

    pub fn put_in_force(&self) -> InForce {
        Kind::put_in_force(&self.kinds())
    }

    pub fn current_of(&self, source: &str, provider: Provider) -> Vec<&ProjectionDefinition> {
        self.current.iter().map(Projection::definition).filter(|it| it.takes_source(source, provider)).collect()
    }

    /// With those that they have replaced, up to the definitions in this record.
    pub fn all_versions_of(&self, source: &str, provider: Provider, through: u64) -> Vec<&ProjectionDefinition> {
        let kept = self.versions.iter().filter(|(name, _)| !self.dropped.contains(*name));
        let versions = kept.flat_map(|(_, versions)| versions).filter(|(_, sequence)| *sequence <= through);
        versions.map(|(definition, _)| definition).filter(|it| it.takes_source(source, provider)).collect()
    }
}
