//! Fills an empty copy from the whole log: decodes on every core, folds partition by partition, and indexes last.

use std::{
    sync::{
        Arc, PoisonError, RwLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread::available_parallelism,
};

use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use hookfold_log::{Mark, Stored};
use hookfold_machines::derived::Clock;
use hookfold_projections::{Fence, Indexes};
use tokio_util::sync::CancellationToken;

use super::{
    commands,
    erased::note_erased,
    intake::read_command,
    tables::Tables,
    tick,
    writer::{Writer, holder_name},
};
use crate::{
    error::{Class, Error},
    fold::{Cutoff, Encoded, Partition, Sorter},
    records::{Control, Decoded, Erased, Tick, is_command},
    runtime::compute,
};

const CHUNK_RECORDS: usize = 256;
const CHUNK_BYTES: usize = 1 << 20;
const PARTITION_BYTES: u64 = 1 << 20;
/// Each has a connection, and the lease needs one too.
const MAX_WORKERS: usize = 8;

/// Is told how many records are done, and of how many.
type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

impl Tables {
    /// Takes a copy that has just been started up to record `last`.
    pub async fn fill_copy(&self, last: u64, indexes: Indexes, progress: Progress<'_>) -> Result<(), Error> {
        let acquired = Writer::acquire(self, &holder_name(), &CancellationToken::new()).await?;
        let mut writer =
            acquired.ok_or_else(|| hookfold_projections::Error::CopyInUse(self.database.schema().clone()))?;
        let filled = Box::pin(fill(&mut writer, last, indexes, progress)).await;
        writer.release().await;
        match filled {
            // Only batches can be split until the event at fault stands alone.
            Err(error) if error.class() == Class::Data => {
                tracing::warn!(%error, "the log is folded batch by batch, which is slower");
                self.start_copy().await
            }
            filled => filled,
        }
    }
}

async fn fill(writer: &mut Writer, last: u64, indexes: Indexes, progress: Progress<'_>) -> Result<(), Error> {
    writer.take_up_projections().await?;
    let (tables, fence) = (writer.tables.clone(), writer.fence());
    let workers = available_parallelism().map_or(1, usize::from).saturating_add(1).min(MAX_WORKERS);
    let (read, end) = writer
        .keeping_lease(async {
            let mut sorter = Sorter::new()?;
            let read = read_log(&tables, &mut sorter, last, workers, &|done| progress(done / 2, last)).await?;
            tables.database.drop_indexes(&fence).await?;
            load(&tables, &fence, sorter, last, workers, &|share| {
                progress((last as f64 * (1.0 + share) / 2.0) as u64, last)
            })
            .await?;
            tables.database.restore_indexes(&fence, indexes, workers).await?;
            tables.database.bill_all(&fence, workers).await?;
            let end = if last == 0 { Mark::default() } else { tables.log.require(last).await?.mark() };
            Ok((read, end))
        })
        .await?;

    // Rows are a function of the set of events, so a command may as well come after all of them.
    let mut erased = Erased::default();
    for sequence in read.commands {
        let read = async { read_command(&tables, &mut erased, &tables.log.require(sequence).await?, 0).await };
        let command = writer.keeping_lease(read).await?;
        commands::apply(writer, &command).await?;
    }
    let mut commit = writer.begin(end, tables.registry.current()).await?;
    note_erased(&mut commit.tx, &read.erased_events).await?;
    commit.finish().await?;
    tick::fill_copy(writer, read.clock).await
}

/// What is left to do once the rows are in.
#[derive(Default)]
struct Read {
    clock: Clock,
    commands: Vec<u64>,
    erased_events: Vec<Arc<Decoded>>,
}

/// Who is erased as of the chunks that were taken in, and how often that has changed.
#[derive(Default)]
struct SharedErased {
    erased: Erased,
    version: u64,
}

#[derive(Default)]
struct Chunk {
    encoded: Encoded,
    /// Each with its sequence.
    ticks: Vec<(u64, Tick)>,
    read: Read,
}

async fn read_log(
    tables: &Tables,
    sorter: &mut Sorter,
    last: u64,
    workers: usize,
    progress: &(dyn Fn(u64) + Sync),
) -> Result<Read, Error> {
    let reader = tables.log.read_after(Mark::default()).await?;
    let chunks = stream::try_unfold((reader, 0), |(mut reader, mut done)| async move {
        let (mut records, mut bytes) = (Vec::new(), 0);
        while done < last && records.len() < CHUNK_RECORDS && bytes < CHUNK_BYTES {
            let stored = reader.next().await?;
            (done, bytes) = (stored.sequence, bytes + stored.record.body.len());
            records.push(stored);
        }
        Ok::<_, Error>((!records.is_empty()).then_some((records, (reader, done))))
    });

    // An erasure changes how later records are decoded. So a chunk is decoded ahead on the chance that none comes first.
    let shared = Arc::new(RwLock::new(SharedErased::default()));
    let decode_ahead = |records: Vec<Stored>| {
        let (tables, shared) = (tables.clone(), shared.clone());
        compute(move || {
            let shared = shared.read().unwrap_or_else(PoisonError::into_inner);
            let chunk = Chunk::unless_it_erases(&records, &tables, &shared.erased);
            (chunk, shared.version, records)
        })
    };
    let mut decoded = chunks.map_ok(decode_ahead).try_buffered(2 * workers).boxed();

    let mut read = Read { clock: tables.cutoff().map(Cutoff::clock).unwrap_or_default(), ..Read::default() };
    let mut version = 0;
    while let Some((chunk, decoded_at, records)) = decoded.try_next().await? {
        progress(records.last().map_or(0, |stored| stored.sequence));
        let chunk = match chunk?.filter(|_| decoded_at == version) {
            Some(chunk) => chunk,
            None => {
                let (tables, shared) = (tables.clone(), shared.clone());
                let in_turn = move || {
                    let mut shared = shared.write().unwrap_or_else(PoisonError::into_inner);
                    Chunk::in_turn(&records, &tables, &mut shared).map(|chunk| (chunk, shared.version))
                };
                let chunk;
                (chunk, version) = compute(in_turn).await??;
                chunk
            }
        };
        sorter.add(&chunk.encoded)?;
        chunk.ticks.iter().for_each(|(sequence, tick)| tick.apply_to(&mut read.clock, *sequence));
        read.commands.extend(chunk.read.commands);
        read.erased_events.extend(chunk.read.erased_events);
    }
    Ok(read)
}

impl Chunk {
    /// `None` if one of the records adds to who is erased.
    fn unless_it_erases(records: &[Stored], tables: &Tables, erased: &Erased) -> Result<Option<Self>, Error> {
        let definitions = tables.registry.current();
        let mut chunk = Self::default();
        for stored in records {
            if is_command(stored) {
                let Some(Control::Clock(tick)) = Control::read(stored)? else { return Ok(None) };
                chunk.ticks.push((stored.sequence, tick));
                continue;
            }
            let event = erased.decode(stored, &definitions);
            if !erased.objects_shown_by(&event).is_empty() {
                return Ok(None);
            }
            chunk.add(event, tables)?;
        }
        Ok(Some(chunk))
    }

    fn in_turn(records: &[Stored], tables: &Tables, shared: &mut SharedErased) -> Result<Self, Error> {
        let definitions = tables.registry.current();
        let mut chunk = Self::default();
        for stored in records {
            if is_command(stored) {
                match Control::read(stored)? {
                    Some(Control::Clock(tick)) => chunk.ticks.push((stored.sequence, tick)),
                    Some(Control::Erase(erase)) => {
                        chunk.read.commands.push(stored.sequence);
                        shared.erased.add(&erase);
                        shared.version += 1;
                    }
                    _ => chunk.read.commands.push(stored.sequence),
                }
            } else {
                let mut event = shared.erased.decode(stored, &definitions);
                event.newly_erased = shared.erased.add_objects_of(&event);
                shared.version += u64::from(!event.newly_erased.is_empty());
                chunk.add(event, tables)?;
            }
        }
        Ok(chunk)
    }

    fn add(&mut self, mut event: Decoded, tables: &Tables) -> Result<(), Error> {
        tables.narrow(&mut event);
        self.encoded.add(&event, tables.cutoff())?;
        if event.awaits_overwrite || !event.newly_erased.is_empty() {
            self.read.erased_events.push(Arc::new(event));
        }
        Ok(())
    }
}

/// `progress` is told the share that is done.
async fn load(
    tables: &Tables,
    fence: &Fence,
    sorter: Sorter,
    last: u64,
    workers: usize,
    progress: &(dyn Fn(f64) + Sync),
) -> Result<(), Error> {
    let (total, done) = (sorter.bytes().max(1), &AtomicU64::new(0));
    let partitions = compute(move || sorter.into_partitions(PARTITION_BYTES, last)).await??;
    let partitions = stream::try_unfold(partitions, |mut partitions| async move {
        compute(move || Ok(partitions.next().transpose()?.map(|next| (next, partitions)))).await?
    });
    let load = |partition: Partition| async move {
        let bytes = partition.bytes();
        let kinds = tables.database.kinds();
        let rows = compute(move || partition.fold(&kinds).map(|rows| rows.encode())).await???;
        tables.database.load(fence, rows).await?;
        progress((done.fetch_add(bytes, Relaxed) + bytes) as f64 / total as f64);
        Ok(())
    };
    partitions.try_for_each_concurrent(workers, load).boxed().await
}
