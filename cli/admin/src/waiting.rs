//! Holds requests until their entity has reached a state.
//!
//! One task follows the outbox and wakes the waiters that a change names; each then asks Postgres
//! again. So a waiter holds no connection, and nobody polls.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use hookfold_engine::{Engine, Error, Start};
use hookfold_projections::{By, ChangeFilter, ChangeRow, Columns, Database, Listing};
use serde_json::Value;
use tokio::{
    select,
    sync::{Notify, Semaphore, watch},
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::problem::Problem;

const MAX_WAITERS: usize = 10_000;
/// Fewer than the pool's connections, so that a crowd of waiters leaves room for other readers.
const MAX_LOOKING: usize = 6;
const TURN_TIMEOUT: Duration = Duration::from_secs(10);
/// A projection that makes no changes rings no bell.
const LOOK_FOR_UNANNOUNCED: Duration = Duration::from_millis(500);
/// The columns that name an entity or its owner.
const NAMES: [By; 5] = [By::Id, By::Reference, By::CustomerId, By::PaymentId, By::SubscriptionId];

/// The name of a kind, and that of an entity. Without the second, any change of the kind is of interest.
type Interest = (String, Option<String>);

pub(crate) struct Waiters {
    bells: Mutex<HashMap<Interest, watch::Sender<()>>>,
    places: Semaphore,
    looking: Semaphore,
    arrival: Notify,
    stop: CancellationToken,
}

/// Takes its bell down when the last who listens to it leaves.
struct Listener<'a> {
    waiters: &'a Waiters,
    interest: Interest,
    bell: watch::Receiver<()>,
}

impl Waiters {
    pub fn start(engine: Engine, stop: CancellationToken) -> Arc<Self> {
        let (places, looking) = (Semaphore::new(MAX_WAITERS), Semaphore::new(MAX_LOOKING));
        let (bells, arrival) = Default::default();
        let waiters = Arc::new(Self { bells, places, looking, arrival, stop: stop.clone() });
        let shared = waiters.clone();
        tokio::spawn(stop.run_until_cancelled_owned(async move {
            loop {
                shared.arrival.notified().await;
                while shared.ring_while_needed(&engine).await.is_err() {
                    sleep(Duration::from_millis(250)).await;
                }
            }
        }));
        waiters
    }

    /// The listing's rows, as soon as there are any. Empty if `patience` runs out first.
    pub async fn rows(
        &self,
        database: &Database,
        listing: &Listing,
        patience: Duration,
    ) -> Result<Vec<Columns>, Problem> {
        let deadline = Instant::now() + patience;
        let _place = self.places.try_acquire().map_err(|_| Problem::unavailable("too many requests are waiting"))?;
        let description = listing.kind.description();
        let is_in_changes = |by: &By| description.column(by.into()).is_some_and(|column| !column.is_personal());
        let name =
            listing.equal.iter().find(|(by, _)| NAMES.contains(by) && is_in_changes(by)).map(|(_, name)| name.clone());
        // Seated before the first look, so that no change falls in between.
        let mut listener = self.listener((listing.kind.name().into(), name));
        loop {
            let is_last_look = Instant::now() >= deadline;
            let turn = timeout(TURN_TIMEOUT, self.looking.acquire()).await;
            let turn = turn.map_err(|_| Problem::unavailable("Postgres is slow to answer; ask again"))?;
            // Boxed, and made only now, so that a request is small while it waits.
            let rows = Box::pin(database.list(listing)).await?;
            drop(turn);
            if !rows.is_empty() || is_last_look {
                return Ok(rows);
            }
            select! {
                _ = listener.bell.changed() => {}
                () = sleep_until(deadline) => {}
                () = sleep(LOOK_FOR_UNANNOUNCED), if !description.is_announced() => {}
                () = self.stop.cancelled() => return Err(Problem::unavailable("this engine is stopping; ask again")),
            }
        }
    }

    fn listener(&self, interest: Interest) -> Listener<'_> {
        let bell = self.bells().entry(interest.clone()).or_default().subscribe();
        self.arrival.notify_one();
        Listener { waiters: self, interest, bell }
    }

    async fn ring_while_needed(&self, engine: &Engine) -> Result<(), Error> {
        if self.bells().is_empty() {
            return Ok(());
        }
        let mut follower = engine.operator().follow(Start::Now, ChangeFilter::default()).await?;
        // Nobody was following until now.
        self.bells().values().for_each(|bell| bell.send_replace(()));
        while !self.bells().is_empty() {
            follower.next(500).await?.iter().for_each(|change| self.ring_for(change));
        }
        Ok(())
    }

    fn ring_for(&self, change: &ChangeRow) {
        let Some(row) = change.row.as_ref().and_then(|row| serde_json::from_str::<Columns>(row.get()).ok()) else {
            return;
        };
        let names = NAMES.iter().filter_map(|by| row.get(by.name()).and_then(Value::as_str));
        let bells = self.bells();
        let interests = names.map(|name| Some(name.into())).chain([None]).map(|name| (change.kind.clone(), name));
        interests.filter_map(|interest| bells.get(&interest)).for_each(|bell| bell.send_replace(()));
    }

    fn bells(&self) -> MutexGuard<'_, HashMap<Interest, watch::Sender<()>>> {
        self.bells.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Listener<'_> {
    fn drop(&mut self) {
        let mut bells = self.waiters.bells();
        // Let go under the lock, so that of two who leave together, one sees that it is the last.
        self.bell = watch::channel(()).1;
        if bells.get(&self.interest).is_some_and(|bell| bell.is_closed()) {
            bells.remove(&self.interest);
        }
    }
}
