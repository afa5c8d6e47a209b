//! Reads and decodes ahead, in a task of its own, while the previous batch commits.

use std::sync::Arc;

use hookfold_log::{Mark, Stored};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::task::AbortOnDropHandle;

use super::{stages::Stages, tables::Tables};
use crate::{
    error::Error,
    feed::DeadEvents,
    records::{Command, Control, Decoded, Erased, is_command},
};

/// Bounds the records that are read and not yet taken, by their size.
const AHEAD_BYTES: u32 = 16 << 20;

pub(super) enum Item {
    Event(Arc<Decoded>),
    Command(Box<Command>),
}

pub(super) struct Intake {
    items: mpsc::Receiver<(Item, OwnedSemaphorePermit)>,
    task: AbortOnDropHandle<Result<(), Error>>,
}

impl Intake {
    /// Reads what follows `mark`, up to and including `last`.
    pub async fn between(mark: Mark, last: u64, began_at: u64, tables: Tables) -> Result<Self, Error> {
        let first = mark.sequence + 1;
        let mut reader = tables.log.read_after(mark).await?;
        let (sender, items) = mpsc::channel(tables.batch_size);
        let erased = Erased::load(&tables.database).await?;
        let stages = Stages::load(&tables.database).await?;
        let dead = tables.dead_events().await?;
        let mut decoder = Decoder { erased, stages, dead, tables, began_at };
        let task = tokio::spawn(async move {
            let room = Arc::new(Semaphore::new(AHEAD_BYTES as usize));
            for _ in first..=last {
                let stored = reader.next().await?;
                let item = decoder.item(&stored).await?;
                let bulk = match &item {
                    Item::Event(event) => event.bulk(),
                    Item::Command(command) => command.events.iter().map(Decoded::bulk).sum(),
                };
                let bytes = stored.record.body.len().max(bulk).min(AHEAD_BYTES as usize) as u32;
                let Ok(permit) = room.clone().acquire_many_owned(bytes).await else { break };
                if sender.send((item, permit)).await.is_err() {
                    break;
                }
            }
            Ok(())
        });
        Ok(Self { items, task: AbortOnDropHandle::new(task) })
    }

    /// The next record, and its size. `None` if the reading has ended. Cancelling this loses nothing.
    pub async fn next(&mut self) -> Option<(Item, usize)> {
        self.items.recv().await.map(|(item, room)| (item, room.num_permits()))
    }

    pub fn next_if_ready(&mut self) -> Option<(Item, usize)> {
        self.items.try_recv().ok().map(|(item, room)| (item, room.num_permits()))
    }

    pub fn ready(&self) -> usize {
        self.items.len()
    }

    /// Why the reading has ended.
    pub async fn failure(&mut self) -> Error {
        (&mut self.task).await.ok().and_then(Result::err).unwrap_or(Error::TaskEnded)
    }
}

/// It runs ahead of the tables, so it keeps its own lists of who is erased, and of which sources are live.
struct Decoder {
    tables: Tables,
    began_at: u64,
    erased: Erased,
    stages: Stages,
    dead: DeadEvents,
}

impl Decoder {
    async fn item(&mut self, stored: &Stored) -> Result<Item, Error> {
        if is_command(stored) {
            let mut command = read_command(&self.tables, &mut self.erased, stored, self.began_at).await?;
            for event in &mut command.events {
                event.live_source = self.stages.note(event, stored.sequence);
            }
            return Ok(Item::Command(Box::new(command)));
        }
        let mut event = self.erased.decode(stored, &self.tables.registry.current());
        self.dead.keep_dead(&mut event);
        event.newly_erased = self.erased.add_objects_of(&event);
        if event.awaits_overwrite && event.unreadable().is_some() {
            self.erased.add_record(stored.sequence);
        }
        event.live_source = self.stages.note(&event, stored.sequence);
        event.stage = self.stages.at(event.source.as_str(), stored.sequence);
        self.tables.narrow(&mut event);
        Ok(Item::Event(Arc::new(event)))
    }
}

/// With the records that it names. `began_at` is where the log ended when the tables were first filled.
pub(super) async fn read_command(
    tables: &Tables,
    erased: &mut Erased,
    stored: &Stored,
    began_at: u64,
) -> Result<Command, Error> {
    let Tables { log, registry, .. } = tables;
    let needs_repair = tables.needs_repair(stored.sequence, began_at);
    let control = Control::read(stored)?.filter(|control| needs_repair || !control.is_repair());
    let named: &[u64] = match &control {
        Some(Control::Define(_)) => {
            registry.refresh().await?;
            &[]
        }
        Some(Control::Replay { sequences }) => sequences,
        Some(Control::Erase(erase)) => {
            erased.add(erase);
            &erase.sequences
        }
        _ => &[],
    };
    let mut events = erased.decode_again(log, named, &tables.definitions_for(stored.sequence)).await?;
    events.iter_mut().for_each(|event| tables.narrow(event));
    Ok(Command { mark: stored.mark(), recorded_at: stored.record.received_at, control, events })
}
