//! The projector's loop: take a batch or a command, fold it, commit it.
//!
//! Invariant: a batch is loaded and folded before its transaction begins. That is safe because only the
//! holder of the lease writes, and the transaction checks that no one else has held it since.

use std::{
    ops::ControlFlow,
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures_util::{FutureExt, future::BoxFuture};
use hookfold_log::Mark;
use hookfold_machines::Kind;
use hookfold_projections::{self as projections, Overwrite, Transaction};
use itertools::Itertools;
use tokio::{
    select,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    backlog::Backlog,
    commands,
    intake::Intake,
    report::Reporter,
    tables::Tables,
    writer::{RENEW_EVERY, Writer, holder_name},
};
use crate::{
    error::{Class, Error},
    fold::{Aggregates, Batch, FoldInput, FoldedBatch, LoadedFact, Order, RecordedEvents},
    records::{Command, Control, Decoded, Erased, MAX_NAMED, Scratch},
    runtime::{compute, within},
    sources::Definitions,
};

/// For a batch's reading, and again for its writing.
const BATCH_TIMEOUT: Duration = Duration::from_secs(30);
/// How long the work in hand may go on after a stop. What is cut off is done again by the next engine.
const GRACE: Duration = Duration::from_secs(4);
/// How long a command rests between looks at an engine that does the work for it.
const WAIT_FOR_ENGINE: Duration = Duration::from_millis(50);
/// Scratch tables that are further behind than this would keep live events waiting.
const MAX_SCRATCH_LAG: u64 = 20_000;

impl Tables {
    /// Returns once the tables reflect record `sequence`. If no engine is running, this does the work.
    pub fn catch_up_to(&self, sequence: u64) -> BoxFuture<'_, Result<(), Error>> {
        // Boxed, or each caller's future would hold a whole projector.
        Box::pin(async move {
            let never = CancellationToken::new();
            while self.database.checkpoint().await?.sequence < sequence {
                self.with_lease_if_free(async |projector| projector.run_until(sequence, &never).await).await?;
            }
            Ok(())
        })
    }

    /// Returns once the tables reflect all that the log holds now.
    pub async fn catch_up(&self) -> Result<(), Error> {
        self.catch_up_to(self.log.last_sequence().await?).await
    }

    /// Does `work` in an engine's place if none holds the lease, and otherwise waits a moment.
    pub async fn with_lease_if_free(
        &self,
        work: impl AsyncFnOnce(&mut Projector<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Some(mut writer) = Writer::acquire(self, &holder_name(), &CancellationToken::new()).await? else {
            sleep(WAIT_FOR_ENGINE).await;
            return Ok(());
        };
        let attempt = async {
            self.prepare_without_engine().await?;
            writer.compare_with_feed().await?;
            work(&mut Projector::new(&mut writer)).await
        };
        let result = attempt.await;
        writer.release().await;
        match result {
            Err(Error::Database(projections::Error::LeaseLost)) => Ok(()),
            result => result,
        }
    }
}

pub(crate) struct Projector<'a> {
    tables: Tables,
    writer: &'a mut Writer,
    /// Only a commit of events puts anything here, and whatever else happens empties it.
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

    /// Projects the log up to and including `last`, or until `stop`.
    async fn run_until(&mut self, last: u64, stop: &CancellationToken) -> Result<(), Error> {
        loop {
            let take_up = within(BATCH_TIMEOUT, self.writer.take_up_projections());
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
        let intake = Box::pin(Intake::between(start.clone(), last, self.writer.began_at(), tables.clone()));
        let Some(intake) = stop.run_until_cancelled(self.writer.keeping_lease(intake)).await else { return Ok(()) };
        let mut backlog = Backlog::new(intake?, start, tables.batch_size);
        loop {
            let checkpoint = self.writer.sequence();
            let mut step = Box::pin(self.step(&mut backlog, last, stop));
            // Again each second of a long step, so that an import can still tell that there is an engine.
            let flow = loop {
                tables.announce_checkpoint(checkpoint).await;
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
        self.kept.clear();
        match self.apply_command(command).await {
            Ok(()) => {}
            Err(Error::SpoiledFacts(sequences)) if sequences != self.repaired => {
                return self.repair_facts(sequences).await;
            }
            Err(error) => match error.class() {
                // The command is at fault, and must not stop the events behind it.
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
        let is_behind_feed = self.writer.is_feed_ahead_of(self.writer.sequence());
        let order = if is_behind_feed { Order::Strict } else { self.tables.batch_order() };
        let batch = backlog.batch(self.limit, order);
        let size = batch.events.len();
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
            Class::Data => backlog.dead_letter_first(error)?,
            Class::Transient | Class::Overload | Class::Refusal | Class::Fatal | Class::Bug => return Err(error),
        }
        self.writer.compare_with_feed().await
    }

    async fn fold_and_commit(&mut self, batch: Batch, backlog: &mut Backlog) -> Result<(), Error> {
        let began = SystemTime::now();
        let kept = self.kept.take();
        let load_and_fold = async {
            let input = within(BATCH_TIMEOUT, load(&self.tables, batch, kept)).await?;
            let sources = self.tables.sources.clone();
            compute(move || input.fold(&sources)).await
        };
        let folded = self.writer.keeping_lease(load_and_fold).await?;
        let checkpoint = backlog.checkpoint_after(&folded.done);
        let folded = within(BATCH_TIMEOUT, self.commit(folded, checkpoint)).await?;

        self.tables.report_batch(&self.reporter, &folded, began);
        backlog.finish_batch(&folded.done, folded.slow);
        self.kept = folded.kept;
        self.writer.end_refill_if_level().await
    }

    async fn commit(&mut self, mut folded: FoldedBatch, checkpoint: Mark) -> Result<FoldedBatch, Error> {
        let definitions = self.tables.registry.current();
        let news = self.writer.news(definitions.clone());
        let mut commit = self.writer.begin(checkpoint, definitions).await?;
        let announced = commit.tx.announced(&folded.updated_entities()).await?;
        let mut folded = compute(move || {
            folded.work_out_changes(announced, |event, kind| news.horizon(event.source.as_str(), kind, event.stage));
            folded
        })
        .await?;
        note_erased(&mut commit.tx, &folded.done).await?;
        self.tables.drop_side_effects(&mut folded.writes);
        commit.write(&mut folded.writes).await?;
        commit.finish().await?;
        Ok(folded)
    }

    /// Boxed, since a merge runs a projector of its own.
    fn apply_command<'b>(&'b mut self, command: &'b Command) -> BoxFuture<'b, Result<(), Error>> {
        let Some(Control::Merge { scratch, only }) = &command.control else {
            return commands::apply(self.writer, command).boxed();
        };
        Box::pin(async move {
            let definitions = self.tables.registry.current();
            let only = only.as_deref().and_then(|name| name.parse().ok());
            let catch_up =
                self.catch_up_scratch(scratch.as_ref(), only, command.mark.sequence - 1, definitions.clone());
            match self.writer.keeping_lease(catch_up).await? {
                Some(compared) => commands::merge(self.writer, command, compared, only, definitions).await,
                None => commands::put_off_merge(self.writer, command, definitions).await,
            }
        })
    }

    /// Usually `rebuild` has folded all but the last moments. Returns through which record it has compared
    /// them. `None` if there is nothing to go on from, as after a restore,
    /// or if what there is was folded by definitions that have been replaced since.
    async fn catch_up_scratch(
        &self,
        scratch: Option<&Scratch>,
        only: Option<Kind>,
        through: u64,
        definitions: Arc<Definitions>,
    ) -> Result<Option<u64>, Error> {
        let Some(scratch @ &Scratch { compared: Some(compared), .. }) = scratch else { return Ok(None) };
        if scratch.definitions != definitions.sequence || self.writer.is_feed_ahead_of(through) {
            return Ok(None);
        }
        let copy = self.tables.scratch(&scratch.id, definitions).narrowed_to(only);
        let progress = copy.database.progress_of_copy(&scratch.id).await?;
        let near_enough = through.saturating_sub(MAX_SCRATCH_LAG)..=through;
        if !progress.is_some_and(|at| near_enough.contains(&at)) {
            return Ok(None);
        }
        // In a task of its own, so that two projectors do not share one stack.
        let caught_up = AbortOnDropHandle::new(tokio::spawn(async move { copy.catch_up_to(through).await }));
        caught_up.await.map_err(|_| Error::TaskEnded)??;
        self.tables.check_scratch_is_whole(compared).await?;
        Ok(Some(compared))
    }

    /// Writes the facts of these records again, from the log. The work that met them is then tried again.
    async fn repair_facts(&mut self, spoiled: Vec<u64>) -> Result<(), Error> {
        let sequences = spoiled.iter().copied().take(MAX_NAMED).collect_vec();
        self.repaired = spoiled;
        tracing::warn!(first = sequences.first(), count = sequences.len(), "repairing stored facts from the log");
        let Tables { log, database, registry, .. } = &self.tables;
        let erased = Erased::load(database).await?;
        let definitions = registry.current();
        let mut facts = Vec::new();
        for event in self.writer.keeping_lease(erased.decode_again(log, &sequences, &definitions)).await? {
            facts.extend(event.fact_rows(&event.row()));
        }
        let mut commit = self.writer.begin(self.writer.mark(), definitions).await?;
        commit.tx.replace_facts(&sequences, &facts).await?;
        commit.finish().await?;
        self.writer.compare_with_feed().await
    }
}

async fn load(tables: &Tables, batch: Batch, kept: Aggregates) -> Result<FoldInput, Error> {
    let mut tx = tables.database.begin_reading().await?;
    let ids = batch.events.iter().map(|event| (event.source.as_str(), &event.id)).collect_vec();
    let known = tx.known_events(&ids).await?;
    let is_known = |event: &Decoded| known.contains(&(event.source.to_string(), event.id.as_str().into()));
    let recorded = RecordedEvents::among(&batch, is_known);
    let stored = tx.stored_facts(&recorded.objects_to_load(&batch, &kept)).await?;
    tx.commit().await?;
    let loaded = LoadedFact::parse_in_background(stored).await?;
    Ok(FoldInput { batch, recorded, kept, loaded, cutoff: tables.cutoff() })
}

/// What these events add to earlier erasures: records to overwrite, and the objects of later orders.
pub(super) async fn note_erased(tx: &mut Transaction<'_>, events: &[Arc<Decoded>]) -> Result<(), Error> {
    for event in events.iter().filter(|event| !event.newly_erased.is_empty()) {
        let ids = event.newly_erased.iter().map(|key| (key.kind.name(), &key.id)).collect_vec();
        tx.note_erased_ids(event.source.as_str(), &ids, event.mark.sequence, event.received_at).await?;
    }
    let erased = events.iter().filter(|event| event.awaits_overwrite);
    let overwrites = erased.map(|event| Overwrite::once_settled(event.mark.sequence)).collect_vec();
    Ok(tx.queue_overwrites(&overwrites).await?)
}
