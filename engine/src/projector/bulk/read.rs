//! Decodes the log on every core, for a [`Sorter`].

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError, RwLock},
};

use futures_util::{StreamExt, TryStreamExt, stream};
use hookfold_log::{Mark, Stored};
use hookfold_machines::derived::Clock;
use hookfold_projections::{LiveSource, Writes};

use super::pace::{Phase, workers};
use crate::{
    error::Error,
    feed::DeadEvents,
    fold::{Cutoff, Encoded, Sorter},
    projector::{erased::note_erased, stages::Stages, tables::Tables, writer::Commit},
    records::{Control, Decoded, Erased, Tick, is_command},
    runtime::{Progress, compute},
};

const CHUNK_RECORDS: usize = 256;
const CHUNK_BYTES: usize = 1 << 20;

/// What is left to do once the rows are in.
#[derive(Default)]
pub(super) struct Read {
    pub clock: Clock,
    pub commands: Vec<u64>,
    erased_events: Vec<Arc<Decoded>>,
    /// By source.
    pub live_sources: BTreeMap<String, LiveSource>,
}

impl Read {
    /// They come in the log's order.
    fn note_live(&mut self, live: LiveSource) {
        let known = self.live_sources.entry(live.source.clone()).or_insert_with(|| live.clone());
        known.last_ignored = known.last_ignored.max(live.last_ignored);
    }

    /// For the commit that ends the load.
    pub async fn write(&self, commit: &mut Commit<'_>) -> Result<(), Error> {
        note_erased(&mut commit.tx, &self.erased_events).await?;
        let live_sources = self.live_sources.values().cloned().collect();
        commit.write(&mut Writes { live_sources, ..Writes::default() }).await
    }
}

/// What every chunk is decoded by.
struct Setting {
    tables: Tables,
    dead: DeadEvents,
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
    stages: Stages,
    read: Read,
}

pub(super) async fn read_log(
    tables: &Tables,
    sorter: &Mutex<Sorter>,
    last: u64,
    progress: Progress<'_>,
) -> Result<Read, Error> {
    let setting = Arc::new(Setting { tables: tables.clone(), dead: tables.dead_events().await? });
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
        let (setting, shared) = (setting.clone(), shared.clone());
        compute(move || {
            let shared = shared.read().unwrap_or_else(PoisonError::into_inner);
            let chunk = Chunk::unless_it_erases(&records, &setting, &shared.erased);
            (chunk, shared.version, records)
        })
    };
    let mut decoded = chunks.map_ok(decode_ahead).try_buffered(2 * workers()).boxed();

    let mut read = Read { clock: tables.cutoff().map(Cutoff::clock).unwrap_or_default(), ..Read::default() };
    let mut version = 0;
    while let Some((chunk, decoded_at, records)) = decoded.try_next().await? {
        let reached = records.last().map_or(0, |stored| stored.sequence);
        progress(Phase::Read.records_done(reached, last, last), last);
        let chunk = match chunk?.filter(|_| decoded_at == version) {
            Some(chunk) => chunk,
            None => {
                let (setting, shared) = (setting.clone(), shared.clone());
                let in_turn = move || {
                    let mut shared = shared.write().unwrap_or_else(PoisonError::into_inner);
                    Chunk::in_turn(&records, &setting, &mut shared).map(|chunk| (chunk, shared.version))
                };
                let chunk;
                (chunk, version) = compute(in_turn).await??;
                chunk
            }
        };
        sorter.lock().unwrap_or_else(PoisonError::into_inner).add(&chunk.encoded)?;
        chunk.ticks.iter().for_each(|(sequence, tick)| tick.apply_to(&mut read.clock, *sequence));
        read.commands.extend(chunk.read.commands);
        read.erased_events.extend(chunk.read.erased_events);
        chunk.read.live_sources.into_values().for_each(|live| read.note_live(live));
    }
    Ok(read)
}

impl Chunk {
    /// `None` if one of the records adds to who is erased.
    fn unless_it_erases(
        records: &[Stored],
        Setting { tables, dead }: &Setting,
        erased: &Erased,
    ) -> Result<Option<Self>, Error> {
        let definitions = tables.registry.current();
        let mut chunk = Self::default();
        for stored in records {
            if is_command(stored) {
                let Some(Control::Clock(tick)) = Control::read(stored)? else { return Ok(None) };
                chunk.ticks.push((stored.sequence, tick));
                continue;
            }
            let mut event = erased.decode(stored, &definitions);
            dead.keep_dead(&mut event);
            if !erased.objects_shown_by(&event).is_empty() {
                return Ok(None);
            }
            chunk.add(event, tables)?;
        }
        Ok(Some(chunk))
    }

    fn in_turn(
        records: &[Stored],
        Setting { tables, dead }: &Setting,
        shared: &mut SharedErased,
    ) -> Result<Self, Error> {
        let definitions = tables.registry.current();
        let mut chunk = Self::default();
        for stored in records {
            if is_command(stored) {
                match Control::read(stored)? {
                    Some(Control::Clock(tick)) => chunk.ticks.push((stored.sequence, tick)),
                    // Nothing is parked.
                    Some(Control::Release) => {}
                    Some(Control::Erase(erase)) => {
                        chunk.read.commands.push(stored.sequence);
                        shared.erased.add(&erase);
                        shared.version += 1;
                    }
                    _ => chunk.read.commands.push(stored.sequence),
                }
            } else {
                let mut event = shared.erased.decode(stored, &definitions);
                dead.keep_dead(&mut event);
                event.newly_erased = shared.erased.add_objects_of(&event);
                shared.version += u64::from(!event.newly_erased.is_empty());
                chunk.add(event, tables)?;
            }
        }
        Ok(chunk)
    }

    fn add(&mut self, mut event: Decoded, tables: &Tables) -> Result<(), Error> {
        if tables.cutoff().is_none_or(|cutoff| cutoff.admits(&event.row()))
            && let Some(live) = self.stages.note(&event, event.mark.sequence)
        {
            self.read.note_live(live);
        }
        tables.narrow(&mut event);
        self.encoded.add(&event, tables.cutoff(), tables.refetch_policy(&event.source))?;
        if event.awaits_overwrite || !event.newly_erased.is_empty() {
            self.read.erased_events.push(Arc::new(event));
        }
        Ok(())
    }
}
