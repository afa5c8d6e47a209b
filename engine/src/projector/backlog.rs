//! The records that are read and not yet committed.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use hookfold_providers::DecodeError;
use tokio::time::sleep;

use super::intake::{Intake, Item};
use crate::{
    error::Error,
    records::{Command, Decoded},
};

/// After a batch of this many, the next is given time to grow. Each costs both servers several disk
/// syncs, for which ingest's acknowledgements would have to queue.
const BUSY: usize = 8;
const REST_FOR_EACH: Duration = Duration::from_millis(1);
const MAX_REST: Duration = Duration::from_millis(100);

const MAX_BYTES: usize = 16 << 20;

pub(super) struct Backlog {
    intake: Intake,
    batch_size: usize,
    /// Each with its size.
    events: VecDeque<(Arc<Decoded>, usize)>,
    bytes: usize,
    /// It follows the events, and nothing is taken in behind it.
    command: Option<Box<Command>>,
    last_batch: usize,
}

impl Backlog {
    pub fn new(intake: Intake, batch_size: usize) -> Self {
        Self { intake, batch_size, events: VecDeque::new(), bytes: 0, command: None, last_batch: 0 }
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
        while self.has_room()
            && let Some(item) = self.intake.next_if_ready()
        {
            self.add(item);
        }
        Ok(())
    }

    fn has_room(&self) -> bool {
        self.command.is_none() && self.events.len() < self.batch_size && self.bytes < MAX_BYTES
    }

    fn add(&mut self, (item, bytes): (Item, usize)) {
        match item {
            Item::Command(command) => self.command = Some(command),
            Item::Event(event) => {
                self.bytes += bytes;
                self.events.push_back((event, bytes));
            }
        }
    }

    /// The command, once no event waits before it.
    pub fn due_command(&self) -> Option<&Command> {
        if self.events.is_empty() { self.command.as_deref() } else { None }
    }

    pub fn finish_command(&mut self) {
        self.command = None;
    }

    pub fn batch(&self, limit: usize) -> Vec<Arc<Decoded>> {
        self.events.iter().take(limit).map(|(event, _)| event.clone()).collect()
    }

    /// So many of the first events are committed.
    pub fn finish_batch(&mut self, done: usize) {
        self.bytes -= self.events.drain(..done.min(self.events.len())).map(|(_, bytes)| bytes).sum::<usize>();
        self.last_batch = done;
    }

    /// Makes the first event a dead letter, with `error` as its reason. If it is one already, the error comes back.
    pub fn dead_letter_first(&mut self, error: Error) -> Result<(), Error> {
        match self.events.front_mut() {
            Some((first, _)) if first.unreadable().is_none() => {
                Arc::make_mut(first).give_up(DecodeError::new(error.to_string()));
                Ok(())
            }
            _ => Err(error),
        }
    }
}
