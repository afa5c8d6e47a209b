//! Decodes stored events again, with today's code and configuration.

use chrono::Utc;
use hookfold_projections::{self as projections, Counts, Difference, EventFilter};

use super::correction::Corrector;
use crate::{
    Engine, Error,
    control::{Control, MAX_NAMED, add_counts},
};

#[derive(Default)]
pub struct Replayed {
    pub events: usize,
    pub changed: Counts,
}

impl Engine {
    pub async fn replay(&self, filter: &EventFilter) -> Result<Replayed, Error> {
        self.catch_up().await?;
        self.replay_by(filter, async |sequences| self.command(vec![Control::Replay { sequences }]).await).await
    }

    /// Hands over each row that a replay would change, and changes none.
    pub async fn preview_replay<E: From<Error> + From<projections::Error>>(
        &self,
        filter: &EventFilter,
        mut each: impl FnMut(Difference) -> Result<(), E>,
    ) -> Result<Replayed, E> {
        self.replay_by(filter, async |sequences| {
            let events = self.redecode(&sequences, futures_util::future::ok).await?;
            let mut corrector = Corrector::preview(self.sources());
            let correction = corrector.redecode(&mut self.database.begin_reading().await?, &events).await?;
            correction.differences.into_iter().try_for_each(&mut each)?;
            Ok(corrector.counts)
        })
        .await
    }

    async fn replay_by<E: From<projections::Error>>(
        &self,
        filter: &EventFilter,
        mut replay: impl AsyncFnMut(Vec<u64>) -> Result<Counts, E>,
    ) -> Result<Replayed, E> {
        // Without an end, a replay would chase live traffic.
        let filter = EventFilter { received_until: filter.received_until.or(Some(Utc::now())), ..filter.clone() };
        let (mut replayed, mut after) = (Replayed::default(), 0);
        loop {
            let sequences = self.database.sequences(&filter, after, MAX_NAMED).await?;
            let Some(&last) = sequences.last() else { return Ok(replayed) };
            replayed.events += sequences.len();
            add_counts(&mut replayed.changed, replay(sequences).await?);
            after = last;
        }
    }
}
