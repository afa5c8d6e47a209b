//! Which of the log's events a destination is sent, in the log's order.
//!
//! Invariant: only what a provider has sent as news is forwarded, and only its first copy.

use std::collections::VecDeque;

use futures_util::{StreamExt, TryStreamExt, stream};
use hookfold_log::{Origin, Stored};
use hookfold_machines::Time;
use hookfold_projections::{Cursor, EventRow, Topic};
use hookfold_providers::matches_type;
use itertools::Itertools;
use tokio::{sync::watch, time::timeout};

use super::parcel::Parcel;
use crate::{
    error::Error,
    feed::{
        outbox::{Outbox, RECHECK},
        restored::announced_through,
    },
    records::{Decoded, Registry},
    sources::{Definitions, Filters},
};

const PAGE: u16 = 200;
const READ_AT_ONCE: usize = 16;

#[derive(Clone)]
pub(super) struct Selection {
    pub outbox: Outbox,
    pub registry: Registry,
    pub filters: Filters,
}

pub(super) struct EventFollower {
    selection: Selection,
    /// The last record that was looked at.
    scanned: u64,
    unread: VecDeque<Parcel>,
    progress: watch::Receiver<u64>,
    is_at_end: bool,
}

impl Selection {
    /// `None` if that record is none of them.
    pub async fn at(&self, sequence: u64) -> Result<Option<Parcel>, Error> {
        let (mut events, checkpoint) = self.outbox.database.events_after(sequence.saturating_sub(1), 1).await?;
        if checkpoint < sequence {
            return Err(Error::CursorAhead(Cursor::of_event(sequence)));
        }
        events.retain(|event| event.sequence == sequence);
        Ok(self.among(events).await?.pop())
    }

    async fn among(&self, mut events: Vec<EventRow>) -> Result<Vec<Parcel>, Error> {
        let Filters { sources, events: types, .. } = &self.filters;
        events.retain(|event| sources.is_empty() || sources.contains(&event.source));
        events.retain(|event| matches_type(types, event.kind.as_deref().unwrap_or_default()));
        if events.is_empty() {
            return Ok(Vec::new());
        }
        let Outbox { log, database, .. } = &self.outbox;
        let announced = announced_through(log).await?;
        let definitions = &self.registry.refresh().await?;
        let first_live = &database.first_live_events().await?;
        let parcel_of = async |event: EventRow| {
            let stored = log.require(event.sequence).await?;
            let decoded = Decoded::new(&stored, definitions);
            // As for changes, a sandbox that the filter names is wanted even beside a live source.
            let mut live = first_live.iter().filter(|(_, first)| **first <= event.sequence);
            let options = definitions.options(&event.source);
            let is_sandbox = options.is_sandbox();
            let takes_no_tests = options.livemode == Some(true)
                || live.any(|(source, _)| if *source == event.source { !is_sandbox } else { sources.is_empty() });
            let is_test = decoded.event.livemode.map_or(is_sandbox, |is_live| !is_live);
            let is_wanted = is_news(&stored, &decoded, definitions) && !(is_test && takes_no_tests);
            Ok::<_, Error>(is_wanted.then(|| Parcel::Event(event, topic_of(&decoded))))
        };
        let reads = events.into_iter().filter(|event| event.sequence > announced).map(parcel_of).collect_vec();
        let parcels: Vec<_> = stream::iter(reads).buffered(READ_AT_ONCE).try_collect().await?;
        Ok(parcels.into_iter().flatten().collect())
    }
}

/// An event that was imported counts too, unless it is history: its webhook would now be dropped as a repeat.
fn is_news(Stored { record, .. }: &Stored, decoded: &Decoded, definitions: &Definitions) -> bool {
    let live_since = definitions.options(record.source.as_str()).live_since;
    match (record.origin, live_since) {
        (Origin::Webhook, since) => since.is_none_or(|since| record.received_at >= Time::get(since)),
        (Origin::Import, Some(since)) => decoded.event.occurred_at.is_some_and(|at| at >= since),
        // Catching up has found it.
        (Origin::Import, None) => decoded.origin == Origin::Webhook,
        (Origin::Fetched | Origin::Control | Origin::Foreign, _) => false,
    }
}

fn topic_of(decoded: &Decoded) -> Topic {
    let Some(fact) = decoded.facts().first() else { return Topic::default() };
    let reference = fact.observation().and_then(|observation| observation.common.reference.as_ref());
    Topic {
        entity_kind: Some(fact.key().kind.name().into()),
        entity_id: Some(fact.id.clone()),
        reference: reference.map(|reference| reference.as_str().into()),
    }
}

impl EventFollower {
    pub fn new(selection: Selection, after: Cursor) -> Self {
        let progress = selection.outbox.checkpoint.subscribe();
        Self { selection, scanned: after.last_whole_record(), unread: VecDeque::new(), progress, is_at_end: false }
    }

    pub fn cursor(&self) -> Cursor {
        self.unread.front().map_or(Cursor::after_record(self.scanned), |next| next.cursor().just_before())
    }

    pub fn has_more(&self) -> bool {
        !self.unread.is_empty() || !self.is_at_end
    }

    /// Waits until there may be more. Cancelling this loses nothing.
    pub async fn ready(&mut self) {
        if !self.has_more() {
            timeout(RECHECK, self.progress.changed()).await.ok();
            self.is_at_end = false;
        }
    }

    /// `None` if only the cursor has moved, or nothing has.
    pub async fn next(&mut self) -> Result<Option<Parcel>, Error> {
        if self.unread.is_empty() {
            // Before the query, so that a commit during it is not missed.
            self.progress.mark_unchanged();
            let (events, checkpoint) = self.selection.outbox.database.events_after(self.scanned, PAGE).await?;
            let last_of_full_page =
                events.last().map(|event| event.sequence).filter(|_| events.len() == usize::from(PAGE));
            self.unread = self.selection.among(events).await?.into();
            self.scanned = last_of_full_page.unwrap_or(checkpoint).max(self.scanned);
            self.is_at_end = last_of_full_page.is_none();
        }
        Ok(self.unread.pop_front())
    }
}
