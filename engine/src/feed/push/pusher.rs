//! The worker that pushes to one destination.
//!
//! Invariant: the saved position passes a change only once it was taken, dismissed or noted as
//! waiting. A crash therefore repeats a delivery, and never loses one.

use std::{collections::BTreeSet, mem, sync::Arc, time::Duration};

use chrono::Utc;
use hookfold_log::Position;
use hookfold_projections::{Cursor, DeadLetter, Fence, LetterState};
use tokio::{
    select,
    sync::{Notify, watch},
    task::JoinSet,
    time::{MissedTickBehavior, interval, timeout},
};

use super::{
    courier::Courier,
    destination::Destination,
    lanes::{Lanes, Saved},
    parcel::{Lane, Parcel},
    position,
    reload::{reload_changes, reload_events},
    repeat::Repeats,
    resend,
    supply::{Route, Supply},
    trouble::Trouble,
};
use crate::{
    error::Error,
    feed::outbox::Outbox,
    records::Registry,
    runtime::{Heartbeat, QUICK_ROUND, Worker, WorkerName},
    sources::Filters,
};

const SAVE_EVERY: Duration = Duration::from_millis(250);
const LOOK_FOR_RESEND: Duration = Duration::from_secs(1);
/// The supervisor waits 2 s for a worker that is stopped.
const CLOSING_TIME: Duration = Duration::from_millis(1200);
/// Pushing matters more than its record.
const RECORDING_TIME: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Pusher {
    pub outbox: Outbox,
    pub fence: Fence,
    pub destination: Destination,
    /// The log's filters decide what is sent, and not those of this engine's file.
    pub registry: Registry,
    pub letters_changed: Arc<Notify>,
}

/// With a letter if the head is dead.
type Done = (Lane, Option<DeadLetter>);

/// One attempt of a [`Pusher`].
struct Session<'a> {
    pusher: &'a Pusher,
    route: &'a Route,
    courier: Arc<Courier>,
    position: Position<Saved>,
    supply: Supply,
    /// Up to here, the supply's parcels are in the lanes.
    read: Cursor,
    lanes: Lanes,
    /// One for each live lane, or for events one in all.
    deliveries: JoinSet<Result<Done, Error>>,
    /// What a person has asked to be sent again. One at a time, so that it keeps its order.
    repeating: JoinSet<Result<Option<Cursor>, Error>>,
    /// Their requests are yet to be cleared.
    repeated: BTreeSet<Cursor>,
    /// The table of dead letters does not show the lanes as they are.
    needs_mirroring: bool,
    /// The deliveries write to it.
    trouble: watch::Sender<Trouble>,
}

impl Worker for Pusher {
    const HUNG_AFTER: Option<Duration> = QUICK_ROUND;
    const STOPS_ITSELF: bool = true;

    fn name(&self) -> WorkerName {
        WorkerName::Push(self.destination.name.clone())
    }

    async fn run(self, heartbeat: Heartbeat) -> Result<(), Error> {
        let stop = &heartbeat.stop;
        // The log has removed it. The engine starts this worker again, which then looks again.
        let Some(filters) = self.filters() else {
            heartbeat.working();
            return Ok(());
        };
        let name = self.destination.name.clone();
        let route = Route { name, outbox: self.outbox.clone(), registry: self.registry.clone(), filters };
        let Some(session) = stop.run_until_cancelled(Session::resume(&self, &route, &heartbeat)).await else {
            return Ok(());
        };
        let mut session = session?;
        let worked = session.work(&heartbeat).await;
        // Also after a failure of our own, or what was taken since the last save would be sent again.
        let closed = session.close().await;
        worked.and(closed)
    }
}

impl Pusher {
    fn filters(&self) -> Option<Filters> {
        self.registry.current().policy.destinations.get(&self.destination.name).cloned()
    }
}

impl<'a> Session<'a> {
    async fn resume(pusher: &'a Pusher, route: &'a Route, heartbeat: &Heartbeat) -> Result<Self, Error> {
        let mut position = position::register(&route.outbox.log, &route.name, &route.filters).await?;
        resend::take_up(&route.outbox.log, &route.name, &mut position).await?;
        let saved = position.get().cloned().unwrap_or_default();
        let (supply, lanes) = match route.filters.forwards() {
            true => reload_events(route, &saved, heartbeat).await?,
            false => reload_changes(route, &saved, heartbeat).await?,
        };
        // Only a letter can be retried.
        let is_gone = saved.trouble.is_gone && !lanes.letters().is_empty();
        let trouble = watch::Sender::new(saved.trouble);
        trouble.send_modify(|trouble| trouble.is_gone = is_gone);
        let mut session = Self {
            pusher,
            route,
            courier: Arc::new(Courier::new(&pusher.destination, route, trouble.clone())?),
            position,
            read: supply.cursor(),
            supply,
            lanes,
            deliveries: JoinSet::new(),
            repeating: JoinSet::new(),
            repeated: BTreeSet::new(),
            needs_mirroring: true,
            trouble,
        };
        session.send_heads(session.lanes.live());
        Ok(session)
    }

    /// Until it is stopped, or must start again from its position.
    async fn work(&mut self, heartbeat: &Heartbeat) -> Result<(), Error> {
        let mut saves = interval(SAVE_EVERY);
        saves.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut looks = interval(LOOK_FOR_RESEND);
        looks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let has_room = self.lanes.has_room() && !self.trouble.borrow().is_gone;
            select! {
                biased;
                () = heartbeat.stop.cancelled() => return Ok(()),
                _ = saves.tick() => {
                    self.apply_decisions().await?;
                    self.save().await?;
                    if self.pusher.filters().as_ref() != Some(&self.route.filters) {
                        return Ok(());
                    }
                    let trouble = self.trouble.borrow().describe(Utc::now());
                    match trouble {
                        Some(trouble) => heartbeat.failing(&trouble),
                        None => heartbeat.working(),
                    }
                }
                _ = looks.tick() => {
                    if resend::is_requested(&self.route.outbox.log, &self.route.name).await? {
                        return Ok(());
                    }
                    self.start_repeat().await?;
                }
                Some(done) = self.repeating.join_next() => self.repeated.extend(done.map_err(|_| Error::TaskEnded)??),
                Some(done) = self.deliveries.join_next() => self.finish(done.map_err(|_| Error::TaskEnded)??),
                () = self.supply.ready(), if has_room => self.read().await?,
            }
        }
    }

    /// Gives the requests that are under way a moment to end, and saves what came of them.
    async fn close(mut self) -> Result<(), Error> {
        let courier = self.courier.clone();
        let _closed = timeout(CLOSING_TIME, courier.close()).await;
        // A task is aborted only where it waits, and one that has had its last answer waits for nothing more.
        self.deliveries.abort_all();
        self.repeating.abort_all();
        while let Some(done) = self.deliveries.join_next().await {
            if let Ok(Ok(done)) = done {
                self.settle(done);
            }
        }
        while let Some(done) = self.repeating.join_next().await {
            self.repeated.extend(done.ok().and_then(Result::ok).flatten());
        }
        self.save().await
    }

    async fn read(&mut self) -> Result<(), Error> {
        for parcel in self.supply.read().await? {
            if self.lanes.add(&parcel) {
                self.send_head(parcel.lane(), Some(parcel));
            }
        }
        self.read = self.supply.cursor();
        Ok(())
    }

    /// Of lanes that have no delivery. Events go one at a time, so of those the oldest goes once no other is under way.
    fn send_heads(&mut self, mut lanes: Vec<Lane>) {
        if self.route.filters.forwards() {
            lanes = if self.deliveries.is_empty() { self.lanes.live() } else { Vec::new() };
            lanes.truncate(1);
        }
        lanes.into_iter().for_each(|lane| self.send_head(lane, None));
    }

    fn send_head(&mut self, lane: Lane, at_hand: Option<Parcel>) {
        let Some(head) = self.lanes.head(&lane) else { return };
        let courier = self.courier.clone();
        self.deliveries.spawn(async move {
            let route = courier.route();
            let parcel = match at_hand {
                Some(parcel) => parcel,
                // Only a database that was swapped under us lacks it. Starting again waits for it.
                None => route.parcel_in_lane(head).await?.ok_or(Error::CursorAhead(head))?,
            };
            let failure = courier.deliver(&parcel).await?.err();
            Ok((lane, failure.map(|error| parcel.dead_letter(&route.name, error.to_string()))))
        });
    }

    fn finish(&mut self, done: Done) {
        let goes_on = self.settle(done);
        self.send_heads(goes_on.into_iter().collect());
    }

    /// Returns the lane, unless its head is dead.
    fn settle(&mut self, (lane, letter): Done) -> Option<Lane> {
        let Some(letter) = letter else {
            self.lanes.advance(&lane);
            return Some(lane);
        };
        tracing::error!(id = letter.id, destination = self.route.name, reason = letter.reason, "dead letter");
        self.lanes.block(lane, letter);
        self.needs_mirroring = true;
        None
    }

    /// Acts on the letters that a person has retried or dismissed.
    async fn apply_decisions(&mut self) -> Result<(), Error> {
        if self.lanes.letters().is_empty() {
            return Ok(());
        }
        let mut freed = Vec::new();
        for letter in self.route.outbox.database.decided_pushes(&self.route.name).await? {
            let Some(lane) = self.lanes.unblock(&letter) else { continue };
            self.trouble.send_modify(|trouble| trouble.is_gone = false);
            if letter.state == LetterState::Dismissing {
                self.lanes.advance(&lane);
            }
            freed.push(lane);
            self.needs_mirroring = true;
        }
        self.send_heads(freed);
        Ok(())
    }

    async fn start_repeat(&mut self) -> Result<(), Error> {
        if !self.repeating.is_empty() || !self.repeated.is_empty() {
            return Ok(());
        }
        let Some(cursor) = Repeats::read(self.route).await?.waiting().pop_first() else { return Ok(()) };
        let courier = self.courier.clone();
        self.repeating.spawn(async move {
            // Tables that were lost are being filled, and the request stays until then.
            if courier.route().outbox.database.checkpoint().await?.sequence < cursor.record() {
                return Ok(None);
            }
            for parcel in courier.route().parcels_at(&[cursor]).await? {
                courier.deliver_once(&parcel).await?;
            }
            Ok(Some(cursor))
        });
        Ok(())
    }

    async fn record_attempts(&self) {
        let Route { name, outbox, .. } = self.route;
        let attempts = self.courier.take_attempts();
        let cause = match timeout(RECORDING_TIME, outbox.database.note_attempts(name, &attempts)).await {
            Ok(Ok(())) => return,
            Ok(Err(error)) => error.to_string(),
            Err(_) => "Postgres did not answer in time".into(),
        };
        tracing::warn!(destination = name, attempts = attempts.len(), cause, "attempts to push may go unrecorded");
    }

    async fn save(&mut self) -> Result<(), Error> {
        let Route { name, outbox, .. } = self.route;
        let began = self.position.get().map(|saved| saved.began).unwrap_or_default();
        let mut saved = Saved::default();
        self.trouble.send_modify(|trouble| saved = self.lanes.saved(began, self.read, trouble));
        // First, so that what the position has passed has its record.
        self.record_attempts().await;
        outbox.log.save(&mut self.position, saved).await?;
        if !self.repeated.is_empty() && Repeats::read(self.route).await?.clear(&self.repeated).await? {
            self.repeated.clear();
        }
        if mem::take(&mut self.needs_mirroring) {
            outbox.database.mirror_pushes(&self.pusher.fence, name, &self.lanes.letters()).await?;
            self.pusher.letters_changed.notify_one();
        }
        Ok(())
    }
}
