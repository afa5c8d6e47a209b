//! How things stand: for the console, `status` and the gauges.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use futures_util::{StreamExt, TryStreamExt, stream};
use hookfold_log::{Log, SourceName};
use hookfold_machines::Kind;
use hookfold_projections::{Database, EntityId, IgnoredLive, LetterGroup, OverdueGroup, Strays, Traffic};
use itertools::Itertools;
use serde::Serialize;
use tokio::try_join;

use crate::{
    error::Error,
    records::Registry,
    sources::{Derivation, Refetch, Sources},
};

const SLICES: u8 = 24;
/// So that one stray event does not worry a true sandbox for ever.
const IGNORED_LIVE_COUNTS: TimeDelta = TimeDelta::days(30);
/// A payment's checkout or invoice may come a little after it.
const STRAY_AFTER: TimeDelta = TimeDelta::minutes(5);
/// Nothing may ever place it, so it stops counting.
const STRAY_COUNTS: TimeDelta = TimeDelta::days(30);
/// So that thousands of sources do not flood the connection that the fold shares.
const SOURCES_AT_ONCE: usize = 32;

/// What is cheap to ask at every scrape.
#[derive(Serialize)]
pub struct Vitals {
    /// Records of the log that the tables do not reflect yet.
    pub lag: u64,
    /// The age of the oldest of them.
    pub lag_seconds: f64,
    pub active_engine: Option<String>,
    pub dead_letters: Vec<LetterGroup>,
    pub in_doubt: BTreeMap<Kind, u64>,
    /// The projections that lack older events.
    pub unfilled: Vec<String>,
    /// The tables of projections that were dropped from the log, and are still there.
    pub abandoned: Vec<String>,
    /// The slow aggregate whose rows have waited longest.
    pub slowest: Option<Slow>,
    pub ignored_live: Vec<IgnoredLive>,
    /// The sales, entitlements and timed machines that the engine is filling from history, by their paths in a file.
    pub filling: Vec<String>,
    /// Sales or entitlements are declared over facts that an earlier release has stored.
    pub needs_rebuild: bool,
    /// By kind, the overdue rows that need a person, since no fetch will end their wait.
    pub overdue: BTreeMap<String, u64>,
    /// With those that are being fetched.
    #[serde(skip)]
    pub all_overdue: Vec<OverdueGroup>,
    pub strays: Vec<Strays>,
}

#[derive(Serialize)]
pub struct Slow {
    #[serde(flatten)]
    pub object: EntityId,
    pub lag_seconds: f64,
    /// Why Postgres refuses its rows.
    pub failure: Option<String>,
}

#[derive(Serialize)]
pub struct Overview {
    #[serde(flatten)]
    pub vitals: Vitals,
    /// The sources' counts begin here.
    pub since: DateTime<Utc>,
    pub sources: Vec<SourceOverview>,
}

#[derive(Serialize)]
pub struct SourceOverview {
    pub source: SourceName,
    pub events: u64,
    pub late: u64,
    /// Rejected or dead.
    pub failed: u64,
    pub lag_seconds: f64,
    pub last_event_at: Option<DateTime<Utc>>,
    /// The events of each hour, and how many of them failed.
    #[serde(skip)]
    pub slices: Vec<(u64, u64)>,
}

impl Overview {
    pub(crate) async fn read(
        log: &Log,
        database: &Database,
        registry: &Registry,
        sources: &Sources,
    ) -> Result<Self, Error> {
        let checkpoint = database.checkpoint().await?.sequence;
        let traffic = async { Ok(database.traffic(SLICES).await?) };
        let (vitals, (since, traffic)) = try_join!(Vitals::read(log, database, registry, sources), traffic)?;
        let traffic = traffic.iter().into_group_map_by(|it| it.source.as_str());
        let own = |name: &SourceName| traffic.get(name.as_str()).map_or(&[][..], Vec::as_slice);
        // It takes a request for each source to tell whose records wait, which a moment's lag is not worth.
        let waiting_after = (vitals.lag_seconds >= 1.0 || vitals.active_engine.is_none()).then_some(checkpoint);
        let last_events = database.last_events(&sources.names().map(SourceName::as_str).collect_vec()).await?;
        let read =
            |name| SourceOverview::read(log, name, waiting_after, own(name), last_events.get(name.as_str()).copied());
        let reads = sources.names().map(read).collect_vec();
        let sources = stream::iter(reads).buffered(SOURCES_AT_ONCE).try_collect().await?;
        Ok(Self { vitals, since, sources })
    }
}

impl SourceOverview {
    async fn read(
        log: &Log,
        name: &SourceName,
        waiting_after: Option<u64>,
        traffic: &[&Traffic],
        last_counted: Option<DateTime<Utc>>,
    ) -> Result<Self, Error> {
        let own = || traffic.iter();
        let slice = |number| own().find(|it| it.slice == number).map_or((0, 0), |it| (it.events, it.failed));
        let oldest_waiting = match waiting_after {
            Some(checkpoint) => log.next_arrival(Some(name), checkpoint).await?,
            None => None,
        };
        let last_event_at = match own().map(|it| it.last_at).max() {
            Some(counted) if oldest_waiting.is_none() && counted <= Utc::now() => Some(counted),
            // An import may have put an old event last in the log.
            _ => log.last_arrival(name).await?.max(last_counted),
        };
        Ok(Self {
            source: name.clone(),
            events: own().map(|it| it.events).sum(),
            late: own().map(|it| it.late).sum(),
            failed: own().map(|it| it.failed).sum(),
            lag_seconds: oldest_waiting.map_or(0.0, age_of),
            last_event_at,
            slices: (0..SLICES.into()).map(slice).collect(),
        })
    }
}

impl Vitals {
    pub(crate) async fn read(
        log: &Log,
        database: &Database,
        registry: &Registry,
        sources: &Sources,
    ) -> Result<Self, Error> {
        let newest = log.last_sequence().await?;
        let checkpoint = database.checkpoint().await?.sequence;
        let logged = registry.refresh().await?;
        let folded = database.own_tables().await?.into_iter().filter(|it| it.definition.is_some());
        let (kept, abandoned): (Vec<_>, Vec<_>) = folded.partition(|it| !logged.projections.is_dropped(&it.name));
        let slowest = database.parked().await?.into_iter().next();
        let derivation = Derivation::read(database.derivation().await?);
        let strays = match logged.derives() {
            true => database.strays(Utc::now() - STRAY_COUNTS, Utc::now() - STRAY_AFTER).await?,
            false => Vec::new(),
        };
        let all_overdue = database.overdue().await?;
        Ok(Self {
            filling: derivation.unfilled().cloned().collect(),
            needs_rebuild: logged.catalog().declared().names().next().is_some() && database.has_old_facts().await?,
            overdue: needing_a_person(&all_overdue, sources),
            all_overdue,
            strays,
            unfilled: kept.into_iter().filter(|it| !it.is_filled).map(|table| table.name).collect(),
            abandoned: abandoned.into_iter().map(|table| table.name).collect(),
            slowest: slowest.map(|it| Slow { object: it.object, lag_seconds: age_of(it.since), failure: it.failure }),
            lag: newest.saturating_sub(checkpoint),
            lag_seconds: log.next_arrival(None, checkpoint).await?.map_or(0.0, age_of),
            ignored_live: database.ignored_live(Utc::now() - IGNORED_LIVE_COUNTS).await?,
            active_engine: database.active_engine().await?,
            dead_letters: database.letter_groups().await?,
            in_doubt: database.doubts().await?.into_iter().collect(),
        })
    }
}

fn needing_a_person(overdue: &[OverdueGroup], sources: &Sources) -> BTreeMap<String, u64> {
    let count_of = |group: &OverdueGroup| {
        let has_key = sources.named.get(group.source.as_str()).is_some_and(|source| source.refetch != Refetch::Never);
        let is_fetched = has_key && Kind::BUILT_IN.iter().any(|kind| kind.name() == group.kind);
        (group.kind.clone(), if is_fetched { group.unanswered } else { group.count })
    };
    overdue.iter().map(count_of).filter(|(_, count)| *count > 0).into_grouping_map().sum().into_iter().collect()
}

pub(super) fn age_of(time: DateTime<Utc>) -> f64 {
    (Utc::now() - time).as_seconds_f64().max(0.0)
}
