//! The workers that every engine runs, active or not.

use std::{sync::Arc, time::Duration};

use hookfold_providers::Projection;
use itertools::Itertools;
use tokio::{sync::Mutex, time::sleep};

use super::{checkup::EngineReport, readiness::Readiness};
use crate::{
    error::Error,
    projector::Tables,
    runtime::{Heartbeat, QUICK_ROUND, Worker, WorkerName},
};

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Times a stall, so that the first to ask is told of it, and not only the second.
#[derive(Clone)]
pub(crate) struct ProgressWatcher {
    pub readiness: Readiness,
}

impl Worker for ProgressWatcher {
    const HUNG_AFTER: Option<Duration> = QUICK_ROUND;

    fn name(&self) -> WorkerName {
        WorkerName::Progress
    }

    async fn run(self, heartbeat: Heartbeat) -> Result<(), Error> {
        loop {
            // Whoever asks is told of a server that is away.
            self.readiness.time_waited().await.ok();
            heartbeat.working();
            sleep(LOOK_EVERY).await;
        }
    }
}

/// Tells whoever asks which of this engine's workers are failing.
#[derive(Clone)]
pub(crate) struct Respondent {
    pub readiness: Readiness,
}

impl Worker for Respondent {
    const HUNG_AFTER: Option<Duration> = None;

    fn name(&self) -> WorkerName {
        WorkerName::Reports
    }

    async fn run(self, heartbeat: Heartbeat) -> Result<(), Error> {
        let Readiness { log, health, .. } = &self.readiness;
        heartbeat.working();
        Ok(log.give_reports(|| EngineReport { faults: health.failures() }).await?)
    }
}

/// Keeps the registry up to date, and fails while this engine's file disagrees with it.
#[derive(Clone)]
pub(crate) struct DefinitionsWatcher {
    pub live: Tables,
    /// The file's projections that are to be appended to the log as soon as they have their tables.
    pub waiting: Arc<Mutex<Vec<Projection>>>,
}

impl Worker for DefinitionsWatcher {
    const HUNG_AFTER: Option<Duration> = QUICK_ROUND;

    fn name(&self) -> WorkerName {
        WorkerName::Definitions
    }

    async fn run(self, heartbeat: Heartbeat) -> Result<(), Error> {
        let mut compared = None;
        let mut differences = Vec::new();
        loop {
            let obstacles = self.adopt_waiting().await?;
            let definitions = self.live.registry.refresh().await?;
            // A reload starts this worker anew, so only the log can change under it.
            if compared != Some(definitions.sequence) {
                compared = Some(definitions.sequence);
                differences = definitions.differences(&self.live.sources);
            }
            if !obstacles.is_empty() {
                heartbeat.failing(&obstacles.iter().take(10).join("; "));
            } else if differences.is_empty() {
                heartbeat.working();
            } else {
                heartbeat.failing(&format!(
                    "this engine's file has fallen behind, and it folds by the log: {}. Update the file before \
                     a restart or a reload, which would make it the log's word",
                    differences.iter().take(10).join("; ")
                ));
            }
            sleep(LOOK_EVERY).await;
        }
    }
}

impl DefinitionsWatcher {
    /// Returns why the others still wait.
    async fn adopt_waiting(&self) -> Result<Vec<Error>, Error> {
        let mut waiting = self.waiting.lock().await;
        let left = self.live.registry.adopt_projections(waiting.iter().collect(), &self.live.database).await?;
        let obstacles;
        (*waiting, obstacles) = left.into_iter().unzip();
        Ok(obstacles)
    }
}
