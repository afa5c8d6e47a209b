//! The records that are read and not yet committed, and which of them make the next batch.
//!
//! Invariant: the checkpoint never passes an event that waits. Other aggregates may be committed past it,
//! since no row depends on another aggregate. Nothing passes a command.

use std::{
    collections::{HashSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use hookfold_log::Mark;
use hookfold_providers::DecodeError;
use tokio::time::{Instant, sleep, timeout};

use super::intake::{Intake, Item};
use crate::{
    error::Error,
    fold::{AggregateName, Batch, Order},
    records::{Command, Decoded},
};

/// After a batch of this many, the next is given time to grow. Each costs both servers several disk
/// syncs, for which ingest's acknowledgements would have to queue.
const BUSY: usize = 8;
const REST_FOR_EACH: Duration = Duration::from_millis(1);
const MAX_REST: Duration = Duration::from_millis(100);

/// By the size of the events' bodies, which is more than they take up here.
const MAX_BYTES: usize = 16 << 20;
/// Behind a slow aggregate it reads much further, to find the events of others.
const MAX_EVENTS_BEHIND_SLOW: usize = 50_000;
const MAX_BYTES_BEHIND_SLOW: usize = 256 << 20;
const SEARCH_BEHIND_SLOW: Duration = Duration::from_millis(300);
const LULL: Duration = Duration::from_millis(10);

pub(super) struct Backlog {
    intake: Intake,
    batch_size: usize,
    events: VecDeque<Waiting>,
    bytes: usize,
    /// Of the last event that was taken in, or of whatever came before the first.
    end: Mark,
    /// It follows the events, and nothing is taken in behind it.
    command: Option<Box<Command>>,
    slow: HashSet<AggregateName>,
    last_batch: usize,
}

struct Waiting {
    event: Arc<Decoded>,
    bytes: usize,
    /// Where the checkpoint stands for as long as this is the first to wait.
    previous: Mark,
}

impl Backlog {
    pub fn new(intake: Intake, checkpoint: Mark, batch_size: usize) -> Self {
        let events = VecDeque::new();
        let slow = HashSet::new();
        Self { intake, batch_size, events, bytes: 0, end: checkpoint, command: None, slow, last_batch: 0 }
    }

    /// Waits for one record and takes all that are ready, so a batch grows with the backlog and an
    /// event on a quiet system waits for nothing. Cancelling this loses no record.
    pub async fn fill(&mut self) -> Result<(), Error> {
        if self.events.is_empty() && self.command.is_none() {
            let previous = std::mem::take(&mut self.last_batch);
            if previous >= BUSY && self.intake.ready() < self.batch_size / 2 {
                sleep((REST_FOR_EACH * previous as u32).min(MAX_REST)).await;
            }
            match self.intake.next().await {
                Some(item) => self.add(item),
                None => return Err(self.intake.failure().await),
            }
        }
        while self.has_room(self.batch_size, MAX_BYTES)
            && let Some(item) = self.intake.next_if_ready()
        {
            self.add(item);
        }
        let deadline = Instant::now() + SEARCH_BEHIND_SLOW;
        while !self.slow.is_empty()
            && self.has_room(MAX_EVENTS_BEHIND_SLOW, MAX_BYTES_BEHIND_SLOW)
            && Instant::now() < deadline
            && let Ok(Some(item)) = timeout(LULL, self.intake.next()).await
        {
            self.add(item);
        }
        Ok(())
    }

    fn has_room(&self, events: usize, bytes: usize) -> bool {
        self.command.is_none() && self.events.len() < events && self.bytes < bytes
    }

    fn add(&mut self, (item, bytes): (Item, usize)) {
        match item {
            Item::Command(command) => self.command = Some(command),
            Item::Event(event) => {
                let previous = std::mem::replace(&mut self.end, event.mark.clone());
                self.bytes += bytes;
                self.events.push_back(Waiting { event, bytes, previous });
            }
        }
    }

    /// The command, once no event waits before it.
    pub fn due_command(&self) -> Option<&Command> {
        if self.events.is_empty() { self.command.as_deref() } else { None }
    }

    pub fn finish_command(&mut self) {
        if let Some(command) = self.command.take() {
            self.end = command.mark;
        }
    }

    pub fn batch(&self, limit: usize, order: Order) -> Batch {
        Batch::choose(self.events.iter().map(|waiting| &waiting.event), &self.slow, limit, order)
    }

    /// Where the checkpoint stands once these events are committed. They come in the log's order.
    pub fn checkpoint_after(&self, done: &[Arc<Decoded>]) -> Mark {
        let first_left = self.events.iter().find(|waiting| !is_among(waiting, done));
        first_left.map_or(&self.end, |waiting| &waiting.previous).clone()
    }

    pub fn finish_batch(&mut self, done: &[Arc<Decoded>], slow: HashSet<AggregateName>) {
        self.events.retain(|waiting| !is_among(waiting, done));
        self.bytes = self.events.iter().map(|waiting| waiting.bytes).sum();
        self.last_batch = done.len();
        self.slow.extend(slow);

        // Those that no longer wait are no longer slow. The search ends once all are found.
        let mut unseen = std::mem::take(&mut self.slow);
        for waiting in &self.events {
            if unseen.is_empty() {
                break;
            }
            self.slow.extend(AggregateName::of(&waiting.event).and_then(|aggregate| unseen.take(&aggregate)));
        }
    }

    /// Makes the first event a dead letter, with `error` as its reason. If it is one already, the error comes back.
    pub fn dead_letter_first(&mut self, error: Error) -> Result<(), Error> {
        match self.events.front_mut() {
            Some(first) if first.event.unreadable().is_none() => {
                Arc::make_mut(&mut first.event).give_up(DecodeError::new(error.to_string()));
                Ok(())
            }
            _ => Err(error),
        }
    }
}

fn is_among(waiting: &Waiting, events: &[Arc<Decoded>]) -> bool {
    events.binary_search_by_key(&waiting.event.mark.sequence, |event| event.mark.sequence).is_ok()
}
