//! The one list of concerns, for the console, `status` and the alerts.
//!
//! Invariant: it is empty only if every question was answered. One that is not becomes a concern itself.

use std::{collections::BTreeMap, time::Duration};

use chrono::{DateTime, Utc};
use hookfold_log::{Log, Report, Room, SourceName};
use hookfold_projections::{Database, Habit};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tokio::{join, time::timeout};

use super::{
    concern::Concern,
    intake::Intake,
    overview::Overview,
    readiness::{DIAGNOSIS, obstacle},
};
use crate::{
    error::Error,
    feed::push_troubles,
    fetch::{Bookmark, Gap, Missed},
    projector::Tables,
    runtime::WorkerName,
};

const PATIENCE: Duration = Duration::from_millis(2500);
/// A source is silent after this many times its longest pause, which counts as an hour at least.
const PAUSES: i64 = 3;

/// What an engine says of itself. A later release may add keys.
#[derive(Serialize, Deserialize)]
pub(super) struct EngineReport {
    /// Each worker that is failing, and why.
    pub faults: Vec<(String, String)>,
}

impl Report for EngineReport {
    const SUBJECT: &'static str = "hookfold.reports.engine";
}

pub struct Checkup {
    pub intake: Intake,
    /// `None` if a server did not answer.
    pub overview: Option<Overview>,
    unanswered: Vec<String>,
    /// The NATS servers that acknowledge before they sync.
    unsynced: Vec<String>,
    /// Why an engine that runs does not fold.
    stall: Option<String>,
    faults: Vec<(String, String)>,
    silences: Vec<Silence>,
    rooms: Vec<Room>,
    missed: Vec<Missed>,
    gaps: Vec<Gap>,
}

struct Silence {
    source: SourceName,
    hours: i64,
    usual_hours: u32,
}

impl Checkup {
    pub(crate) async fn read(Tables { log, database, sources, registry, .. }: &Tables) -> Self {
        let tables = async {
            let overview = Overview::read(log, database, registry, sources).await?;
            Ok((silences(&overview, database).await?, overview))
        };
        let pushes = async { push_troubles(log, &registry.refresh().await?.policy).await };
        let (intake, unsynced, pushes, engines, rooms, bookmarks, tables) = join!(
            Intake::read(log),
            log.unsynced_servers(),
            in_time(pushes, log, database),
            in_time(async { Ok(log.reports::<EngineReport>().await?) }, log, database),
            in_time(async { Ok(log.room().await?) }, log, database),
            in_time(Bookmark::all(log), log, database),
            in_time(tables, log, database),
        );
        let failures = [
            pushes.as_ref().err(),
            engines.as_ref().err(),
            rooms.as_ref().err(),
            bookmarks.as_ref().err(),
            tables.as_ref().err(),
        ];
        let unanswered = failures.into_iter().flatten().cloned().collect();
        let engines = engines.unwrap_or_default();
        let (silences, overview) = tables.ok().unzip();

        // An engine that has just taken over has not looked yet.
        let pushes = pushes.into_iter().flatten().map(|(name, cause)| (WorkerName::Push(name).to_string(), cause));
        let faults = engines.iter().flat_map(|engine| engine.faults.clone()).chain(pushes).unique();
        let (of_fold, faults): (Vec<_>, _) =
            faults.partition(|(worker, _)| *worker == WorkerName::Projector.to_string());
        let mut stall = of_fold.into_iter().next().map(|(_, cause)| cause);
        let vitals = overview.as_ref().map(|it| &it.vitals);
        let seems_stalled = vitals.is_some_and(|it| it.active_engine.is_none() || it.is_behind());
        if stall.is_none() && seems_stalled && !engines.is_empty() {
            stall = obstacle(database).await;
        }
        let silences = silences.unwrap_or_default();
        let bookmarks = bookmarks.unwrap_or_default();
        Self {
            intake,
            overview,
            unanswered,
            unsynced,
            stall,
            faults,
            silences,
            rooms: rooms.unwrap_or_default(),
            missed: bookmarks.iter().filter_map(|it| it.missed(Utc::now())).collect(),
            gaps: bookmarks.iter().filter_map(|it| it.recent_gap(Utc::now())).collect(),
        }
    }

    /// Those that lose or delay money come first.
    pub fn concerns(&self) -> Vec<Concern<'_>> {
        let mut concerns = self.intake.concerns();
        concerns.extend(self.unsynced.iter().map(|server| Concern::Unsynced(server)));
        concerns.extend(self.unanswered.iter().map(|cause| Concern::Unchecked(cause)));
        concerns.extend(self.stall.as_deref().map(Concern::Stalled));
        concerns.extend(self.faults.iter().map(|(worker, cause)| Concern::WorkerFailing { worker, cause }));
        concerns.extend(self.rooms.iter().filter(|room| room.is_little()).map(Concern::LittleRoom));
        concerns.extend(self.silences.iter().map(Silence::concern));
        concerns.extend(self.missed.iter().map(Concern::MissedWebhooks));
        concerns.extend(self.gaps.iter().map(Concern::EventsGone));
        let of_tables = self.overview.iter().flat_map(|it| it.vitals.concerns());
        // To start another engine would not help.
        concerns.extend(of_tables.filter(|it| !(matches!(it, Concern::NoEngine) && self.stall.is_some())));
        concerns.into_iter().unique_by(ToString::to_string).collect()
    }
}

impl Silence {
    fn concern(&self) -> Concern<'_> {
        Concern::Silent { source: &self.source, hours: self.hours, usual_hours: self.usual_hours }
    }
}

async fn in_time<T>(
    question: impl Future<Output = Result<T, Error>>,
    log: &Log,
    database: &Database,
) -> Result<T, String> {
    match timeout(PATIENCE, question).await {
        Ok(answer) => answer.map_err(|error| error.to_string()),
        Err(_) => Err(cause_of_delay(log, database).await),
    }
}

pub(crate) async fn cause_of_delay(log: &Log, database: &Database) -> String {
    let (obstacle, nats, postgres) = join!(obstacle(database), log.ping(), timeout(DIAGNOSIS, database.checkpoint()));
    let of_postgres =
        postgres.is_err().then(|| "Postgres gives no answer; check that it runs, and can be reached".into());
    let causes = obstacle.or(of_postgres).into_iter().chain(nats.err().map(|error| error.to_string())).collect_vec();
    match causes.as_slice() {
        [] => "Postgres and NATS both answer, but too slowly; run `hookfold doctor`".into(),
        causes => causes.join(". "),
    }
}

async fn silences(overview: &Overview, database: &Database) -> Result<Vec<Silence>, Error> {
    let hours_since = |at: DateTime<Utc>| (Utc::now() - at).num_hours();
    let quiet = overview.sources.iter().filter(|it| it.last_event_at.is_some_and(|at| hours_since(at) >= PAUSES));
    let quiet: BTreeMap<_, _> = quiet.map(|it| (it.source.as_str(), it)).collect();
    let silence = |habit: Habit| {
        let source = quiet.get(habit.source.as_str())?;
        let hours = hours_since(source.last_event_at?);
        let usual_hours = habit.longest_pause;
        (hours >= PAUSES * i64::from(usual_hours)).then(|| Silence {
            source: source.source.clone(),
            hours,
            usual_hours,
        })
    };
    Ok(database.habits(&quiet.keys().copied().collect_vec()).await?.into_iter().filter_map(silence).collect())
}
