//! Folds the whole log again: into the live tables by way of scratch ones, or into a copy.
//!
//! Invariant: until its `merge` record is in the log, a rebuild has touched only its scratch tables.

use std::{sync::Arc, time::Duration};

use hookfold_log::SourceName;
use hookfold_machines::Kind;
use hookfold_projections::{self as projections, Counts, Difference, Indexes, Pause};
use itertools::Itertools;
use tokio::{
    select,
    time::{Instant, sleep},
};

use super::{amend::announce_amendments, own_tables};
use crate::{
    clock::tick_while_due,
    control::Commands,
    error::Error,
    fold::Cutoff,
    projector::Tables,
    records::{Control, Scratch},
    runtime::Progress,
    sources::Definitions,
};

/// So few records take no time to fold.
const CAUGHT_UP: u64 = 2000;
/// A log that grows faster than it is folded would otherwise be chased for ever.
const MAX_ROUNDS: usize = 10;

/// A fill that has not touched its scratch tables for this long is failing.
const IDLE_FILL: Duration = Duration::from_secs(15);

pub enum Rebuilt {
    /// The database was empty, and now reflects this many records.
    Filled(u64),
    Merged(Counts),
}

/// What a rebuild does about a source that has events, and no definition in the log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UndefinedSources {
    /// It refuses if one of their rows would change.
    Protect,
    FoldWithDefaults,
}

pub(crate) struct Rebuilder<'a> {
    commands: &'a Commands,
    live: &'a Tables,
    progress: Progress<'a>,
}

impl<'a> Rebuilder<'a> {
    pub fn new(commands: &'a Commands, progress: Progress<'a>) -> Self {
        Self { commands, live: &commands.live, progress }
    }

    pub async fn rebuild(&self, undefined: UndefinedSources) -> Result<Rebuilt, Error> {
        let checkpoint = self.migrate_if_empty().await?;
        let catalog = &self.live.sources.catalog;
        for kind in catalog.projections().iter().map(|it| it.kind()).chain(catalog.declared().kinds()) {
            self.live.database.check_own_table(kind).await?;
        }
        self.commands.agree_on_definitions().await?;
        // This also sees an earlier rebuild's merge through, before its scratch tables are emptied.
        let last = self.live.log.last_sequence().await?;
        self.catch_up_showing(self.live, last).await?;
        self.wait_for_engines_fills().await?;
        tick_while_due(self.commands).await?;
        let rebuilt = match checkpoint {
            0 => Rebuilt::Filled(last),
            _ => Rebuilt::Merged(self.fold_and_merge(self.live.registry.refresh().await?, undefined, None).await?),
        };
        announce_amendments(self.commands).await?;
        Ok(rebuilt)
    }

    /// If only the caller's file has the projection, it becomes the log's here.
    pub async fn rebuild_projection(&self, name: &str) -> Result<Counts, Error> {
        let Tables { database, registry, sources, .. } = self.live;
        self.live.check_tables().await?;
        self.live.check_origin().await?;
        if let Some(projection) = sources.catalog.projection_named(name) {
            database.check_own_table(projection.kind()).await?;
        }
        self.commands.agree_on_definitions().await?;
        let wanted = Vec::from_iter(sources.catalog.projection_named(name).cloned());
        if let Some((_, obstacle)) = self.live.adoption().adopt_projections(&wanted, database).await?.pop() {
            return Err(obstacle);
        }
        let kind = kind_named(name, &*registry.refresh().await?)?;
        self.catch_up_showing(self.live, self.live.log.last_sequence().await?).await?;
        self.wait_for_engines_fills().await?;
        self.fill(kind).await
    }

    pub(super) async fn fill(&self, projection: Kind) -> Result<Counts, Error> {
        let definitions = self.live.registry.refresh().await?;
        // It may have been defined anew, or dropped, since the caller looked.
        let projection = kind_named(projection.name(), &definitions)?;
        self.fold_and_merge(definitions, UndefinedSources::FoldWithDefaults, Some(projection)).await
    }

    /// For a rebuild that was asked for under the definitions of this sequence. It applies no later change of them.
    pub(super) async fn redo(&self, asked_by: u64) -> Result<Counts, Error> {
        let definitions = self.live.registry.refresh().await?;
        if definitions.rows_changed_at > asked_by {
            return Err(Error::DefinitionsChanged);
        }
        self.fold_and_merge(definitions, UndefinedSources::Protect, None).await
    }

    /// The engine fills a new machine by way of the same scratch tables.
    async fn wait_for_engines_fills(&self) -> Result<(), Error> {
        let database = &self.live.database;
        let mut deadline = Instant::now() + IDLE_FILL;
        while Instant::now() < deadline
            && !self.live.due_fills().await?.is_empty()
            && database.is_engine_at_work().await?
        {
            if database.scratch().active_engine().await.is_ok_and(|holder| holder.is_some()) {
                deadline = Instant::now() + IDLE_FILL;
            }
            sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    }

    /// Returns the checkpoint.
    async fn migrate_if_empty(&self) -> Result<u64, Error> {
        let database = &self.live.database;
        match database.check_schema().await {
            Ok(()) => Ok(database.checkpoint().await?.sequence),
            Err(projections::Error::NotMigrated) if database.checkpoint().await.is_err() => {
                database.migrate().await?;
                own_tables::make(self.live).await?;
                Ok(0)
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn fold_and_merge(
        &self,
        definitions: Arc<Definitions>,
        undefined: UndefinedSources,
        only: Option<Kind>,
    ) -> Result<Counts, Error> {
        let id = new_copy_id();
        let copy = self.live.scratch(&id, definitions.clone()).narrowed_to(only);
        let log_end = || async { Ok(self.live.log.last_sequence().await?) };
        self.fold_scratch(&copy, log_end).await?;
        // The live tables must have come as far, or their new rows would seem to differ.
        let compared = copy.database.checkpoint().await?.sequence;
        self.live.catch_up_wholly_to(compared).await?;
        if let Err(refusal) = self.check_merge_is_safe(undefined, &definitions).await {
            copy.drop_copy().await?;
            return Err(refusal);
        }
        self.live.database.compare_with_scratch(compared, only).await?;

        let scratch = Scratch { id, definitions: definitions.sequence, compared: Some(compared) };
        let only = only.map(|kind| kind.name().into());
        let counts = self.commands.submit(vec![Control::Merge { scratch: Some(scratch), only }]).await?;
        // If this fails, the next rebuild or erasure drops it.
        copy.drop_copy().await.ok();
        self.commands.wait_for_slow_rows().await?;
        tick_while_due(self.commands).await?;
        Ok(counts)
    }

    async fn check_merge_is_safe(&self, undefined: UndefinedSources, definitions: &Definitions) -> Result<(), Error> {
        self.live.check_scratch_is_whole().await?;
        if undefined == UndefinedSources::FoldWithDefaults {
            return Ok(());
        }
        let defined =
            definitions.names().map(SourceName::as_str).chain(definitions.catalog().declared().names()).collect_vec();
        let counts = self.live.database.differences_beyond(&defined).await?;
        if counts.is_empty() {
            return Ok(());
        }
        let summary = counts.iter().map(|(source, count)| format!("{count} of {source}")).join(", ");
        Err(Error::WouldChangeUndefined(summary))
    }

    pub async fn check<E: From<Error> + From<projections::Error>>(
        &self,
        each: impl FnMut(Difference) -> Result<(), E>,
    ) -> Result<(), E> {
        let Tables { database, registry, sources, .. } = self.live;
        if database.check_schema().await.is_ok() {
            self.wait_for_engines_fills().await?;
        }
        let definitions = registry.overlaid_with(sources).await?;
        let database = &database.with_kinds(definitions.catalog().kinds());
        for kind in definitions.projections.kinds_with_own_tables() {
            database.check_own_table(kind).await?;
        }
        let copy = self.live.scratch(&new_copy_id(), definitions);
        self.fold_scratch(&copy, async || Ok(database.checkpoint().await?.sequence)).await?;
        let compared = async {
            let pause = self.pause_when_level(&copy).await?;
            copy.catch_up_to(pause.sequence).await?;
            database.differences(pause, each).await?;
            Ok(self.live.check_scratch_is_whole().await?)
        };
        let compared = compared.await;
        copy.drop_copy().await?;
        compared
    }

    pub async fn make_copy(&self, cutoff: Option<Cutoff>, only: Option<&str>) -> Result<u64, Error> {
        let Tables { log, database, registry, sources, .. } = self.live;
        let last = log.last_sequence().await?;
        let definitions = registry.overlaid_with(sources).await?;
        let only = only.map(|name| kind_named(name, &definitions)).transpose()?;
        let copy = self.live.copy(database.clone(), &new_copy_id(), cutoff, definitions).narrowed_to(only);
        copy.start_copy().await?;
        copy.fill_copy(last, Indexes::All, self.progress).await?;
        self.catch_up_showing(&copy, last).await?;
        Ok(last)
    }

    async fn fold_scratch<F: Future<Output = Result<u64, Error>>>(
        &self,
        copy: &Tables,
        goal: impl Fn() -> F,
    ) -> Result<(), Error> {
        self.live.check_origin().await?;
        // It needs the scratch tables as they are.
        if self.live.database.check_schema().await.is_ok() {
            self.commands.finish_merge().await?;
        }
        copy.start_copy().await?;
        let last = goal().await?;
        copy.fill_copy(last, Indexes::ThoseOfTheFold, self.progress).await?;
        self.chase(copy, last, goal).await
    }

    /// Until `copy` is close to a `goal` that moves.
    async fn chase<F: Future<Output = Result<u64, Error>>>(
        &self,
        copy: &Tables,
        mut folded: u64,
        goal: impl Fn() -> F,
    ) -> Result<(), Error> {
        for _ in 0..MAX_ROUNDS {
            let last = goal().await?;
            self.catch_up_showing(copy, last).await?;
            if last.saturating_sub(folded) < CAUGHT_UP {
                break;
            }
            folded = last;
        }
        Ok(())
    }

    /// The rows of a slow aggregate may be behind the checkpoint, and would seem to differ.
    async fn pause_when_level(&self, copy: &Tables) -> Result<Pause, Error> {
        for _ in 0..MAX_ROUNDS {
            let pause = self.live.database.pause().await?;
            if !pause.has_parked {
                return Ok(pause);
            }
            drop(pause);
            let last = self.live.log.last_sequence().await?;
            self.live.catch_up_wholly_to(last).await?;
            copy.catch_up_to(last).await?;
        }
        Err(Error::NeverLevel)
    }

    async fn catch_up_showing(&self, tables: &Tables, last: u64) -> Result<(), Error> {
        let show = async {
            loop {
                let checkpoint = tables.database.checkpoint().await?.sequence;
                (self.progress)(tables.database.loaded().await?.unwrap_or(checkpoint), last);
                sleep(Duration::from_millis(200)).await;
            }
        };
        select! {
            caught_up = tables.catch_up_to(last) => caught_up,
            failed = show => failed,
        }
    }
}

fn kind_named(name: &str, definitions: &Definitions) -> Result<Kind, Error> {
    definitions
        .projections
        .named(name)
        .map(|projection| projection.kind())
        .ok_or_else(|| Error::NoProjection(name.into()))
}

fn new_copy_id() -> String {
    format!("{:032x}", rand::random::<u128>())
}
