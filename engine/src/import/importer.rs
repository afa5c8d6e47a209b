//! Appends history in bulk: from files, or from a provider's API.
//!
//! Invariant: it appends only to a source that the engine folds as the caller expects, and never so far
//! ahead of the engine that live events wait behind it.

use std::sync::Arc;

use futures_util::future::try_join_all;
use hookfold_log::{Appended, Appender, Log, Pace, Record};
use hookfold_projections::Database;

use super::policy::Importable;
use crate::{
    error::Error,
    records::{Adoption, Registry},
    sources::{Definitions, Sources},
};

pub struct Importer {
    appender: Appender,
    pace: Pace,
    definitions: Arc<Definitions>,
}

impl Importer {
    /// How many records are worth giving to [`Importer::append`] at once.
    pub const BATCH: usize = 250;

    /// Fails beside an active engine if `sources` contradict the log. With no `database`, it listens for an engine.
    pub async fn begin(log: &Log, database: Option<&Database>, sources: &Sources) -> Result<Self, Error> {
        let registry = Registry::of(log.clone(), &sources.catalog);
        Adoption { log, registry: &registry }.agree_with(sources, database).await?;
        Ok(Self { appender: log.appender(), pace: log.pace().await?, definitions: registry.current() })
    }

    pub async fn append(&mut self, batch: Vec<Importable>) -> Result<Vec<Appended>, Error> {
        let records: Vec<_> = batch.into_iter().map(Importable::into_record).collect();
        self.append_records(&records).await
    }

    pub(crate) async fn append_records(&mut self, records: &[Record]) -> Result<Vec<Appended>, Error> {
        if let Some(record) = records.iter().find(|record| !self.definitions.has(record.source.as_str())) {
            return Err(Error::Undefined(record.source.clone()));
        }
        let appended = try_join_all(records.iter().map(|record| self.appender.append(record))).await?;
        let newest = appended.iter().map(|it| it.sequence).max().unwrap_or(0);
        self.pace.wait_for_engine(newest).await;
        Ok(appended)
    }
}
