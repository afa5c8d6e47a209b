//! Keeps the counts behind the console's charts and the sources' habits.

use std::time::Duration;

use hookfold_projections::Database;
use tokio::time::sleep;

use crate::{
    error::Error,
    runtime::{Heartbeat, Worker, WorkerName},
};

const COUNT_EVERY: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) struct TrafficCounter {
    pub database: Database,
}

impl Worker for TrafficCounter {
    const HUNG_AFTER: Option<Duration> = Some(Duration::from_mins(2));

    fn name(&self) -> WorkerName {
        WorkerName::Traffic
    }

    async fn run(self, heartbeat: Heartbeat) -> Result<(), Error> {
        loop {
            let has_more = self.database.count_traffic().await?;
            heartbeat.working();
            if !has_more {
                sleep(COUNT_EVERY).await;
            }
        }
    }
}
