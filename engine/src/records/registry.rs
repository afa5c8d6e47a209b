//! Reads definitions from the log, and decides when a file's may be appended to it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use hookfold_log::{Log, Origin, Record, SourceName};
use hookfold_projections::Database;
use hookfold_providers::{Projection, ProjectionDefinition};
use sha2::{Digest, Sha256};
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use super::command::Control;
use crate::{
    error::Error,
    origin,
    sources::{Definition, Definitions, Projections, Sources},
};

/// So that a record stays far below the size of a NATS message.
const SOURCES_A_RECORD: usize = 100;
/// Longer than a standby takes to notice a free lease.
const NO_TAKEOVER: Duration = Duration::from_millis(400);
/// Longer than the lease of an engine that has died.
const NO_LAPSE: Duration = Duration::from_millis(3500);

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
                && let Some(Control::Define { sources, projections }) = Control::read(&stored)?
            {
                sources.into_iter().for_each(|(name, definition)| newer.define(name, definition));
                for (name, definition) in projections {
                    Arc::make_mut(&mut newer.projections).define(name, definition);
                }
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

    /// Makes the file's definitions the log's, as an engine does when it starts.
    pub async fn adopt(&self, file: &Sources) -> Result<(), Error> {
        let logged = self.refresh().await?;
        for difference in logged.differences(file).iter().filter(|line| line.starts_with("sources.")) {
            tracing::warn!("the file's definition takes over: {difference}. `hookfold rebuild` applies it to history");
        }
        self.append(logged.news_in(file)).await
    }

    /// As [`Registry::adopt`], for those of `wanted` that have their tables. Returns the others, each with the reason.
    pub async fn adopt_projections(
        &self,
        wanted: Vec<&Projection>,
        database: &Database,
    ) -> Result<Vec<(Projection, Error)>, Error> {
        use hookfold_projections::Error::{ChangedType, NoOwnTable, TableTaken};
        let mut waiting = Vec::new();
        for projection in wanted {
            let name = projection.kind().name();
            let logged = self.refresh().await?.projections.clone();
            if logged.named(name) == Some(projection) {
                continue;
            }
            match database.check_own_table(projection.kind()).await {
                Err(cause @ (NoOwnTable(_) | ChangedType { .. } | TableTaken(_))) => {
                    waiting.push((projection.clone(), cause.into()))
                }
                Err(error) => return Err(error.into()),
                Ok(()) if logged.named(name).is_none() && logged.current().len() >= Projection::MAX => {
                    waiting.push((projection.clone(), Error::TooManyProjections(name)));
                }
                Ok(()) => self.append_projection(name, Some(projection.definition().clone())).await?,
            }
        }
        Ok(waiting)
    }

    pub async fn drop_projection(&self, name: &str) -> Result<(), Error> {
        self.append_projection(name, None).await
    }

    /// Appends only the definitions that the log lacks, so it changes none.
    pub async fn adopt_missing(&self, file: &Sources) -> Result<(), Error> {
        self.append(self.refresh().await?.missing_from_log(file)).await
    }

    /// For a command that writes. Beside an active engine, its file must not contradict the log.
    /// With none, the command stands in for a starting engine.
    pub async fn agree_with(&self, file: &Sources, database: Option<&Database>) -> Result<(), Error> {
        let Some(log) = &self.log else { return Ok(()) };
        let logged = self.refresh().await?;
        if logged.news_in(file).is_empty() && logged.projections_new_in(file).is_empty() {
            return Ok(());
        }
        let has_engine = match database {
            Some(database) => {
                // Definitions must not go into a log that the tables do not come from.
                origin::check_live(database).await?;
                origin::check(log, database).await?;
                has_active_engine(database).await?
            }
            None => log.is_engine_broadcasting().await?,
        };
        if !has_engine {
            if let Some(database) = database {
                self.adopt_projections(logged.projections_new_in(file), database).await?;
            }
            return self.adopt(file).await;
        }
        match self.refresh().await?.differences(file) {
            differences if differences.is_empty() => Ok(()),
            differences => Err(Error::DefinitionsDiffer(differences)),
        }
    }

    async fn append(&self, definitions: Vec<(SourceName, Definition)>) -> Result<(), Error> {
        for chunk in definitions.chunks(SOURCES_A_RECORD) {
            self.append_record(&Control::Define {
                sources: chunk.iter().cloned().collect(),
                projections: BTreeMap::new(),
            })
            .await?;
        }
        Ok(())
    }

    async fn append_projection(&self, name: &str, definition: Option<ProjectionDefinition>) -> Result<(), Error> {
        self.append_record(&Control::Define {
            sources: BTreeMap::new(),
            projections: [(name.into(), definition)].into(),
        })
        .await
    }

    async fn append_record(&self, definitions: &Control) -> Result<(), Error> {
        let Some(log) = &self.log else { return Ok(()) };
        let body = definitions.to_body();
        // Engines that start together with one file make one record.
        let digest: String = Sha256::digest(&body).iter().take(16).map(|byte| format!("{byte:02x}")).collect();
        let key = format!("{}-{digest}", self.current().sequence);
        let appended = log.append(&Record::of_definitions(&key, body)).await?;
        tracing::info!(sequence = appended.sequence, "appended definitions to the log");
        self.refresh().await.map(drop)
    }
}

/// Makes the projections known that the tables are folded by, for a reader that does without the log.
pub async fn read_projections(database: &Database) -> Result<(), Error> {
    let mut projections = Projections::default();
    for table in database.own_tables().await? {
        if let Some(definition) = table.definition.and_then(|definition| serde_json::from_value(definition).ok()) {
            projections.define(table.name, Some(definition));
        }
    }
    projections.declare()?;
    projections.put_in_force();
    Ok(())
}

/// One look could catch the lease of a dead engine, or the moment between two live ones.
async fn has_active_engine(database: &Database) -> Result<bool, Error> {
    let began = Instant::now();
    let mut free_since = None;
    loop {
        if !database.is_engine_at_work().await? {
            if free_since.get_or_insert_with(Instant::now).elapsed() > NO_TAKEOVER {
                return Ok(false);
            }
        } else if free_since.is_some() || began.elapsed() > NO_LAPSE {
            return Ok(true);
        }
        sleep(Duration::from_millis(50)).await;
    }
}
