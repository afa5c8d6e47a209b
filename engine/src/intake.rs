//! Reads and decodes ahead, in a task of its own, while the previous batch commits.

use std::sync::Arc;

use hookfold_log::{Log, Mark};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::task::AbortOnDropHandle;

use crate::{Error, Settings, decode::Decoded};

/// Bounds the records that are read and not yet committed, by the size of their bodies.
const AHEAD_BYTES: u32 = 16 << 20;

pub(crate) struct Intake {
    events: mpsc::Receiver<(Decoded, OwnedSemaphorePermit)>,
    task: AbortOnDropHandle<Result<(), Error>>,
    batch_size: usize,
    /// The room that the last batch takes up, until the next is asked for.
    room: Vec<OwnedSemaphorePermit>,
}

impl Intake {
    pub async fn after(mark: Mark, log: &Log, settings: Arc<Settings>) -> Result<Self, Error> {
        let mut reader = log.read_after(mark).await?;
        let batch_size = settings.batch_size.max(1);
        let (sender, events) = mpsc::channel(batch_size);
        let task = tokio::spawn(async move {
            let room = Arc::new(Semaphore::new(AHEAD_BYTES as usize));
            loop {
                let stored = reader.next().await?;
                let bytes = stored.record.body.len().min(AHEAD_BYTES as usize) as u32;
                let Ok(permit) = room.clone().acquire_many_owned(bytes).await else { return Ok(()) };
                if sender.send((settings.sources.decode(&stored), permit)).await.is_err() {
                    return Ok(());
                }
            }
        });
        Ok(Self { events, task: AbortOnDropHandle::new(task), batch_size, room: Vec::new() })
    }

    /// Waits for one event and takes all that are ready, so a batch grows with the backlog and an
    /// event on an idle system waits for nothing. Cancelling this loses no event.
    pub async fn next_batch(&mut self) -> Result<Vec<Decoded>, Error> {
        self.room.clear();
        let mut ready = Vec::new();
        if self.events.recv_many(&mut ready, self.batch_size).await == 0 {
            return Err((&mut self.task).await.ok().and_then(Result::err).unwrap_or(Error::ReaderEnded));
        }
        let (batch, room) = ready.into_iter().unzip();
        self.room = room;
        Ok(batch)
    }
}
