//! The handle on a running engine.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use hookfold_log::Log;
use hookfold_projections::Database;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use crate::{
    error::Error,
    inspect::{self, ConcernAlerter, DefinitionsWatcher, ProgressWatcher, Readiness, Respondent},
    operator::Operator,
    projector::Leader,
    runtime::{Supervisor, WorkerName},
    sources::{KnownSources, Sources},
    workers::{self, Settings},
};

/// Clones are handles on the same engine.
#[derive(Clone)]
pub struct Engine {
    operator: Operator,
    settings: Arc<Settings>,
}

impl Engine {
    pub fn new(log: Log, database: Database, settings: Settings) -> Self {
        let operator = Operator::new(log, database, settings.sources.clone(), settings.batch_size);
        Self { operator, settings: Arc::new(settings) }
    }

    /// A handle whose queries use connections of their own.
    pub fn for_readers(&self) -> Self {
        let mut engine = self.clone();
        engine.operator.commands.live.database = self.database().with_own_pool();
        engine
    }

    /// A handle with new settings, and the same connections and health.
    pub fn with_settings(&self, settings: Settings) -> Self {
        let mut operator = self.operator.clone();
        operator.commands.live = operator.live().with_settings(settings.sources.clone(), settings.batch_size);
        Self { operator, settings: Arc::new(settings) }
    }

    /// Runs until `stop`, and finishes the batch in hand. Fails only if waiting cannot help.
    pub async fn run(&self, stop: CancellationToken) -> Result<(), Error> {
        let live = self.operator.live();
        let health = &self.operator.signals.health;
        // A reload runs the engine again, and must not make it unready.
        let is_first_run = !self.operator.commands.is_engine.swap(true, Relaxed);
        if is_first_run {
            health.starting(&WorkerName::Projector);
            for warning in live.database.url_warnings() {
                tracing::warn!("{warning}");
            }
        }
        let _listening = self.operator.listen().await?;
        let mut watchers = Supervisor::new(health.clone());
        watchers.start(ProgressWatcher { readiness: self.readiness() });
        watchers.start(Respondent { readiness: self.readiness() });
        watchers.start(ConcernAlerter { live: live.clone(), alerts: self.settings.alerts.clone() });

        let mut leader = Leader::new(live.clone(), health.clone(), stop);
        let waiting = leader.start(&self.settings.policy).await?;
        // Only now that this engine's file has had its say, or it would seem to have fallen behind.
        watchers.start(DefinitionsWatcher {
            live: live.clone(),
            policy: self.settings.policy.clone(),
            waiting: Arc::new(Mutex::new(waiting)),
        });
        leader.run(|fence| workers::start(&self.operator, &self.settings, fence)).await
    }

    /// Reads and repairs over this engine's connections.
    pub fn operator(&self) -> &Operator {
        &self.operator
    }

    /// Those of its settings. The log's definitions decide the rows.
    pub fn sources(&self) -> &Sources {
        &self.settings.sources
    }

    /// Its own sources, and those that only the log still has.
    pub fn known_sources(&self) -> KnownSources {
        self.operator.known_sources()
    }

    pub fn log(&self) -> &Log {
        self.operator.log()
    }

    pub fn database(&self) -> &Database {
        self.operator.database()
    }

    /// Ready means that both servers answer, that neither the fold nor the relay is failing, and that no record
    /// waits behind a checkpoint that stands still. A standby is ready while the active engine works.
    pub async fn check_ready(&self) -> Result<(), String> {
        self.readiness().check().await.map_err(|unready| unready.to_string())
    }

    /// A line for each worker that is failing and that does not make the engine unready, such as a destination.
    pub fn failing_workers(&self) -> Vec<String> {
        self.operator.signals.health.other_faults()
    }

    /// While a server is away the gauges keep their values, and `hookfold.engine.ready` is 0.
    pub async fn record_gauges(&self) {
        inspect::record_gauges(&self.readiness(), self.sources()).await;
    }

    fn readiness(&self) -> Readiness {
        Readiness {
            log: self.log().clone(),
            database: self.database().clone(),
            registry: self.operator.live().registry.clone(),
            health: self.operator.signals.health.clone(),
        }
    }
}
