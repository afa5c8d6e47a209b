//! Drops old changes from the stream and from the outbox.
//!
//! Invariant: age counts from publication, so what is unpublished is never dropped. Nor is what a
//! destination has yet to take.

use std::time::Duration;

use hookfold_projections::Fence;
use itertools::Itertools;
use opentelemetry::{KeyValue, global};
use tokio::time::sleep;

use super::relay::cursor_of;
use crate::{Engine, Error};

impl Engine {
    pub(crate) async fn retain_changes(&self, fence: &Fence, working: impl Fn()) -> Result<(), Error> {
        let retention = self.settings.change_retention;
        let names = self.settings.destinations.iter().map(|it| it.name.as_str()).collect_vec();
        self.database.keep_destinations(fence, &names).await?;
        loop {
            self.note_relayed().await?;
            self.warn_of_slow_subscribers(retention).await?;
            if let Some(mut through) = self.log.trim_feed(retention).await?.as_ref().and_then(cursor_of) {
                for destination in &self.settings.destinations {
                    through = through.min(self.pushed(destination).await?);
                }
                self.database.prune_changes(fence, through).await?;
            }
            working();
            sleep((retention / 20).min(Duration::from_secs(60))).await;
        }
    }

    async fn warn_of_slow_subscribers(&self, retention: Duration) -> Result<(), Error> {
        let meter = global::meter("hookfold");
        let gauge = meter.f64_gauge("hookfold.feed.retention_used");
        let gauge = gauge.with_description("A consumer's oldest unread change, as a share of the retention").build();
        for subscriber in self.log.feed_subscribers().await? {
            let used = subscriber.behind.div_duration_f64(retention);
            if used > 0.75 {
                tracing::warn!(
                    consumer = subscriber.name,
                    seconds_left = retention.saturating_sub(subscriber.behind).as_secs(),
                    "a consumer is about to lose changes; start its service, raise changes.retention, or delete it"
                );
            }
            gauge.record(used, &[KeyValue::new("consumer", subscriber.name)]);
        }
        Ok(())
    }
}
