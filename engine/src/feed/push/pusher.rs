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

/// One attempt of a [`Pusher`].
struct Session<'a> {
    pusher: &'a Pusher,
    route: &'a Route,
    courier: Arc<Courier>,
    position: Position<Saved>,
    supply: Supply,
    lanes: Lanes,
    /// One for each live lane. It ends with a letter if its change is dead.
    deliveries: JoinSet<Result<(Lane, Option<DeadLetter>), Error>>,
    /// What a person has asked to be sent again. One at a time, so that it keeps its order.
    repeating: JoinSet<Result<Cursor, Error>>,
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
        let resume = || Session::resume(&self, &route, &heartbeat);
        let Some(session) = stop.run_until_cancelled(resume()).await else { return Ok(()) };
        let mut session = session?;
        let mut saves = interval(SAVE_EVERY);
        saves.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut looks = interval(LOOK_FOR_RESEND);
        looks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            select! {
                biased;
                () = stop.cancelled() => return session.save().await,
                _ = saves.tick() => {
                    session.apply_decisions().await?;
                    session.save().await?;
                    if self.filters().as_ref() != Some(&route.filters) {
                        return Ok(());
                    }
                    let trouble = session.trouble.borrow().describe(Utc::now());
                    match trouble {
                        Some(trouble) => heartbeat.failing(&trouble),
                        None => heartbeat.working(),
                    }
                }
                _ = looks.tick() => {
                    session.start_repeat().await?;
                    if resend::take_up(&self.outbox.log, &route.name, &mut session.position).await? {
                        session.record_attempts().await;
                        session = resume().await?;
                    }
                }
                Some(done) = session.repeating.join_next() => {
                    session.repeated.insert(done.map_err(|_| Error::TaskEnded)??);
                }
                Some(done) = session.deliveries.join_next() => session.finish(done.map_err(|_| Error::TaskEnded)??),
                () = session.supply.ready(), if session.lanes.has_room() => session.read().await?,
            }
        }
    }
}

impl Pusher {
    fn filters(&self) -> Option<Filters> {
        self.registry.current().policy.destinations.get(&self.destination.name).cloned()
    }
}

impl<'a> Session<'a> {
    async fn resume(pusher: &'a Pusher, route: &'a Route, heartbeat: &Heartbeat) -> Result<Self, Error> {
        let position = position::register(&route.outbox.log, &route.name, &route.filters).await?;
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
            supply,
            lanes,
            deliveries: JoinSet::new(),
            repeating: JoinSet::new(),
            repeated: BTreeSet::new(),
            needs_mirroring: true,
            trouble,
        };
        for lane in session.lanes.live() {
            session.send_head(lane, None);
        }
        Ok(session)
    }

    async fn read(&mut self) -> Result<(), Error> {
        for parcel in self.supply.read().await? {
            if self.lanes.add(&parcel) {
                self.send_head(parcel.lane(), Some(parcel));
            }
        }
        Ok(())
    }

    fn send_head(&mut self, lane: Lane, at_hand: Option<Parcel>) {
        let Some(head) = self.lanes.head(&lane) else { return };
        let courier = self.courier.clone();
        self.deliveries.spawn(async move {
            let route = courier.route();
            let parcel = match at_hand {
                Some(parcel) => parcel,
                // Only a database that was swapped under us lacks it. Starting again waits for it.
                None => route.parcels_at(&[head]).await?.pop().ok_or(Error::CursorAhead(head))?,
            };
            let failure = courier.deliver(&parcel).await?.err();
            Ok((lane, failure.map(|error| parcel.dead_letter(&route.name, error.to_string()))))
        });
    }

    fn finish(&mut self, (lane, letter): (Lane, Option<DeadLetter>)) {
        if let Some(letter) = letter {
            tracing::error!(id = letter.id, destination = self.route.name, reason = letter.reason, "dead letter");
            self.lanes.block(lane, letter);
            self.needs_mirroring = true;
        } else {
            self.lanes.advance(&lane);
            self.send_head(lane, None);
        }
    }

    /// Acts on the letters that a person has retried or dismissed.
    async fn apply_decisions(&mut self) -> Result<(), Error> {
        if self.lanes.letters().is_empty() {
            return Ok(());
        }
        for letter in self.route.outbox.database.decided_pushes(&self.route.name).await? {
            let Some(lane) = self.lanes.unblock(&letter) else { continue };
            self.trouble.send_modify(|trouble| trouble.is_gone = false);
            if letter.state == LetterState::Dismissing {
                self.lanes.advance(&lane);
            }
            self.send_head(lane, None);
            self.needs_mirroring = true;
        }
        Ok(())
    }

    async fn start_repeat(&mut self) -> Result<(), Error> {
        if !self.repeating.is_empty() || !self.repeated.is_empty() {
            return Ok(());
        }
        let Some(cursor) = Repeats::read(self.route).await?.waiting().pop_first() else { return Ok(()) };
        let courier = self.courier.clone();
        self.repeating.spawn(async move {
            for parcel in courier.route().parcels_at(&[cursor]).await? {
                courier.deliver_once(&parcel).await?;
            }
            Ok(cursor)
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
        let mut saved = Saved::default();
        self.trouble.send_modify(|trouble| saved = self.lanes.saved(self.supply.cursor(), trouble));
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
