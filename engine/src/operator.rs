//! What an operator can ask for. Each method hands over to the module that does the work.

use std::sync::Arc;

use hookfold_log::{Log, SourceName};
use hookfold_machines::{Decision, Kind};
use hookfold_projections::{
    self as projections, ChangeFilter, Columns, Counts, Database, DeadLetter, Difference, EntityId, EventFilter, Made,
};
use itertools::Itertools;
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    control::Commands,
    error::Error,
    feed::{self, CloudEvent, Follower, Include, Outbox, Start},
    fetch::{self, ApiAccess, Backfill, Reconcile, Scope, Swept},
    fold::Cutoff,
    inspect::{self, Checkup, Intake, Overview, Peek, Vitals},
    privacy::{Eraser, Erasure, Naming, Overwriter, Subject},
    projector::Tables,
    records::{Adoption, Registry},
    repair::{
        Mentions, Overrule, Rebuilder, Rebuilt, Replayed, ResolutionPlan, UndefinedSources, letters, own_tables,
        replay, resolve,
    },
    runtime::{Progress, Signals},
    sources::{Entry, KnownSources, Policy, Source, Sources},
};

/// Reads and repairs a deployment. It starts no workers.
///
/// Whatever writes goes through the log. The active engine applies it, and if there is none, this does.
#[derive(Clone)]
pub struct Operator {
    pub(crate) commands: Commands,
    pub(crate) signals: Signals,
    /// Held while a record is being replaced with a copy.
    pub(crate) redacting: Arc<Mutex<()>>,
}

impl Operator {
    /// `batch_size` is the most records in one transaction.
    pub fn new(log: Log, database: Database, sources: Sources, batch_size: usize) -> Self {
        let signals = Signals::default();
        let live = Tables::live(log, database, sources, batch_size, signals.clone());
        Self { commands: Commands { live, is_engine: Arc::default() }, signals, redacting: Arc::default() }
    }

    pub fn log(&self) -> &Log {
        &self.live().log
    }

    pub fn database(&self) -> &Database {
        &self.live().database
    }

    /// Its own sources, and those that only the log still has.
    pub fn known_sources(&self) -> KnownSources {
        KnownSources::new(self.live().sources.clone(), self.live().registry.current())
    }

    /// Brings [`Operator::known_sources`] up to date.
    pub async fn read_definitions(&self) -> Result<(), Error> {
        self.live().registry.refresh().await?;
        Ok(())
    }

    /// Fails if the log has a machine or a provider that this program lacks.
    pub fn check_program(&self) -> Result<(), Error> {
        self.live().registry.current().check_none_lacking()
    }

    /// Fails unless the tables come from this log.
    pub async fn check_origin(&self) -> Result<(), Error> {
        self.live().check_origin().await
    }

    pub async fn overview(&self) -> Result<Overview, Error> {
        Overview::read(self.log(), self.database(), &self.live().registry, &self.live().sources).await
    }

    /// Everything that needs a person. It answers within about 3 s, whatever the servers do.
    pub async fn checkup(&self) -> Checkup {
        Checkup::read(self.live()).await
    }

    pub async fn intake(&self) -> Intake {
        Intake::read(self.log()).await
    }

    /// For a read that has not answered: the likely cause, and what to do.
    pub async fn cause_of_delay(&self) -> String {
        inspect::cause_of_delay(self.log(), self.database()).await
    }

    pub async fn vitals(&self) -> Result<Vitals, Error> {
        Vitals::read(self.log(), self.database(), &self.live().registry, &self.live().sources).await
    }

    /// Reads the change feed.
    pub async fn follow(&self, start: Start, filter: ChangeFilter) -> Result<Follower, Error> {
        self.outbox().follow(start, filter).await
    }

    /// Gives each change these columns of its row as it is now, in `data.current`.
    pub async fn add_current(&self, changes: &mut [CloudEvent], include: &[Include]) -> Result<(), Error> {
        Ok(feed::add_current(self.database(), changes, include).await?)
    }

    /// Lets the commits of another process wake this one's followers, for as long as the handle lives.
    pub async fn listen(&self) -> Result<AbortOnDropHandle<()>, Error> {
        self.outbox().listen().await
    }

    pub async fn retry(&self, letters: &[DeadLetter]) -> Result<(), Error> {
        letters::retry(&self.commands, letters).await
    }

    pub async fn dismiss(&self, letters: &[DeadLetter]) -> Result<(), Error> {
        letters::dismiss(&self.commands, letters).await
    }

    /// Undoes the dismissal of letters on events.
    pub async fn reopen(&self, letters: &[DeadLetter]) -> Result<(), Error> {
        letters::reopen(&self.commands, letters).await
    }

    /// The dead events whose payloads hold `id`. They are behind no row, so nothing else finds them.
    pub async fn dead_events_naming(&self, id: &str, source: Option<&str>) -> Result<Mentions, Error> {
        letters::naming(self.log(), self.database(), id, source).await
    }

    /// What the letter is about: the change that a destination would not take, or else its record's body.
    pub async fn payload_of(&self, letter: &DeadLetter) -> Result<String, Error> {
        letters::payload_of(self.log(), self.database(), letter).await
    }

    /// Works out what a person's word on a row would book and announce. It changes nothing.
    pub async fn plan_resolution(&self, entity: &EntityId, decision: Decision) -> Result<ResolutionPlan, Error> {
        resolve::plan(&self.commands, entity, decision).await
    }

    /// Records it, and returns the row.
    pub async fn resolve(&self, plan: ResolutionPlan) -> Result<Columns, Error> {
        resolve::resolve(self.live(), plan).await
    }

    /// Decodes stored events again, with today's code and definitions.
    pub async fn replay(&self, filter: &EventFilter, progress: Progress<'_>) -> Result<Replayed, Error> {
        replay::replay(&self.commands, filter, progress).await
    }

    /// Hands over each row that a replay would change, and changes none. Its own sources outrank the log's.
    pub async fn preview_replay<E: From<Error> + From<projections::Error>>(
        &self,
        filter: &EventFilter,
        progress: Progress<'_>,
        each: impl FnMut(Difference) -> Result<(), E>,
    ) -> Result<Replayed, E> {
        replay::preview(self.live(), filter, progress, each).await
    }

    /// Folds the whole log again, and applies the differences.
    pub async fn rebuild(&self, undefined: UndefinedSources, progress: Progress<'_>) -> Result<Rebuilt, Error> {
        Rebuilder::new(&self.commands, progress).rebuild(undefined).await
    }

    /// Hands over each row that a rebuild would change, and changes none. Its own sources outrank the log's.
    pub async fn check_rebuild<E: From<Error> + From<projections::Error>>(
        &self,
        progress: Progress<'_>,
        each: impl FnMut(Difference) -> Result<(), E>,
    ) -> Result<(), E> {
        Rebuilder::new(&self.commands, progress).check(each).await
    }

    /// Makes its database a copy of the log as it stands, or of one projection, and returns the number of records.
    /// It only reads the log, and its own sources outrank the log's.
    pub async fn make_copy(
        &self,
        cutoff: Option<Cutoff>,
        only: Option<&str>,
        progress: Progress<'_>,
    ) -> Result<u64, Error> {
        Rebuilder::new(&self.commands, progress).make_copy(cutoff, only).await
    }

    /// Fills one projection from the whole log. It touches no other table, and announces nothing old.
    pub async fn rebuild_projection(&self, name: &str, progress: Progress<'_>) -> Result<Counts, Error> {
        Rebuilder::new(&self.commands, progress).rebuild_projection(name).await
    }

    /// Makes or extends the table of each projection that it or the log has.
    pub async fn make_own_tables(&self) -> Result<Vec<(Kind, Made)>, Error> {
        own_tables::make(self.live()).await
    }

    /// Drops projections that have left the configuration, and the columns of fields, named like `table.field`.
    pub async fn drop_own(&self, names: &[String]) -> Result<(), Error> {
        own_tables::drop_named(self.live(), names).await
    }

    /// Finds where its file is older than the log's definitions, or lacks some of their keys.
    pub async fn plan_overrule(&self, policy: &Policy) -> Result<Overrule, Error> {
        Overrule::plan(self.live(), policy).await
    }

    pub async fn overrule(&self, overrule: Overrule) -> Result<(), Error> {
        overrule.apply(self.live()).await
    }

    /// Counts a source's events by type, and the pointers in those of one type.
    pub async fn peek(
        &self,
        source: &SourceName,
        event_type: Option<&str>,
        progress: Progress<'_>,
    ) -> Result<Peek, Error> {
        let definitions = self.live().registry.overlaid_with(&self.live().sources).await?;
        Peek::read(self.log(), source, &definitions, event_type, progress).await
    }

    /// Finds all that is held on one person. A text that could name several is refused, unless `naming` says which.
    pub async fn plan_erasure(
        &self,
        source: &SourceName,
        subject: &Subject,
        naming: Option<Naming>,
        progress: Progress<'_>,
    ) -> Result<Erasure, Error> {
        Eraser::new(&self.commands, self.overwriter()).plan(source, subject, naming, progress).await
    }

    pub async fn erase(&self, erasure: Erasure) -> Result<Counts, Error> {
        Eraser::new(&self.commands, self.overwriter()).erase(erasure).await
    }

    /// Appends the provider's recent events and current objects, and returns how many were new, by type.
    /// The source needs `live_since`.
    pub async fn backfill(
        &self,
        access: &ApiAccess,
        how: Backfill,
        scope: &Scope,
        report: impl Fn(Swept),
    ) -> Result<Counts, Error> {
        self.live().sources.for_history(&access.source)?;
        fetch::backfill(self.live(), access, how, scope, report).await
    }

    /// Hands over each row that the provider's objects would change. To fix them, the source needs `live_since`.
    pub async fn reconcile<E: From<Error>>(
        &self,
        access: &ApiAccess,
        how: Reconcile,
        scope: &Scope,
        report: impl Fn(Swept),
        each: impl FnMut(Difference) -> Result<(), E>,
    ) -> Result<(), E> {
        if how == Reconcile::Fix {
            self.live().sources.for_history(&access.source)?;
        }
        fetch::reconcile(self.live(), access, how, scope, report, each).await
    }

    pub(crate) fn live(&self) -> &Tables {
        &self.commands.live
    }

    pub(crate) fn outbox(&self) -> Outbox {
        Outbox {
            log: self.log().clone(),
            database: self.database().clone(),
            checkpoint: self.signals.checkpoint.clone(),
        }
    }

    pub(crate) fn overwriter(&self) -> Overwriter {
        Overwriter {
            log: self.log().clone(),
            database: self.database().clone(),
            registry: self.live().registry.clone(),
            redacting: self.redacting.clone(),
        }
    }
}

/// Fails if a new source lacks a key that no default can stand in for. It needs no Postgres.
pub async fn check_new_sources(log: &Log, file: &Sources) -> Result<(), Error> {
    // Most files lack nothing, and then NATS is not asked.
    let lack_of = |(name, source): (&SourceName, &Source)| {
        Some(Error::NewSourceLacks(name.clone(), source.provider.check_new(&source.options).err()?))
    };
    let Some(lack) = file.named.iter().find_map(lack_of) else { return Ok(()) };
    match (Adoption { log, registry: &Registry::of(log.clone(), &file.catalog) }).check_new_sources(file).await {
        Err(Error::Log(hookfold_log::Error::NotMigrated)) => Err(lack),
        checked => checked,
    }
}

/// Fails if ingest would store a custom source's events under other ids than the log's definition gives, or without
/// their types. No replay could mend that.
pub async fn check_intake(log: &Log, file: &Sources) -> Result<(), Error> {
    if file.named.values().all(|source| source.options.signature.is_none()) {
        return Ok(());
    }
    let behind = Registry::of(log.clone(), &file.catalog).refresh().await?.mismatches(Entry::of_sources(file));
    let lines = behind.into_iter().filter(|it| !it.applies_unasked()).flat_map(|it| it.lines);
    match lines.filter(|line| line.contains(".event.id ") || line.contains(".event.type_header ")).collect_vec() {
        lines if lines.is_empty() => Ok(()),
        lines => Err(Error::DefinitionsDiffer(lines)),
    }
}
