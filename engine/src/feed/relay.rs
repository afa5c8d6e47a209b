//! Publishes the outbox to NATS, in order and with no gap.
//!
//! Invariant: the relay's position lives in NATS, so a database that was restored or rebuilt
//! announces nothing twice.

use std::time::{Duration, Instant};

use hookfold_log::{FeedMessage, Span};
use hookfold_projections::{ChangeFilter, ChangeRow};
use opentelemetry::trace::SpanKind;

use super::{
    cloud_event::CloudEvent,
    outbox::{Follower, Outbox},
    published::{Extent, cursor_of, last_published},
    push, trace,
};
use crate::{
    error::Error,
    records::Registry,
    runtime::{Committed, Heartbeat, QUICK_ROUND, Worker, WorkerName},
};

const PAGE: u16 = 1000;
const NOTE_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Relay {
    pub outbox: Outbox,
    pub committed: Committed,
    pub registry: Registry,
}

impl Worker for Relay {
    const HUNG_AFTER: Option<Duration> = QUICK_ROUND;

    fn name(&self) -> WorkerName {
        WorkerName::Relay
    }

    async fn run(self, heartbeat: Heartbeat) -> Result<(), Error> {
        let log = &self.outbox.log;
        // First, or publishing would move the place where a new destination starts.
        push::register_all(log, &self.registry.refresh().await?.policy).await?;
        let mut end = log.feed_end().await?;
        let mut extent = Extent::open(log).await?;
        let start = last_published(log, &end).await?;
        let mut follower = self.outbox.resume("relay", start, ChangeFilter::default()).await?;
        let mut noted_at = Instant::now();
        loop {
            let changes = self.outbox.unannounced(self.next_changes(&mut follower).await?).await?;
            let (messages, spans): (_, Vec<_>) = changes.into_iter().map(message).unzip();
            if let Err(error) = log.extend_feed(&mut end, messages).await {
                spans.iter().flatten().for_each(|span| span.fail(&error));
                return Err(error.into());
            }
            heartbeat.working();

            let read = follower.cursor();
            let is_past_stream = read.record() > cursor_of(&end).unwrap_or_default().record();
            if is_past_stream
                && noted_at.elapsed() > NOTE_EVERY
                && let Some(&known) = extent.get()
            {
                log.save(&mut extent, Extent { read: read.max(known.read), ..known }).await?;
                noted_at = Instant::now();
            }
        }
    }
}

impl Relay {
    async fn next_changes(&self, follower: &mut Follower) -> Result<Vec<ChangeRow>, Error> {
        follower.ready().await;
        let Some(batch) = self.committed.take_after(follower.cursor()) else {
            return Ok(follower.page(PAGE).await?.changes);
        };
        follower.pass(batch.through);
        Ok(batch.changes)
    }
}

fn message(change: ChangeRow) -> (FeedMessage, Option<Span>) {
    let change = CloudEvent::from(change);
    let body = change.to_json().into();
    let span = trace::sending(&change, "publish", SpanKind::Producer);
    let source = change.data.source;
    let kind = change.data.kind;
    let cursor = change.cursor.to_string();
    if let Some(span) = &span {
        span.note_nats("send", format_args!("hookfold.changes.{source}.{kind}"));
    }
    (FeedMessage { source, kind, cursor, traceparent: span.as_ref().and_then(Span::traceparent), body }, span)
}
