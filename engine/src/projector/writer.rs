//! The holder of the lease, and its transactions.
//!
//! Invariant: every write of rows goes through [`Commit::write`], so that what was published stays as it was.

use std::{
    collections::{HashMap, HashSet},
    process,
    sync::Arc,
    time::Duration,
};

use hookfold_log::Mark;
use hookfold_machines::Kind;
use hookfold_projections::{
    self as projections, Checkpoint, EntityId, Fence, Filling, Lease, OwnTable, Transaction, Writes,
};
use hookfold_providers::{Projection, ProjectionDefinition};
use serde_json::json;
use tokio::{
    select,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{news::News, tables::Tables};
use crate::{
    error::Error,
    feed::Refill,
    runtime::within,
    sources::{Definitions, Projections},
};

/// How long the database honours a lease that is not used.
const LEASE: Duration = Duration::from_secs(3);
/// A third of the lease.
pub(super) const RENEW_EVERY: Duration = Duration::from_secs(1);
/// For taking or renewing the lease, and for the checks around that.
pub(super) const LEASE_TIMEOUT: Duration = Duration::from_secs(10);

/// Tells this process from every other that might hold the lease.
pub(super) fn holder_name() -> String {
    format!("pid {} ({:016x})", process::id(), rand::random::<u64>())
}

pub(super) struct Writer {
    pub tables: Tables,
    lease: Lease,
    /// While the tables are behind the feed, or may disagree with it.
    refill: Option<Refill>,
    /// `None` until the projections are taken up.
    folded_by: Option<Arc<Projections>>,
    /// The projections that the engine is to fill from history, each with its `held_after`.
    pub unfilled: HashMap<Kind, Option<u64>>,
    /// At least those that the tables list.
    pub parked: HashSet<EntityId>,
}

/// A transaction that moves the checkpoint.
pub(super) struct Commit<'a> {
    pub tx: Transaction<'a>,
    pub parked: &'a mut HashSet<EntityId>,
    refill: Option<&'a mut Refill>,
    pub tables: &'a Tables,
    folded_by: Option<&'a Arc<Projections>>,
    /// The checkpoint before it, and after it.
    pub from: u64,
    pub through: u64,
    definitions: Arc<Definitions>,
}

impl Writer {
    /// `None` while another holds the lease, or after `stop`.
    pub async fn acquire(tables: &Tables, holder: &str, stop: &CancellationToken) -> Result<Option<Self>, Error> {
        let checks = async {
            tables.check_tables().await?;
            Ok::<_, Error>(tables.log.last_sequence().await?)
        };
        let take = async {
            let Some(log_end) = stop.run_until_cancelled(checks).await else { return Ok(None) };
            // `stop` must not cut this short: the server would still grant the lease, and nobody would give it back.
            Ok::<_, Error>(tables.database.take_lease(holder, log_end?).await?)
        };
        let Some(lease) = within(LEASE_TIMEOUT, Box::pin(take)).await? else { return Ok(None) };
        if let Some(committed) = tables.way_to_relay() {
            committed.clear();
        }
        let mut writer = Self {
            tables: tables.clone(),
            lease,
            refill: None,
            folded_by: None,
            unfilled: HashMap::new(),
            parked: HashSet::new(),
        };
        if writer.lease.is_half_loaded {
            tracing::warn!("filling the empty database was cut short, and begins again");
            Box::pin(writer.undo_bulk_load()).await?;
        }
        Ok(Some(writer))
    }

    pub async fn undo_bulk_load(&mut self) -> Result<(), Error> {
        Ok(self.tables.database.undo_bulk_load(&mut self.lease).await?)
    }

    /// Lets a standby take over at once. If this fails, the lease lapses.
    pub async fn release(self) {
        timeout(LEASE, self.tables.database.release(self.lease)).await.ok();
    }

    pub async fn renew(&self) -> Result<(), Error> {
        within(LEASE_TIMEOUT, self.tables.database.renew(&self.lease)).await
    }

    /// For work outside a transaction, which may outlast the lease.
    pub async fn keeping_lease<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let renewals = async {
            loop {
                sleep(RENEW_EVERY).await;
                self.renew().await?;
            }
        };
        select! {
            done = work => done,
            lost = renewals => lost,
        }
    }

    pub fn fence(&self) -> Fence {
        self.lease.fence()
    }

    /// Of the last record that the tables reflect.
    pub fn sequence(&self) -> u64 {
        self.lease.checkpoint().sequence
    }

    pub fn mark(&self) -> Mark {
        let Checkpoint { sequence, fingerprint } = self.lease.checkpoint().clone();
        Mark { sequence, fingerprint }
    }

    /// Where the log ended when the tables were first filled.
    pub fn began_at(&self) -> u64 {
        self.lease.began_at
    }

    /// Takes up the log's projections as they are now. Nothing that was decoded or loaded before may be used after.
    pub async fn take_up_projections(&mut self) -> Result<(), Error> {
        let definitions = self.tables.registry.refresh().await?;
        let projections = definitions.projections.clone();
        projections.check_additions()?;
        self.folded_by = Some(projections.clone());

        for kind in projections.kinds_with_own_tables() {
            self.keeping_lease(self.see_to_table(kind)).await?;
        }
        let noted = self.tables.database.own_tables().await?;
        for projection in projections.current() {
            let table = noted.iter().find(|table| table.name == projection.kind().name());
            let old = table.and_then(|table| serde_json::from_value(table.definition.clone()?).ok());
            if old.as_ref() != Some(projection.definition()) {
                let filling = filling_of(projection, old.as_ref().zip(table));
                let mut commit = self.begin(self.mark(), definitions.clone()).await?;
                commit.tx.note_definition(projection.kind(), &json!(projection.definition()), filling).await?;
                commit.finish().await?;
            }
        }
        let mut commit = self.begin(self.mark(), definitions.clone()).await?;
        commit.tx.note_platform_sources(&definitions.platform_sources()).await?;
        commit.finish().await?;
        self.read_parked().await?;
        self.read_unfilled().await
    }

    /// The log has a projection only once its table was made, so what lacks it is a backup from before then.
    async fn see_to_table(&self, kind: Kind) -> Result<(), Error> {
        let database = &self.tables.database;
        match database.check_own_table(kind).await {
            Err(missing @ projections::Error::NoOwnTable(_)) => match database.make_own_table(kind).await {
                Err(projections::Error::Denied(_)) => Err(missing.into()),
                made => Ok(made.map(drop)?),
            },
            checked => Ok(checked?),
        }
    }

    pub async fn read_parked(&mut self) -> Result<(), Error> {
        self.parked = self.tables.database.parked().await?.into_iter().map(|parked| parked.object).collect();
        Ok(())
    }

    pub async fn read_unfilled(&mut self) -> Result<(), Error> {
        self.unfilled = self.tables.due_fills().await?;
        Ok(())
    }

    pub fn news(&self, definitions: Arc<Definitions>) -> News {
        News::of(definitions, &self.unfilled)
    }

    /// Fails if they have changed since they were taken up.
    pub fn check_projections(&self) -> Result<(), Error> {
        check_unchanged(self.folded_by.as_ref(), &self.tables)
    }

    /// Finds out whether the feed is ahead of the tables. That must be known before anything is folded or
    /// published, and again after a transaction that failed, which has used up some of the feed.
    pub async fn compare_with_feed(&mut self) -> Result<(), Error> {
        self.refill = self.tables.begin_refill(self.sequence()).await?;
        Ok(())
    }

    pub fn is_refilling(&self) -> bool {
        self.refill.is_some()
    }

    /// Whether services have been told of records after `sequence`.
    pub fn is_feed_ahead_of(&self, sequence: u64) -> bool {
        self.refill.as_ref().is_some_and(|refill| refill.is_ahead_of(sequence))
    }

    pub async fn end_refill_if_level(&mut self) -> Result<(), Error> {
        let has_caught_up = self.refill.is_some() && !self.is_feed_ahead_of(self.sequence());
        if has_caught_up && self.tables.database.owed_amendments(1).await?.is_empty() {
            self.refill = None;
        }
        Ok(())
    }

    pub async fn begin(&mut self, through: Mark, definitions: Arc<Definitions>) -> Result<Commit<'_>, Error> {
        self.check_projections()?;
        let (from, Mark { sequence, fingerprint }) = (self.sequence(), through);
        let tx = self.tables.database.begin(&mut self.lease, Checkpoint { sequence, fingerprint }).await?;
        Ok(Commit {
            tx,
            parked: &mut self.parked,
            refill: self.refill.as_mut(),
            tables: &self.tables,
            folded_by: self.folded_by.as_ref(),
            from,
            through: sequence,
            definitions,
        })
    }
}

impl Commit<'_> {
    pub async fn write(&mut self, writes: &mut Writes) -> Result<(), Error> {
        if let Some(refill) = &mut self.refill {
            refill.reconcile(&mut self.tx, writes, self.through, &self.definitions).await?;
        }
        self.parked.extend(writes.parked.keys().cloned());
        Ok(self.tx.write(writes).await?)
    }

    pub fn is_refilling(&self) -> bool {
        self.refill.is_some()
    }

    /// While the tables are behind the feed: the last record whose changes it has dropped. Otherwise 0.
    pub fn dropped_through(&self) -> u64 {
        self.refill.as_ref().map_or(0, |refill| refill.dropped_through())
    }

    pub async fn finish(self) -> Result<(), Error> {
        // Or what it has read, and what it has written, may be by two definitions of one name.
        check_unchanged(self.folded_by, self.tables)?;
        Ok(self.tx.commit().await?)
    }
}

fn check_unchanged(folded_by: Option<&Arc<Projections>>, tables: &Tables) -> Result<(), Error> {
    if folded_by.is_none_or(|projections| tables.registry.still_has(projections)) {
        Ok(())
    } else {
        Err(Error::ProjectionsChanged)
    }
}

/// `before` is what the table was folded by until now, if anything.
fn filling_of(projection: &Projection, before: Option<(&ProjectionDefinition, &OwnTable)>) -> Filling {
    let definition = projection.definition();
    let is_machine = projection.kind().description().has_states();
    match before {
        Some((old, table)) if table.is_filled && definition.gives_rows_of(old) => Filling::Complete,
        Some((_, table)) if table.fill_due => Filling::Due,
        Some((old, _)) if definition.gives_states_of(old) => Filling::Wanted,
        _ if is_machine => Filling::Due,
        _ => Filling::Wanted,
    }
}
