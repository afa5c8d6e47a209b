//! `[projections.NAME]`: a table or a state machine of the user's own.

use std::path::Path;

use anyhow::{Result, anyhow};
use hookfold_providers::{Catalog, Preset, Projection, ProjectionDefinition};
use itertools::Itertools;
use toml::{Table, Value};

use super::Config;

/// Puts the keys of each projection's preset under its own.
pub(super) fn expand_presets(file: &mut Table, path: &Path) -> Result<()> {
    let projections = file.get_mut("projections").and_then(Value::as_table_mut).into_iter().flatten();
    for (name, own) in projections.filter_map(|(name, own)| Some((name, own.as_table_mut()?))) {
        let Some(wanted) = own.remove("preset") else { continue };
        let preset = wanted.as_str().and_then(Preset::named).ok_or_else(|| {
            let known = Preset::ALL.iter().map(|preset| preset.name).join(", ");
            anyhow!("{}: projections.{name}.preset: use one of: {known}", path.display())
        })?;
        *own = overridden(preset.toml.parse()?, std::mem::take(own));
    }
    Ok(())
}

/// A table such as `fields` is overridden entry by entry.
fn overridden(mut preset: Table, own: Table) -> Table {
    for (key, value) in own {
        match (preset.get_mut(&key), value) {
            (Some(Value::Table(entries)), Value::Table(more)) => entries.extend(more),
            (_, value) => drop(preset.insert(key, value)),
        }
    }
    preset
}

impl Config {
    pub(super) fn declare_projections(&self) -> Result<Catalog> {
        if self.projections.len() > Projection::MAX {
            return Err(self.fault("projections", format!("there may be at most {}; leave some out", Projection::MAX)));
        }
        let mut catalog = self.catalog.clone();
        for (name, definition) in &self.projections {
            let fault =
                |key: &str, advice| self.fault(format!("projections.{name}.{key}").trim_end_matches('.'), advice);
            catalog = catalog.projection(name, definition.clone()).map_err(|it| fault(&it.key, it.advice))?;
            self.check_sources_of(definition).map_err(|advice| fault("sources", advice))?;
        }
        Ok(catalog)
    }

    /// An analyst's file may have no sources, and rely on the log's.
    fn check_sources_of(&self, definition: &ProjectionDefinition) -> Result<(), String> {
        for name in definition.sources().iter().filter(|_| !self.sources.is_empty()) {
            let Some(source) = self.sources.get(name.as_str()) else {
                return Err(format!("there is no source {name:?}; use one of: {}", self.sources.keys().join(", ")));
            };
            if !definition.takes_provider(source.provider) {
                return Err(format!("it takes no {:?} events; leave {name} out, or set `providers`", source.provider));
            }
        }
        Ok(())
    }

    /// Adds the file's name to an error that begins with one of its keys.
    pub fn locate(&self, error: impl Into<anyhow::Error>) -> anyhow::Error {
        let error = error.into();
        if error.to_string().starts_with("projections.") {
            error.context(self.path.display().to_string())
        } else {
            error
        }
    }
}
