//! The worker that pushes changes to one destination.
//!
//! Invariant: the saved position passes a change only once it was taken, dismissed or noted as
//! waiting. A crash therefore repeats a delivery, and never loses one.

use std::{mem, sync::Arc, time::Duration};

use chrono::Utc;
use hookfold_log::Position;
use hookfold_projections::{ChangeRow, DeadLetter, EntityName, Fence, LetterState};
use tokio::{
    select,
    sync::{Notify, watch},
    task::JoinSet,
    time::{MissedTickBehavior, interval},
};

use super::{
    destination::{Courier, Destination},
    lanes::{Lanes, Saved},
    position, resend,
    trouble::Trouble,
};
use crate::{
    error::Error,
    feed::outbox::{Follower, Outbox},
    records::Registry,
    runtime::{Heartbeat, QUICK_ROUND, Worker, WorkerName},
    sources::Filters,
};

const PAGE: u16 = 200;
const SAVE_EVERY: Duration = Duration::from_millis(250);
const LOOK_FOR_RESEND: Duration = Duration::from_secs(1);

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
    name: &'a str,
    courier: Arc<Courier>,
    position: Position<Saved>,
    follower: Follower,
    lanes: Lanes,
    /// One for each live lane. It ends with a letter if its change is dead.
    deliveries: JoinSet<Result<(EntityName, Option<DeadLetter>), Error>>,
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
        let resume = || Session::resume(&self, &filters, &heartbeat);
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
                    if self.filters().as_ref() != Some(&filters) {
                        return Ok(());
                    }
                    let trouble = session.trouble.borrow().describe(Utc::now());
                    match trouble {
                        Some(trouble) => heartbeat.failing(&trouble),
                        None => heartbeat.working(),
                    }
                }
                _ = looks.tick() => if resend::take_up(&self.outbox.log, session.name, &mut session.position).await? {
                    session = resume().await?;
                },
                Some(done) = session.deliveries.join_next() => session.finish(done.map_err(|_| Error::TaskEnded)??),
                () = session.follower.ready(), if session.lanes.has_room() => session.read().await?,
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
    /// Reads the outbox again from the oldest head, to find what waits behind each.
    async fn resume(pusher: &'a Pusher, filters: &Filters, heartbeat: &Heartbeat) -> Result<Self, Error> {
        let Pusher { outbox, destination, .. } = pusher;
        let name = destination.name.as_str();
        let position = position::register(&outbox.log, name).await?;
        let saved = position.get().cloned().unwrap_or_default();
        let mut follower = outbox.resume(name, saved.settled(), filters.of_changes()).await?.with_modes(&filters.modes);
        let mut lanes = Lanes::default();
        while follower.cursor() < saved.read {
            heartbeat.working();
            for change in outbox.unannounced(follower.next(PAGE).await?).await? {
                let head = saved.heads.get(&change.cursor());
                if head.is_some() || change.cursor() > saved.read || lanes.holds(&change.entity()) {
                    lanes.add(&change);
                }
                if head == Some(&true) {
                    let reason = "the destination did not take it".into();
                    lanes.block(change.entity(), DeadLetter::of_push(name, &change, reason));
                }
            }
        }
        // Only a letter can be retried.
        let is_gone = saved.trouble.is_gone && !lanes.letters().is_empty();
        let trouble = watch::Sender::new(saved.trouble);
        trouble.send_modify(|trouble| trouble.is_gone = is_gone);
        let mut session = Self {
            pusher,
            name,
            courier: Arc::new(Courier::new(destination, &outbox.database, trouble.clone())?),
            position,
            follower,
            lanes,
            deliveries: JoinSet::new(),
            needs_mirroring: true,
            trouble,
        };
        for entity in session.lanes.live() {
            session.send_head(entity, None);
        }
        Ok(session)
    }

    async fn read(&mut self) -> Result<(), Error> {
        for change in self.pusher.outbox.unannounced(self.follower.page(PAGE).await?.changes).await? {
            if self.lanes.add(&change) {
                self.send_head(change.entity(), Some(change));
            }
        }
        Ok(())
    }

    fn send_head(&mut self, entity: EntityName, at_hand: Option<ChangeRow>) {
        let Some(head) = self.lanes.head(&entity) else { return };
        let database = self.pusher.outbox.database.clone();
        let courier = self.courier.clone();
        let name = self.name.to_owned();

        self.deliveries.spawn(async move {
            let change = match at_hand {
                Some(change) => change,
                // Only a database that was swapped under us lacks it. Starting again waits for it.
                None => database.change(head).await?.ok_or(Error::CursorAhead(head))?,
            };
            let failure = courier.deliver(change.clone()).await?.err();
            Ok((entity, failure.map(|error| DeadLetter::of_push(&name, &change, error.to_string()))))
        });
    }

    fn finish(&mut self, (entity, letter): (EntityName, Option<DeadLetter>)) {
        if let Some(letter) = letter {
            tracing::error!(id = letter.id, destination = self.name, reason = letter.reason, "dead letter");
            self.lanes.block(entity, letter);
            self.needs_mirroring = true;
        } else {
            self.lanes.advance(&entity);
            self.send_head(entity, None);
        }
    }

    /// Acts on the letters that a person has retried or dismissed.
    async fn apply_decisions(&mut self) -> Result<(), Error> {
        if self.lanes.letters().is_empty() {
            return Ok(());
        }
        for letter in self.pusher.outbox.database.decided_pushes(self.name).await? {
            let Some(entity) = self.lanes.unblock(&letter) else { continue };
            self.trouble.send_modify(|trouble| trouble.is_gone = false);
            if letter.state == LetterState::Dismissing {
                self.lanes.advance(&entity);
            }
            self.send_head(entity, None);
            self.needs_mirroring = true;
        }
        Ok(())
    }

    async fn save(&mut self) -> Result<(), Error> {
        let mut saved = Saved::default();
        self.trouble.send_modify(|trouble| saved = self.lanes.saved(self.follower.cursor(), trouble));
        self.pusher.outbox.log.save(&mut self.position, saved).await?;
        if mem::take(&mut self.needs_mirroring) {
            self.pusher.outbox.database.mirror_pushes(&self.pusher.fence, self.name, &self.lanes.letters()).await?;
            self.pusher.letters_changed.notify_one();
        }
        Ok(())
    }
}
