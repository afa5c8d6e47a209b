//! Publishes the outbox to NATS, in order and with no gap.
//!
//! Invariant: the relay's position lives in NATS, so a database that was restored or rebuilt, and
//! that works out the same changes again, announces none of them twice.

use hookfold_log::{FeedMessage, FeedPlace, Position, Span};
use hookfold_projections::{ChangeFilter, ChangeRow, Cursor};
use opentelemetry::trace::SpanKind;

use crate::{CloudEvent, Engine, Error, trace};

const PAGE: u16 = 1000;

impl Engine {
    pub(crate) async fn relay(&self, working: impl Fn()) -> Result<(), Error> {
        let mut end = self.log.feed_end().await?;
        let mut follower = self.resume("relay", self.relayed(&end).await?, ChangeFilter::default()).await?;
        loop {
            let changes = self.unheard(follower.next(PAGE).await?).await?;
            let (messages, spans): (_, Vec<_>) = changes.into_iter().map(message).unzip();
            let published = self.log.extend_feed(&mut end, messages).await;
            published.inspect_err(|error| spans.iter().flatten().for_each(|span| span.fail(error)))?;
            working();
        }
    }

    /// How far the feed is published.
    pub(crate) async fn relayed(&self, end: &FeedPlace) -> Result<Cursor, Error> {
        let noted = self.relay_note().await?.get().copied();
        Ok(cursor_of(end).max(noted).unwrap_or_default())
    }

    /// Keeps the position apart from the feed too, in case someone empties or deletes that stream.
    pub(crate) async fn note_relayed(&self) -> Result<(), Error> {
        let mut note = self.relay_note().await?;
        let relayed = self.relayed(&self.log.feed_end().await?).await?;
        Ok(self.log.save(&mut note, relayed).await?)
    }

    async fn relay_note(&self) -> Result<Position<Cursor>, Error> {
        Ok(self.log.position("relay").await?)
    }
}

pub(crate) fn cursor_of(place: &FeedPlace) -> Option<Cursor> {
    place.cursor.as_ref()?.parse().ok()
}

fn message(change: ChangeRow) -> (FeedMessage, Option<Span>) {
    let change = CloudEvent::from(change);
    let (body, span) = (change.to_json().into(), trace::sending(&change, "publish", SpanKind::Producer));
    let (source, kind, cursor) = (change.data.source, change.data.kind.name(), change.cursor.to_string());
    (FeedMessage { source, kind, cursor, traceparent: span.as_ref().and_then(Span::traceparent), body }, span)
}
