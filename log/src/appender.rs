//! Group commit: whatever is waiting goes to the server as one atomic batch, which shares its disk syncs.
//!
//! Invariant: each answer is the server's word on that record. What is remembered here only picks
//! the way that a record is sent, so a log that was replaced meanwhile still gets every record.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use tokio::{
    sync::{mpsc, oneshot},
    time::timeout,
};

use crate::{Appended, Error, Log, Record, batch::Outgoing, connection::TIMEOUT, writes::WriteHistory};

const MAX_BATCH: usize = 500;
/// However small the server wants its batches, this many records go together, if only one by one.
const MIN_ROUND: usize = 32;
/// Larger records gain little from a batch, and one that is too large would spoil it.
const MAX_BATCHED_BYTES: usize = 64 << 10;
const REMEMBERED_IDS: usize = 200_000;
/// A round that has lost an acknowledgement goes on by itself after this, and holds up no other.
const MAX_ROUND: Duration = Duration::from_millis(500);
const MAX_LINGER: Duration = Duration::from_millis(5);

/// For many records at once. Records that wait together may be stored in any order.
#[derive(Clone)]
pub struct Appender {
    queue: mpsc::Sender<Waiting>,
    writes: Arc<WriteHistory>,
}

struct Waiting {
    record: Record,
    answer: oneshot::Sender<Result<Appended, Error>>,
}

impl Log {
    pub fn appender(&self) -> Appender {
        let (sender, queue) = mpsc::channel(MAX_BATCH);
        tokio::spawn(self.clone().append_all(queue));
        Appender { queue: sender, writes: self.writes.clone() }
    }

    /// A lone record leaves at once, and those that come meanwhile are the next batch.
    async fn append_all(self, mut queue: mpsc::Receiver<Waiting>) {
        let mut recent = Recent::default();
        let mut waiting = Vec::new();
        let mut is_checked = false;
        loop {
            let most = MAX_BATCH.min(self.max_atomic().max(MIN_ROUND));
            if waiting.is_empty() && queue.recv_many(&mut waiting, most).await == 0 {
                return;
            }
            if !is_checked && let Err(error) = self.check_streams().await {
                waiting.drain(..).for_each(|it| drop(it.answer.send(Err(error.clone()))));
                continue;
            }
            is_checked = true;
            // One repeat has a whole batch refused. Sent alone, it costs no sync.
            let is_batched = |it: &Waiting| recent.is_new(&it.record) && it.record.body.len() <= MAX_BATCHED_BYTES;
            let (batch, others): (Vec<_>, Vec<_>) = waiting.drain(..).partition(is_batched);
            let (log, batched, began) = (self.clone(), batch.len(), Instant::now());
            let round = tokio::spawn(async move {
                let failed = log.try_batch(batch).await;
                join_all(failed.into_iter().chain(others).map(|it| log.answer_singly(it))).await;
            });
            timeout(MAX_ROUND, round).await.ok();

            // A batch costs the server four syncs whatever its size. So in a rush, the next is given a moment to take in
            // as many again as were just answered.
            if self.gains_from_atomic(batched) {
                let wanted = (batched + queue.len()).min(most);
                timeout((began.elapsed() / 2).min(MAX_LINGER), gather(&mut queue, &mut waiting, wanted)).await.ok();
            }
        }
    }

    /// Gives back the records that are not known to be stored.
    async fn try_batch(&self, batch: Vec<Waiting>) -> Vec<Waiting> {
        if !self.gains_from_atomic(batch.len()) || batch.len() > self.max_atomic() {
            return batch;
        }
        let Ok(last) = self.publish_atomic(batch.iter().map(|it| Outgoing::of(&it.record)).collect()).await else {
            return batch;
        };
        for (it, sequence) in batch.into_iter().rev().zip((1..=last).rev()) {
            it.answer.send(Ok(Appended { sequence, is_repeat: false })).ok();
        }
        Vec::new()
    }

    async fn answer_singly(&self, Waiting { record, mut answer }: Waiting) {
        tokio::select! {
            biased;
            () = answer.closed() => {}
            appended = self.append(&record) => drop(answer.send(appended)),
        }
    }
}

/// Cancelling this loses no record.
async fn gather(queue: &mut mpsc::Receiver<Waiting>, waiting: &mut Vec<Waiting>, wanted: usize) {
    while waiting.len() < wanted && queue.recv_many(waiting, wanted - waiting.len()).await > 0 {}
}

impl Appender {
    pub async fn append(&self, record: &Record) -> Result<Appended, Error> {
        let (answer, answered) = oneshot::channel();
        let waiting = Waiting { record: record.clone(), answer };
        let round_trip = async {
            self.queue.send(waiting).await.ok()?;
            answered.await.ok()
        };
        let answer = timeout(TIMEOUT, round_trip).await.ok().flatten();
        let answer = answer.unwrap_or_else(|| Err(Error::unavailable("no answer in time")));
        match &answer {
            // A full stream still recognises a repeat.
            Ok(Appended { is_repeat: true, .. }) => {}
            Ok(_) => self.writes.note_appended(),
            Err(error) => self.writes.note_failed_append(record.stored_bytes(), error),
        }
        answer
    }
}

/// Hashes of the ids that were sent lately. A collision only sends a record singly.
#[derive(Default)]
struct Recent {
    hasher: RandomState,
    newer: HashSet<u64>,
    older: HashSet<u64>,
}

impl Recent {
    fn is_new(&mut self, record: &Record) -> bool {
        if self.newer.len() >= REMEMBERED_IDS / 2 {
            self.older = mem::take(&mut self.newer);
        }
        let hash = self.hasher.hash_one((&record.source, &record.id));
        self.newer.insert(hash) && !self.older.contains(&hash)
    }
}
