//! Applies an operator's command, in one transaction, at its place in the log.

use chrono::{DateTime, Utc};
use hookfold_log::Mark;
use hookfold_machines::derived::Input;
use hookfold_projections::{Counts, DeadLetter, Outcome, Overwrite, Writes};
use itertools::Itertools;

use super::{
    correction::{Correction, Corrector, Revision},
    derive::Deriver,
    load::Reach,
    prompt::Prompt,
    writer::{Commit, Writer},
};
use crate::{
    error::Error,
    feed::WAS_DEAD,
    records::{Command, Control, MAX_NAMED},
};

/// Any command but a merge.
pub(super) async fn apply(writer: &mut Writer, command: &Command) -> Result<(), Error> {
    let sequence = command.mark.sequence;
    let definitions = writer.tables.registry.current();
    let mut corrector = Corrector::of(command, &writer.tables, writer.news(definitions.clone())).await?;
    let work_out = correction_of(command, writer, &mut corrector);
    let mut correction = writer.keeping_lease(work_out).await?;
    let mut to_overwrite = Vec::new();
    if writer.tables.overwrites_log() {
        let erased = command.events.iter().filter(|event| event.awaits_overwrite);
        to_overwrite.extend(erased.map(|event| event.mark.sequence));
    }

    let mut commit = writer.begin(command.mark.clone(), definitions.clone()).await?;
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
            let erased = correction
                .writes
                .entities
                .keys()
                .chain(correction.writes.parked.keys())
                .chain(&correction.derived.rows);
            tx.erase_answers(&erase.sequences, &erased.clone().collect_vec()).await?;
            tx.clear_unused_columns(erased).await?;
        }
        Some(Control::Define(_)) => tx.note_platform_sources(&definitions.platform_sources()).await?,
        Some(Control::Merge { .. } | Control::MergeMore | Control::Amend | Control::Release | Control::Clock(_))
        | None => {}
    }
    correction.writes.live_sources.extend(command.events.iter().filter_map(|event| event.live_source.clone()));
    tx.revise_events(&correction.revised).await?;
    commit.write(&mut correction.writes).await?;
    corrector.derive(&mut commit, correction.derived, command.recorded_at).await?;
    finish(commit, command, &corrector.counts).await
}

/// The rows that the command changes.
async fn correction_of(command: &Command, writer: &Writer, corrector: &mut Corrector) -> Result<Correction, Error> {
    let database = &writer.tables.database;
    let definitions = writer.tables.definitions_for(command.mark.sequence);
    let reach = Reach::Quick(&writer.parked);
    let revision = match &command.control {
        Some(Control::Replay { .. }) => {
            // With no definition, only an event that has no rows can be decoded again.
            let is_included = |source: &str, outcome| definitions.governs(source) || outcome == Outcome::Dead;
            Revision::of_records(&mut database.begin_reading().await?, &command.events, is_included, reach).await?
        }
        Some(Control::Erase(_)) => {
            // A dead event has put nothing in the tables, and an erasure is no occasion to revive it.
            let is_included = |source: &str, outcome| definitions.governs(source) && outcome != Outcome::Dead;
            Revision::of_records(&mut database.begin_reading().await?, &command.events, is_included, reach).await?
        }
        Some(Control::Amend) => {
            let owed = database.owed_amendments(MAX_NAMED as u16).await?.into_iter().collect();
            Revision::of_objects(&mut database.begin_reading().await?, owed, Vec::new(), reach).await?
        }
        _ => return Ok(Correction::default()),
    };
    corrector.correct(revision).await
}

/// Puts a slow aggregate's held changes on the feed, and gives its members to the second stage.
pub(super) async fn release(writer: &mut Writer, mark: Mark, at: DateTime<Utc>) -> Result<(), Error> {
    let (sequence, definitions) = (mark.sequence, writer.tables.registry.current());
    let news = writer.news(definitions.clone());
    let mut commit = writer.begin(mark, definitions).await?;
    commit.write(&mut Writes::default()).await?;
    commit.tx.release_changes(sequence, at).await?;
    let (rows, members): (Vec<_>, Vec<_>) =
        commit.tx.release_members().await?.into_iter().partition(|(name, _)| name.kind.is_derived());
    if let Some(mut deriver) = Deriver::if_needed(&mut commit, news).await? {
        let input = Input { members, rows: rows.into_iter().map(|(name, _)| name).collect(), ..Input::default() };
        deriver.follow_command(&mut commit, Prompt::Release(sequence, at), input).await?;
        deriver.finish(&mut commit.tx).await?;
    }
    commit.finish().await?;
    writer.read_parked().await
}

/// Notes what the second stage goes by from here on, which may be nothing.
pub(super) async fn take_up_declarations(writer: &mut Writer) -> Result<(), Error> {
    let definitions = writer.tables.registry.current();
    let news = writer.news(definitions.clone());
    let mut commit = writer.begin(writer.mark(), definitions).await?;
    Deriver::begin(&mut commit, news).await?.finish(&mut commit.tx).await?;
    commit.finish().await
}

/// Passes a command that has failed.
pub(super) async fn dead_letter(writer: &mut Writer, command: &Command, error: &Error) -> Result<(), Error> {
    let definitions = writer.tables.registry.current();
    let reason = format!("{} had no effect: {error}", command.control.as_ref().map_or("it", Into::into));
    let letter = DeadLetter::of_command(command.mark.sequence, reason, command.recorded_at);
    writer.compare_with_feed().await?;
    let mut commit = writer.begin(command.mark.clone(), definitions).await?;
    commit.tx.add_dead_letters(&[letter]).await?;
    if let Some(Control::Replay { sequences }) = &command.control
        && let [sequence] = **sequences
    {
        commit.tx.replace_reason(sequence, WAS_DEAD, &error.to_string()).await?;
    }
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
