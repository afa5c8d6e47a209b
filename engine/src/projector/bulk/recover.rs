//! Fills live tables that were lost, as far as the feed has been published. The batch loop goes on from there.
//!
//! Invariant: it leaves what a backup from that record would hold, or else it leaves the tables empty. It makes no
//! change of its own: the outbox is a copy of the feed's stream.

use std::{
    future::ready,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::{FutureExt, TryStreamExt, stream};
use hookfold_projections::{self as projections, BulkLoad, Cursor, EncodedRows, Fence, Indexes};
use itertools::Itertools;
use tokio::{select, time::sleep, try_join};

use super::{
    load::Load,
    read::{Read, read_log},
};
use crate::{
    error::{Class, Error},
    feed::{Published, copied_through, parse_published},
    fold::{Encoded, Recovery, Sorter},
    projector::{commands, derive::Deriver, intake::read_command, stages::Stages, tables::Tables, writer::Writer},
    records::{Command, Erased},
    runtime::compute,
};

const NOTE_PROGRESS_EVERY: Duration = Duration::from_millis(500);

/// For whoever has just taken the lease on live tables.
pub(in crate::projector) async fn recover_if_empty(writer: &mut Writer) -> Result<(), Error> {
    let Tables { log, registry, .. } = &writer.tables.clone();
    if writer.sequence() > 0 || !writer.tables.is_live() {
        return Ok(());
    }
    let plan = async {
        let published = Published::read(log).await?;
        Ok((copied_through(log, &published).await?, published.dropped_through))
    };
    let (copied_through, dropped_through) = writer.keeping_lease(plan).await?;
    // A later repair has work to do, at its place in the log.
    let last = copied_through.min(writer.began_at());
    if last == 0 {
        return Ok(());
    }
    writer.take_up_projections().await?;
    // What services were told of a sale depends on the order in which its members' events came.
    if registry.current().derives() {
        return Ok(());
    }
    commands::take_up_declarations(writer).await?;

    let mut commit = writer.begin(writer.mark(), registry.current()).await?;
    let Some(begun) = commit.tx.begin_bulk_load().await? else { return Ok(()) };
    commit.tx.note_pruned(dropped_through.min(Cursor::after_record(last))).await?;
    commit.finish().await?;
    tracing::info!(records = last, "filling the empty database in bulk");
    writer.tables.report_starting();
    match Box::pin(recover(writer, begun, last, dropped_through.record())).await {
        Err(error) if !is_passing(&error) => {
            tracing::warn!(%error, "the log is folded batch by batch, which is slower");
            writer.undo_bulk_load().await
        }
        recovered => recovered,
    }
}

/// Whether a later attempt may do better. Batches need less of the servers, and can stop at the record at fault.
fn is_passing(error: &Error) -> bool {
    use projections::Error::{Denied, Locked};
    error.class() == Class::Transient && !matches!(error, Error::TemporaryFile(_) | Error::Database(Denied(_) | Locked))
}

async fn recover(writer: &mut Writer, begun: BulkLoad, last: u64, dropped_through: u64) -> Result<(), Error> {
    let (tables, fence, done) = (&writer.tables.clone(), &writer.fence(), &AtomicU64::new(0));
    let definitions = tables.registry.current();
    let news = writer.news(definitions.clone());
    let began_at = writer.began_at();
    let fill = async {
        let sorter = Mutex::new(Sorter::new()?);
        let progress = &|records, _| done.store(records, Relaxed);
        let (read, ()) = try_join!(read_log(tables, &sorter, last, progress), copy_feed(tables, fence, &sorter, last))?;
        let commands = read_commands(tables, &read, began_at).await?;

        let mut stages = Stages::default();
        read.live_sources.values().for_each(|live| stages.add(live));
        let recovery = Recovery {
            definitions: definitions.clone(),
            dropped_through,
            horizon_at: Box::new(move |source, kind, sequence| news.horizon(source, kind, stages.at(source, sequence))),
        };
        let load = Load { tables, fence, last, indexes: Indexes::All, recovery: Some(Arc::new(recovery)), progress };
        load.run(sorter.into_inner().unwrap_or_else(PoisonError::into_inner)).await?;
        Ok((read, commands, tables.log.require(last).await?.mark()))
    };
    let show_progress = async {
        loop {
            sleep(NOTE_PROGRESS_EVERY).await;
            tables.database.note_loaded(fence, done.load(Relaxed)).await?;
        }
    };
    let work = async {
        select! {
            filled = fill => filled,
            failed = show_progress => failed,
        }
    };
    let (read, commands, end) = writer.keeping_lease(work).await?;

    for command in &commands {
        commands::apply(writer, command).await?;
    }
    let news = writer.news(definitions.clone());
    let mut commit = writer.begin(end, definitions).await?;
    read.write(&mut commit).await?;
    let mut deriver = Deriver::begin(&mut commit, news).await?;
    deriver.state.clock = read.clock;
    deriver.finish(&mut commit.tx).await?;
    commit.tx.finish_bulk_load(begun).await?;
    commit.finish().await
}

/// Puts the changes of the records up to `last` into the outbox, in order, and gives them to `sorter`.
async fn copy_feed(tables: &Tables, fence: &Fence, sorter: &Mutex<Sorter>, last: u64) -> Result<(), Error> {
    let reader = tables.log.read_feed_after(|_| false).await?;
    let pages = stream::try_unfold(reader, |mut reader| async move {
        Ok::<_, Error>(reader.next().await?.map(|bodies| (bodies, reader)))
    });
    let encode = |bodies: Vec<_>| {
        let kinds = tables.database.kinds();
        compute(move || {
            let mut changes = bodies.iter().map(AsRef::as_ref).filter_map(parse_published).collect_vec();
            let is_past_end = changes.first().is_some_and(|first| first.version > last);
            changes.retain(|change| change.version <= last);
            (is_past_end, EncodedRows::of_changes(&changes), Encoded::of_published(&changes, &kinds))
        })
    };
    let wanted = pages.map_ok(encode).try_buffered(2).try_take_while(|(is_past_end, ..)| ready(Ok(!is_past_end)));
    let copy = |(_, rows, encoded): (_, _, Result<Encoded, Error>)| async move {
        sorter.lock().unwrap_or_else(PoisonError::into_inner).add(&encoded?)?;
        Ok(tables.database.load(fence, rows).await?)
    };
    wanted.try_for_each(copy).boxed().await
}

/// They are carried out after the load, so none of them may change a row.
async fn read_commands(tables: &Tables, read: &Read, began_at: u64) -> Result<Vec<Command>, Error> {
    let mut erased = Erased::default();
    let mut commands = Vec::new();
    for &sequence in &read.commands {
        let mut command = read_command(tables, &mut erased, &tables.log.require(sequence).await?, began_at).await?;
        // The records that an erasure has overwritten were folded as they are now.
        if command.events.drain(..).any(|event| event.awaits_overwrite) {
            return Err(Error::ErasureUnderWay);
        }
        commands.push(command);
    }
    Ok(commands)
}
