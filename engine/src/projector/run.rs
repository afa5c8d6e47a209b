//! The projector's loop: take a batch or a command, fold it, commit it.
//!
//! Invariant: a batch is loaded and folded before its transaction begins. That is safe because only the
//! holder of the lease writes, and the transaction checks that no one else has held it since.

use std::{
    ops::ControlFlow,
    sync::Arc,
    time::{Duration, SystemTime},
};

use chrono::Utc;
use hookfold_log::{Mark, Progress};
use hookfold_projections as projections;
use itertools::Itertools;
use tokio::{
    select,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    backlog::Backlog,
    commands,
    derive::Deriver,
    erased::note_erased,
    intake::Intake,
    lane::Job,
    merge,
    prompt::Prompt,
    recall::{recall, take_back},
    report::Reporter,
    spoiled,
    tables::Tables,
    tick,
    writer::{RENEW_EVERY, Writer},
};
use crate::{
    error::{Class, Error},
    fold::{Aggregates, FoldedBatch},
    records::{Command, Control, Decoded},
    runtime::{CommittedBatch, compute, within},
};

/// For a batch's reading, and again for its writing.
const BATCH_TIMEOUT: Duration = Duration::from_secs(30);
/// How long the work in hand may go on after a stop. What is cut off is done again by the next engine.
const GRACE: Duration = Duration::from_secs(4);

pub(crate) struct Projector<'a> {
    tables: Tables,
    writer: &'a mut Writer,
    /// Whatever changes stored facts, or fails, empties it.
    kept: Aggregates,
    /// The most events in the next batch. It shrinks when a batch fails.
    limit: usize,
    /// The records that were found spoiled since the last commit. If they are again, repairing does not help.
    repaired: Vec<u64>,
    reporter: Reporter,
}

impl<'a> Projector<'a> {
    pub(super) fn new(writer: &'a mut Writer) -> Self {
        let tables = writer.tables.clone();
        Self {
            kept: Aggregates::default(),
            limit: tables.batch_size,
            repaired: Vec::new(),
            reporter: Reporter::new(&tables.sources),
            tables,
            writer,
        }
    }

    /// Projects the log until `stop`.
    pub async fn run(&mut self, stop: &CancellationToken) -> Result<(), Error> {
        self.run_until(u64::MAX, stop).await
    }

    /// Does the lane's work, until the parked rows reflect record `through`.
    pub(super) async fn fold_parked(&mut self, through: u64) -> Result<(), Error> {
        let tables = self.tables.clone();
        loop {
            match tables.next_job(|parked| parked.parking.first <= through).await? {
                Job::Fold(object) => {
                    self.writer.keeping_lease(Box::pin(tables.fold_parked(&object, &self.writer.fence()))).await?
                }
                Job::Release if tables.is_live() => {
                    let sequence = tables.append(&Control::Release).await?;
                    Box::pin(self.run_until(sequence, &CancellationToken::new())).await?;
                }
                // A copy has no changes, and only reads the log.
                Job::Release => {
                    commands::release(self.writer, self.writer.mark(), Utc::now()).await?;
                }
                Job::Nothing => return Ok(()),
            }
        }
    }

    /// Projects the log up to and including `last`, or until `stop`.
    pub(super) async fn run_until(&mut self, last: u64, stop: &CancellationToken) -> Result<(), Error> {
        loop {
            let take_up = within(BATCH_TIMEOUT, async {
                self.writer.take_up_projections().await?;
                commands::take_up_declarations(self.writer).await
            });
            let outcome = match stop.run_until_cancelled(take_up).await {
                Some(Ok(())) => self.run_by_same_projections(last, stop).await,
                other => other.unwrap_or(Ok(())),
            };
            // Any error may come of the change, such as that of a table which is gone.
            let has_changed = outcome.is_err() && self.writer.check_projections().is_err();
            if !has_changed || !self.tables.follows_new_definitions() {
                return outcome;
            }
            self.kept.clear();
            self.writer.compare_with_feed().await?;
        }
    }

    async fn run_by_same_projections(&mut self, last: u64, stop: &CancellationToken) -> Result<(), Error> {
        let tables = self.tables.clone();
        let start = self.writer.mark();
        // Boxed, since every future that holds this one would otherwise take its size again on the stack.
        let intake = Box::pin(Intake::between(start, last, self.writer.began_at(), tables.clone()));
        let Some(intake) = stop.run_until_cancelled(self.writer.keeping_lease(intake)).await else { return Ok(()) };
        let mut backlog = Backlog::new(intake?, tables.batch_size);
        loop {
            let slow_sources = self.writer.parked.iter().map(|it| &it.source).unique().cloned().collect();
            let progress = Progress { checkpoint: self.writer.sequence(), slow_sources };
            let mut step = Box::pin(self.step(&mut backlog, last, stop));
            // Again each second of a long step, so that an import can still tell that there is an engine.
            let flow = loop {
                tables.announce_progress(&progress).await;
                if let Ok(flow) = timeout(RENEW_EVERY, &mut step).await {
                    break flow?;
                }
            };
            if flow.is_break() {
                return Ok(());
            }
        }
    }

    /// One batch, one command, or one renewal of the lease if nothing comes.
    async fn step(
        &mut self,
        backlog: &mut Backlog,
        last: u64,
        stop: &CancellationToken,
    ) -> Result<ControlFlow<()>, Error> {
        if self.writer.sequence() >= last {
            return Ok(ControlFlow::Break(()));
        }
        let Some(filled) = stop.run_until_cancelled(timeout(RENEW_EVERY, backlog.fill())).await else {
            return Ok(ControlFlow::Break(()));
        };
        let work = async {
            match filled {
                Ok(Ok(())) => self.project_next(backlog).await,
                Ok(Err(error)) => Err(error),
                Err(_nothing_came) => self.idle().await,
            }
        };
        let cut_off = async {
            stop.cancelled().await;
            sleep(GRACE).await;
        };
        select! {
            done = work => done.map(ControlFlow::Continue),
            () = cut_off => Ok(ControlFlow::Break(())),
        }
    }

    async fn idle(&mut self) -> Result<(), Error> {
        self.writer.check_projections()?;
        self.writer.renew().await?;
        self.note_success();
        Ok(())
    }

    async fn project_next(&mut self, backlog: &mut Backlog) -> Result<(), Error> {
        let Some(command) = backlog.due_command() else { return self.project_batch(backlog).await };
        if command.control.as_ref().is_some_and(Control::changes_facts) {
            self.kept.clear();
            self.tables.handover.clear();
        }
        let is_merge = matches!(command.control, Some(Control::Merge { .. } | Control::MergeMore));
        match Box::pin(self.apply_command(command)).await {
            Ok(()) => {}
            Err(Error::SpoiledFacts(sequences)) if sequences != self.repaired => {
                return self.repair_facts(sequences).await;
            }
            Err(error) => match error.class() {
                // The command is at fault, and must not stop the events behind it.
                Class::Data | Class::Refusal if is_merge => merge::dead_letter(self.writer, command, &error).await?,
                Class::Data | Class::Refusal => commands::dead_letter(self.writer, command, &error).await?,
                Class::Transient | Class::Overload | Class::Fatal | Class::Bug => return Err(error),
            },
        }
        backlog.finish_command();
        self.note_success();
        self.tables.report_command();
        self.writer.end_refill_if_level().await
    }

    fn note_success(&mut self) {
        self.repaired.clear();
        self.tables.report_healthy();
    }

    /// A batch that fails is split, until the event at fault stands alone. Only that one may suffer for it.
    async fn project_batch(&mut self, backlog: &mut Backlog) -> Result<(), Error> {
        let batch = backlog.batch(self.limit);
        let size = batch.len();
        let error = match self.fold_and_commit(batch, backlog).await {
            Ok(()) => {
                self.limit = self.limit.saturating_mul(2).min(self.tables.batch_size);
                self.note_success();
                return Ok(());
            }
            Err(Error::SpoiledFacts(sequences)) if sequences != self.repaired => {
                return self.repair_facts(sequences).await;
            }
            Err(error) => error,
        };
        match error.class() {
            Class::Data | Class::Overload if size > 1 => {
                tracing::warn!(size, %error, "a batch has failed, and is split");
                self.limit = size / 2;
            }
            // No one looks at a copy's dead letters, so it would only lack the row.
            Class::Data
                if !self.tables.is_live() && matches!(error, Error::Database(projections::Error::Constraint(_))) =>
            {
                return Err(error);
            }
            Class::Data => backlog.dead_letter_first(error)?,
            Class::Transient | Class::Overload | Class::Refusal | Class::Fatal | Class::Bug => return Err(error),
        }
        self.writer.compare_with_feed().await
    }

    async fn fold_and_commit(&mut self, batch: Vec<Arc<Decoded>>, backlog: &mut Backlog) -> Result<(), Error> {
        let began = SystemTime::now();
        let kept = self.kept.take();
        let load_and_fold = async {
            let input = within(BATCH_TIMEOUT, recall(&self.tables, batch, kept, &self.writer.parked)).await?;
            let sources = self.tables.sources.clone();
            compute(move || input.fold(&sources)).await
        };
        let folded = self.writer.keeping_lease(load_and_fold).await?;
        let checkpoint = folded.done.last().map_or_else(|| self.writer.mark(), |last| last.mark.clone());
        let (from, through) = (self.writer.sequence(), checkpoint.sequence);
        let folded = within(BATCH_TIMEOUT, self.commit(folded, checkpoint)).await?;

        self.tables.report_batch(&self.reporter, &folded, began);
        // A refill puts more into the outbox than the batch has made.
        if let Some(relay) = self.tables.way_to_relay().filter(|_| !self.writer.is_refilling()) {
            relay.offer(CommittedBatch { from, through, changes: folded.writes.changes });
        }
        backlog.finish_batch(folded.done.len());
        self.kept = folded.kept;
        self.writer.end_refill_if_level().await
    }

    async fn commit(&mut self, mut folded: FoldedBatch, checkpoint: Mark) -> Result<FoldedBatch, Error> {
        let definitions = self.tables.registry.current();
        let news = self.writer.news(definitions.clone());
        let mut commit = self.writer.begin(checkpoint, definitions).await?;
        let announced = commit.tx.announced(&folded.updated_entities()).await?;
        let deriver = Deriver::if_needed(&mut commit, news.clone()).await?;
        let rules = deriver.as_ref().map(|deriver| deriver.state.rules.clone());
        let (mut folded, inputs) = compute(move || {
            let inputs = rules.map(|rules| folded.inputs(&rules)).unwrap_or_default();
            folded.work_out_changes(announced, |event, kind| news.horizon(event.source.as_str(), kind, event.stage));
            (folded, inputs)
        })
        .await?;
        if let Some(mut deriver) = deriver {
            let inputs = inputs.into_iter().map(|(event, input)| (Prompt::Event(event), input)).collect();
            deriver.derive(&mut commit, inputs, &mut folded.writes).await?;
            deriver.finish(&mut commit.tx).await?;
        }
        note_erased(&mut commit.tx, &folded.done).await?;
        self.tables.drop_side_effects(&mut folded.writes);
        commit.write(&mut folded.writes).await?;
        commit.finish().await?;
        Ok(folded)
    }

    async fn apply_command(&mut self, command: &Command) -> Result<(), Error> {
        match command.control {
            Some(Control::Merge { .. } | Control::MergeMore) => merge::apply(self.writer, command).await,
            Some(Control::Clock(tick)) => tick::apply(self.writer, command, tick).await,
            Some(Control::Release) => {
                let parked = self.tables.database.parked().await?;
                commands::release(self.writer, command.mark.clone(), command.recorded_at).await?;
                for parked in parked {
                    take_back(self.writer, parked, &mut self.kept).await?;
                }
                Ok(())
            }
            _ => commands::apply(self.writer, command).await,
        }
    }

    async fn repair_facts(&mut self, spoiled: Vec<u64>) -> Result<(), Error> {
        self.repaired = spoiled;
        spoiled::repair_facts(self.writer, &self.repaired).await
    }
}
