//! Reads and decodes ahead, in a task of its own, while the previous batch commits.

use std::{collections::VecDeque, sync::Arc};

use hookfold_log::{Mark, Origin, Stored};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::task::AbortOnDropHandle;

use crate::{Engine, Error, control::Control, decode::Decoded};

/// Bounds the records that are read and not yet committed, by the size of their bodies.
const AHEAD_BYTES: u32 = 16 << 20;

/// What one transaction does.
pub(crate) enum Batch {
    Events(Vec<Decoded>),
    Command(Command),
}

pub(crate) struct Command {
    pub mark: Mark,
    pub control: Control,
}

enum Item {
    Event(Decoded),
    Command(Command),
}

pub(crate) struct Intake {
    items: mpsc::Receiver<(Item, OwnedSemaphorePermit)>,
    task: AbortOnDropHandle<Result<(), Error>>,
    batch_size: usize,
    ready: VecDeque<(Item, OwnedSemaphorePermit)>,
    /// The room that the last batch takes up, until the next is asked for.
    room: Vec<OwnedSemaphorePermit>,
}

impl Intake {
    /// Reads what follows `mark`, up to and including `last`.
    pub async fn between(mark: Mark, last: u64, engine: Engine) -> Result<Self, Error> {
        let (first, mut reader) = (mark.sequence + 1, engine.log.read_after(mark).await?);
        let batch_size = engine.settings.batch_size.max(1);
        let (sender, items) = mpsc::channel(batch_size);
        let task = tokio::spawn(async move {
            let room = Arc::new(Semaphore::new(AHEAD_BYTES as usize));
            for _ in first..=last {
                let stored = reader.next().await?;
                let bytes = stored.record.body.len().min(AHEAD_BYTES as usize) as u32;
                let Ok(permit) = room.clone().acquire_many_owned(bytes).await else { break };
                if sender.send((read(&engine, &stored)?, permit)).await.is_err() {
                    break;
                }
            }
            Ok(())
        });
        Ok(Self { items, task: AbortOnDropHandle::new(task), batch_size, ready: VecDeque::new(), room: Vec::new() })
    }

    /// Waits for one record and takes all that are ready, so a batch grows with the backlog and an
    /// event on an idle system waits for nothing. Cancelling this loses no record.
    pub async fn next_batch(&mut self) -> Result<Batch, Error> {
        self.room.clear();
        if self.ready.is_empty() {
            let mut ready = Vec::new();
            if self.items.recv_many(&mut ready, self.batch_size).await == 0 {
                return Err((&mut self.task).await.ok().and_then(Result::err).unwrap_or(Error::TaskEnded));
            }
            self.ready = ready.into();
        }
        let mut events = Vec::new();
        while let Some((item, room)) =
            self.ready.pop_front_if(|(it, _)| events.is_empty() || matches!(it, Item::Event(_)))
        {
            self.room.push(room);
            match item {
                Item::Event(event) => events.push(event),
                Item::Command(command) => return Ok(Batch::Command(command)),
            }
        }
        Ok(Batch::Events(events))
    }
}

fn read(engine: &Engine, stored: &Stored) -> Result<Item, Error> {
    if stored.record.origin != Origin::Control {
        return Ok(Item::Event(engine.settings.sources.decode(stored)));
    }
    let control = serde_json::from_slice(&stored.record.body).map_err(|_| Error::UnknownCommand(stored.sequence))?;
    Ok(Item::Command(Command { mark: stored.mark(), control }))
}
