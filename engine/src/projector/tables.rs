//! One set of tables, and all that it takes to fill them from the log.
//!
//! The differences between the live tables and a copy are here.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use backon::{ConstantBuilder, Retryable};
use chrono::Utc;
use hookfold_log::{Log, Origin, Progress, Record, SourceName};
use hookfold_machines::{Horizon, Kind, derived};
use hookfold_projections::{self as projections, Database, EntityId, Outcome, Writes};
use tokio::sync::Notify;

use super::{
    handover::Handover,
    news::News,
    report::{self, Reporter},
    stages::Stages,
    trace,
};
use crate::{
    error::Error,
    feed::{self, DeadEvents, Published, Refill},
    fold::{Cutoff, FoldedBatch},
    origin,
    records::{Adoption, Control, Decoded, Registry},
    runtime::{Committed, Signals, WorkerName},
    sources::{Definitions, Refetch, Sources},
};

#[derive(Clone)]
pub(crate) struct Tables {
    pub log: Log,
    pub database: Database,
    pub registry: Registry,
    /// Those of this process's file. The registry's definitions decide the rows.
    pub sources: Arc<Sources>,
    /// The most records in one transaction.
    pub batch_size: usize,
    pub(super) handover: Handover,
    /// Wakes the lane.
    pub(super) has_parked: Arc<Notify>,
    target: Target,
}

#[derive(Clone)]
enum Target {
    Live(Signals),
    /// It writes no outbox, tells no one of its progress, and only reads the log.
    Copy {
        id: Arc<str>,
        cutoff: Option<Cutoff>,
        /// The one projection that it folds.
        only: Option<Kind>,
    },
}

impl Tables {
    pub fn live(log: Log, database: Database, sources: Sources, batch_size: usize, signals: Signals) -> Self {
        let registry = Registry::of(log.clone(), &sources.catalog);
        Self {
            database: database.following(registry.kinds()),
            registry,
            log,
            sources: Arc::new(sources),
            batch_size: batch_size.max(1),
            handover: Handover::default(),
            has_parked: Arc::default(),
            target: Target::Live(signals),
        }
    }

    pub fn with_settings(&self, sources: Sources, batch_size: usize) -> Self {
        Self { sources: Arc::new(sources), batch_size: batch_size.max(1), ..self.clone() }
    }

    pub fn adoption(&self) -> Adoption<'_> {
        Adoption { log: &self.log, registry: &self.registry }
    }

    /// The projections that the engine is to fill from history by itself.
    pub async fn due_fills(&self) -> Result<HashMap<Kind, Option<u64>>, Error> {
        if !self.is_live() {
            return Ok(HashMap::new());
        }
        let projections = self.registry.current().projections.clone();
        let due = self.database.own_tables().await?.into_iter().filter(|table| table.fill_due);
        Ok(due.filter_map(|table| Some((projections.named(&table.name)?.kind(), table.held_after))).collect())
    }

    /// Which of the entity's states would be news now.
    pub async fn horizon_of(&self, entity: &EntityId) -> Result<Horizon, Error> {
        let stage = Stages::load(&self.database).await?.at(&entity.source, u64::MAX);
        Ok(News::of(self.registry.refresh().await?, &self.due_fills().await?).horizon(
            &entity.source,
            entity.kind,
            stage,
        ))
    }

    /// The same, for a derived row as it would be.
    pub async fn horizon_of_derived(&self, outcome: &derived::Outcome) -> Result<Horizon, Error> {
        let stage = Stages::load(&self.database).await?.at(&outcome.source, u64::MAX);
        Ok(News::of(self.registry.refresh().await?, &self.due_fills().await?).of_derived(outcome, stage))
    }

    /// Of the same log, in `database`.
    pub fn copy(&self, database: Database, id: &str, cutoff: Option<Cutoff>, definitions: Arc<Definitions>) -> Self {
        let target = Target::Copy { id: id.into(), cutoff, only: None };
        let database = database.with_kinds(definitions.catalog().kinds());
        Self { database, registry: Registry::fixed(definitions), handover: Handover::default(), target, ..self.clone() }
    }

    /// The copy that a rebuild prepares beside these tables.
    pub fn scratch(&self, id: &str, definitions: Arc<Definitions>) -> Self {
        self.copy(self.database.scratch(), id, None, definitions)
    }

    /// For a copy: it leaves every table empty but that of this projection.
    pub fn narrowed_to(mut self, kind: Option<Kind>) -> Self {
        if let Target::Copy { only, .. } = &mut self.target {
            // One that follows sales needs their members.
            *only = kind.filter(|kind| kind.description().timing.is_none_or(|timing| timing.follows.is_none()));
        }
        self
    }

    pub(super) fn narrow(&self, event: &mut Decoded) {
        if let Target::Copy { only: Some(kind), .. } = self.target {
            event.keep_only(kind);
        }
    }

    /// Makes a copy's tables, empty. It waits out the lease of a rebuild that was killed.
    pub async fn start_copy(&self) -> Result<(), Error> {
        let Target::Copy { id, .. } = &self.target else { return Ok(()) };
        self.registry.current().projections.check_additions()?;
        let patience = ConstantBuilder::new().with_delay(Duration::from_millis(250)).with_max_times(16);
        let start = (|| self.database.start_copy(id)).retry(patience);
        // The rebuild before this one may drop the tables just as they are claimed.
        let is_passing =
            |error: &_| matches!(error, projections::Error::CopyInUse(_) | projections::Error::NotMigrated);
        Ok(start.when(is_passing).await?)
    }

    /// Drops a copy's tables, unless someone else has started them anew.
    pub async fn drop_copy(&self) -> Result<(), Error> {
        let Target::Copy { id, .. } = &self.target else { return Ok(()) };
        Ok(self.database.drop_copy(Some(id)).await?)
    }

    /// Fails unless the tables are the ones that this may write.
    pub async fn check_tables(&self) -> Result<(), Error> {
        let Target::Copy { id, .. } = &self.target else { return origin::check_live(&self.database).await };
        self.database.check_schema().await?;
        if self.database.progress_of_copy(id).await?.is_none() {
            return Err(projections::Error::CopyInUse(self.database.schema().clone()).into());
        }
        Ok(())
    }

    /// Fails unless the tables come from this log.
    pub async fn check_origin(&self) -> Result<(), Error> {
        origin::check(&self.log, &self.database).await
    }

    /// Fails if the scratch tables lack events that these have, up to where they stand.
    pub async fn check_scratch_is_whole(&self) -> Result<(), Error> {
        match self.database.events_missing_from_scratch().await? {
            0 => Ok(()),
            count => Err(Error::OnlyInPostgres(count)),
        }
    }

    /// What a starting engine would have seen to, before a command folds in its place.
    pub(super) async fn prepare_without_engine(&self) -> Result<(), Error> {
        if self.is_live() {
            self.check_origin().await?;
            self.adoption().adopt_missing(&self.sources).await?;
        }
        Ok(())
    }

    /// `None` unless tables at `checkpoint` are behind the feed, or may disagree with it.
    pub(super) async fn begin_refill(&self, checkpoint: u64) -> Result<Option<Refill>, Error> {
        match self.target {
            Target::Live(_) => Refill::begin(&self.log, &self.database, checkpoint).await,
            Target::Copy { .. } => Ok(None),
        }
    }

    /// A copy has one set of definitions for good.
    pub(super) fn follows_new_definitions(&self) -> bool {
        self.is_live()
    }

    /// Returns the sequence of its record.
    pub async fn append(&self, control: &Control) -> Result<u64, Error> {
        let id = format!("control:{:032x}", rand::random::<u128>());
        let record = Record::new(SourceName::none(), Origin::Control, "", &id, Utc::now(), control.to_body());
        Ok(self.log.append(&record).await?.sequence)
    }

    /// Those by which the command in this record decodes. A later definition must not widen it.
    pub(super) fn definitions_for(&self, command: u64) -> Arc<Definitions> {
        let current = self.registry.current();
        if self.is_live() { current.with_sources_as_of(command) } else { current }
    }

    pub(super) async fn is_behind_feed(&self) -> Result<bool, Error> {
        Ok(self.is_live() && Published::read(&self.log).await?.is_ahead_of(self.database.checkpoint().await?.sequence))
    }

    /// Services were told of the records up to here before the log was restored.
    pub(super) async fn announced_through(&self) -> Result<u64, Error> {
        if self.is_live() { feed::announced_through(&self.log).await } else { Ok(0) }
    }

    pub(super) async fn dead_events(&self) -> Result<DeadEvents, Error> {
        if self.is_live() { DeadEvents::read(&self.log).await } else { Ok(DeadEvents::default()) }
    }

    pub(super) fn cutoff(&self) -> Option<Cutoff> {
        match self.target {
            Target::Live(_) => None,
            Target::Copy { cutoff, .. } => cutoff,
        }
    }

    /// Whether a repair at `sequence` has any work to do on tables that were first filled when the log ended at
    /// `began_at`. Those that were filled after it were filled by today's code.
    pub(super) fn needs_repair(&self, sequence: u64, began_at: u64) -> bool {
        self.is_live() && sequence > began_at
    }

    /// Whether the records that a command erases are to be overwritten on these tables' word.
    pub(super) fn overwrites_log(&self) -> bool {
        self.is_live()
    }

    pub(super) fn refetch_policy(&self, source: &SourceName) -> Refetch {
        if self.is_live() { self.sources.refetch_policy(source) } else { Refetch::Never }
    }

    /// A copy tells no service of anything, and asks no provider.
    pub(super) fn drop_side_effects(&self, writes: &mut Writes) {
        if !self.is_live() {
            writes.changes.clear();
            writes.fetches.clear();
        }
    }

    /// Wakes whoever waits for the checkpoint, in this process and in others.
    pub(super) async fn announce_progress(&self, progress: &Progress) {
        if let Target::Live(signals) = &self.target {
            let sequence = progress.checkpoint;
            signals.checkpoint.send_if_modified(|known| std::mem::replace(known, sequence) != sequence);
            self.log.broadcast_progress(progress).await;
        }
    }

    pub(super) fn report_batch(&self, reporter: &Reporter, batch: &FoldedBatch, began: SystemTime) {
        let Target::Live(signals) = &self.target else { return };
        trace::folded(&batch.done, &batch.writes, began);
        reporter.report(&batch.writes);
        report::missing_ids(&batch.done);
        if !batch.writes.parked.is_empty() {
            self.has_parked.notify_one();
        }
        if batch.writes.events.iter().any(|event| event.outcome == Outcome::Dead) {
            signals.letters_changed.notify_one();
        }
    }

    /// A copy has no relay.
    pub(super) fn way_to_relay(&self) -> Option<&Committed> {
        if let Target::Live(signals) = &self.target { Some(&signals.committed) } else { None }
    }

    /// Any command may have made or resolved a dead letter, or parked an aggregate.
    pub(super) fn report_command(&self) {
        if let Target::Live(signals) = &self.target {
            self.has_parked.notify_one();
            signals.letters_changed.notify_one();
        }
    }

    pub(super) fn report_starting(&self) {
        if let Target::Live(signals) = &self.target {
            signals.health.starting(&WorkerName::Projector);
        }
    }

    pub(super) fn report_healthy(&self) {
        if let Target::Live(signals) = &self.target {
            signals.health.pass(&WorkerName::Projector);
        }
    }

    pub(super) fn is_live(&self) -> bool {
        matches!(self.target, Target::Live(_))
    }
}
