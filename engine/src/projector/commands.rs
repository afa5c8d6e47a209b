//! Applies an operator's command, in one transaction, at its place in the log.

use std::{pin::pin, sync::Arc};

use hookfold_machines::Kind;
use hookfold_projections::{Counts, DeadLetter, Outcome, Overwrite, Transaction, Writes};
use itertools::Itertools;
use tokio::{select, time::sleep};

use super::{
    correction::{Correction, Corrector, Revision},
    tables::Tables,
    writer::{Commit, RENEW_EVERY, Writer},
};
use crate::{
    error::Error,
    records::{Command, Control, MAX_NAMED},
    sources::Definitions,
};

/// Any command but a merge.
pub(super) async fn apply(writer: &mut Writer, command: &Command) -> Result<(), Error> {
    let sequence = command.mark.sequence;
    let definitions = writer.tables.registry.current();
    let mut corrector = Corrector::of(command, &writer.tables, writer.news(definitions.clone())).await?;
    let work_out = correction_of(command, &writer.tables, &definitions, &mut corrector);
    let mut correction = writer.keeping_lease(work_out).await?;
    let mut to_overwrite = Vec::new();
    if writer.tables.overwrites_log() {
        let erased = command.events.iter().filter(|event| event.awaits_overwrite);
        to_overwrite.extend(erased.map(|event| event.mark.sequence));
    }

    let mut commit = writer.begin(command.mark.clone(), definitions).await?;
    let tx = &mut commit.tx;
    match &command.control {
        Some(Control::Retry { dead_letters }) => tx.retry_dead_letters(dead_letters).await?,
        Some(Control::Dismiss { dead_letters }) => tx.dismiss_dead_letters(dead_letters).await?,
        Some(Control::Replay { .. }) => {
            tx.queue_overwrites(&to_overwrite.into_iter().map(Overwrite::once_settled).collect_vec()).await?;
        }
        Some(Control::Erase(erase)) => {
            tx.note_erased_ids(erase.source.as_str(), &erase.kinds_and_ids(), sequence, command.recorded_at).await?;
            tx.queue_overwrites(&to_overwrite.into_iter().map(Overwrite::now).collect_vec()).await?;
        }
        Some(Control::Merge { .. } | Control::Define(_) | Control::Amend) | None => {}
    }
    correction.writes.live_sources.extend(command.events.iter().filter_map(|event| event.live_source.clone()));
    tx.revise_events(&correction.revised).await?;
    commit.write(&mut correction.writes).await?;
    finish(commit, command, &corrector.counts).await
}

/// The rows that the command changes.
async fn correction_of(
    command: &Command,
    Tables { database, .. }: &Tables,
    definitions: &Definitions,
    corrector: &mut Corrector,
) -> Result<Correction, Error> {
    let revision = match &command.control {
        Some(Control::Replay { .. }) => {
            // With no definition, only an event that has no rows can be decoded again.
            let is_included = |source: &str, outcome| definitions.has(source) || outcome == Outcome::Dead;
            Revision::of_records(&mut database.begin_reading().await?, &command.events, is_included).await?
        }
        Some(Control::Erase(_)) => {
            // A dead event has put nothing in the tables, and an erasure is no occasion to revive it.
            let is_included = |source: &str, outcome| definitions.has(source) && outcome != Outcome::Dead;
            Revision::of_records(&mut database.begin_reading().await?, &command.events, is_included).await?
        }
        Some(Control::Amend) => {
            let owed = database.owed_amendments(MAX_NAMED as u16).await?.into_iter().collect();
            Revision::of_objects(&mut database.begin_reading().await?, owed, Vec::new()).await?
        }
        _ => return Ok(Correction::default()),
    };
    corrector.correct(revision).await
}

/// Makes the tables what the scratch tables are, which must have come up to the command.
pub(super) async fn merge(
    writer: &mut Writer,
    command: &Command,
    compared: u64,
    only: Option<Kind>,
    definitions: Arc<Definitions>,
) -> Result<(), Error> {
    let sequence = command.mark.sequence;
    let filled = only.map_or_else(|| definitions.projections.kinds(), |kind| vec![kind]);
    let mut news = writer.news(definitions.clone());
    news.unfilled.retain(|kind| !filled.contains(kind));
    let mut corrector = Corrector::of(command, &writer.tables, news).await?;
    let mut commit = writer.begin(command.mark.clone(), definitions).await?;
    commit.write(&mut Writes::default()).await?;

    corrector.counts = commit.tx.merge(compared, sequence - 1, only).await?;
    while let entities @ [_, ..] = commit.tx.next_differing().await?.as_slice() {
        let revision = Revision::of_objects(&mut commit.tx, entities.iter().cloned().collect(), Vec::new()).await?;
        let mut correction = keeping_alive(&mut commit.tx, corrector.correct(revision)).await?;
        commit.write(&mut correction.writes).await?;
    }
    commit.tx.note_filled(&filled).await?;
    if only.is_none() {
        commit.tx.note_rebuild().await?;
    }
    finish(commit, command, &corrector.counts).await?;
    writer.unfilled.retain(|kind, _| !filled.contains(kind));
    // If this fails, the next rebuild or erasure drops it.
    writer.tables.database.scratch().drop_copy().await.ok();
    Ok(())
}

/// Passes a merge that has no scratch tables to go on from, and leaves it to recovery.
pub(super) async fn put_off_merge(
    writer: &mut Writer,
    command: &Command,
    definitions: Arc<Definitions>,
) -> Result<(), Error> {
    let sequence = command.mark.sequence;
    let mut commit = writer.begin(command.mark.clone(), definitions).await?;
    commit.write(&mut Writes::default()).await?;
    tracing::warn!(sequence, "these tables have missed a rebuild, which will be done again beside the fold");
    match &command.control {
        Some(Control::Merge { only: Some(name), .. }) => commit.tx.note_missed_fill(name).await?,
        _ => commit.tx.note_missed_rebuild().await?,
    }
    commit.finish().await?;
    writer.read_unfilled().await
}

/// Passes a command that has failed.
pub(super) async fn dead_letter(writer: &mut Writer, command: &Command, error: &Error) -> Result<(), Error> {
    let definitions = writer.tables.registry.current();
    let reason = format!("{} had no effect: {error}", command.control.as_ref().map_or("it", Into::into));
    let letter = DeadLetter::of_command(command.mark.sequence, reason, command.recorded_at);
    writer.compare_with_feed().await?;
    let mut commit = writer.begin(command.mark.clone(), definitions).await?;
    commit.tx.add_dead_letters(&[letter]).await?;
    commit.write(&mut Writes::default()).await?;
    commit.finish().await
}

async fn finish(mut commit: Commit<'_>, command: &Command, counts: &Counts) -> Result<(), Error> {
    let Some(control) = &command.control else { return commit.finish().await };
    let sequence = command.mark.sequence;
    let name = <&str>::from(control);
    commit.tx.note_command(sequence, name, command.recorded_at, counts).await?;
    commit.finish().await?;
    tracing::info!(sequence, command = name, changed = ?counts, "carried out a command");
    Ok(())
}

/// A merge is one transaction, so it cannot fold outside it. Postgres must not take that for a frozen engine.
async fn keeping_alive<T>(tx: &mut Transaction<'_>, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let mut work = pin!(work);
    loop {
        select! {
            done = &mut work => return done,
            () = sleep(RENEW_EVERY) => tx.keep_alive().await?,
        }
    }
}
