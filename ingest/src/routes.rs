//! Which source an address belongs to.

use std::{collections::BTreeMap, sync::Arc};

use hookfold_log::SourceName;

use crate::{Settings, Source};

/// Clones are cheap.
#[derive(Clone)]
pub struct Routes {
    pub(crate) settings: Arc<Settings>,
    moved: Arc<Moved>,
}

struct Moved {
    source_at: BTreeMap<SourceName, SourceName>,
    path_of: BTreeMap<SourceName, SourceName>,
}

impl Routes {
    /// `paths` has each source that does not receive under its own name, with the name that it does receive under.
    pub fn new(settings: Arc<Settings>, paths: impl IntoIterator<Item = (SourceName, SourceName)>) -> Self {
        let path_of: BTreeMap<_, _> = paths.into_iter().collect();
        let source_at = path_of.iter().map(|(source, path)| (path.clone(), source.clone())).collect();
        Self { settings, moved: Arc::new(Moved { source_at, path_of }) }
    }

    pub(crate) fn paths(&self) -> Vec<(SourceName, SourceName)> {
        self.moved.path_of.clone().into_iter().collect()
    }

    pub(crate) fn source_at(&self, path: &str) -> Option<(&SourceName, &Source)> {
        let name = match self.moved.source_at.get(path) {
            Some(name) => name.as_str(),
            None if self.moved.path_of.contains_key(path) => return None,
            None => path,
        };
        self.settings.sources.get_key_value(name)
    }
}
