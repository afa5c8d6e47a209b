//! Which states are news to services, as of one record.

use std::{collections::HashSet, sync::Arc};

use hookfold_machines::{Horizon, Kind, Since};

use crate::sources::{Definitions, Stage};

#[derive(Clone)]
pub(super) struct News {
    pub definitions: Arc<Definitions>,
    /// The machines that lack their history, and so cannot tell a new state from an old one.
    pub unfilled: HashSet<Kind>,
}

impl News {
    pub fn horizon(&self, source: &str, kind: Kind, stage: Stage) -> Horizon {
        let horizon = self.definitions.horizon(source, kind, stage);
        if self.unfilled.contains(&kind) { Horizon { every_state: Since::Never, ..horizon } } else { horizon }
    }
}
