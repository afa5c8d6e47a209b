//! Reads definitions from the log.

use std::sync::Arc;

use hookfold_log::{Log, Origin};
use hookfold_projections::Database;
use tokio::sync::watch;

use super::command::Control;
use crate::{
    error::Error,
    sources::{Definitions, Projections, Sources},
};

/// Clones share what they have read.
#[derive(Clone)]
pub(crate) struct Registry {
    /// `None` if the definitions are fixed.
    log: Option<Log>,
    current: watch::Sender<Arc<Definitions>>,
}

impl Registry {
    pub fn of(log: Log) -> Self {
        Self { log: Some(log), current: watch::Sender::default() }
    }

    /// For a copy, all of whose rows must follow from the same definitions.
    pub fn fixed(definitions: Arc<Definitions>) -> Self {
        Self { log: None, current: watch::Sender::new(definitions) }
    }

    /// As they were last read.
    pub fn current(&self) -> Arc<Definitions> {
        self.current.borrow().clone()
    }

    /// As they are in the log now.
    pub async fn refresh(&self) -> Result<Arc<Definitions>, Error> {
        let Some(log) = &self.log else { return Ok(self.current()) };
        let known = self.current();
        let mut definitions = known.clone();
        while let Some(stored) = log.next_definitions(definitions.sequence).await? {
            let newer = Arc::make_mut(&mut definitions);
            newer.sequence = stored.sequence;
            // Anything else on that subject becomes a dead letter.
            if stored.record.origin == Origin::Control
                && let Some(Control::Define(define)) = Control::read(&stored)?
            {
                newer.take_in(define, stored.sequence, stored.record.received_at);
            }
        }
        if !Arc::ptr_eq(&definitions.projections, &known.projections) {
            Arc::make_mut(&mut Arc::make_mut(&mut definitions).projections).declare()?;
        }
        self.current.send_if_modified(|known| {
            let is_newer = definitions.sequence > known.sequence;
            if is_newer {
                definitions.projections.put_in_force();
                *known = definitions;
            }
            is_newer
        });
        Ok(self.current())
    }

    /// With `file` in place of the log's word, for work that writes nothing live.
    pub async fn overlaid_with(&self, file: &Sources) -> Result<Arc<Definitions>, Error> {
        let overlaid = self.refresh().await?.overlaid_with(file)?;
        overlaid.projections.put_in_force();
        Ok(Arc::new(overlaid))
    }

    /// Returns once definitions after this record have been read, by whoever shares the registry.
    pub async fn changed_since(&self, sequence: u64) {
        self.current.subscribe().wait_for(|known| known.sequence > sequence).await.ok();
    }
}

/// Makes the projections known that the tables are folded by, for a reader that does without the log.
pub async fn read_projections(database: &Database) -> Result<(), Error> {
    let mut projections = Projections::default();
    for table in database.own_tables().await? {
        if let Some(definition) = table.definition.and_then(|definition| serde_json::from_value(definition).ok()) {
            projections.define(table.name, Some(definition), 0);
        }
    }
    projections.declare()?;
    projections.put_in_force();
    Ok(())
}
