//! How things stand: for the console, `status` and the gauges.

use std::{collections::BTreeMap, fmt};

use chrono::{DateTime, Utc};
use futures_util::future::try_join_all;
use hookfold_log::{Log, SourceName};
use hookfold_machines::Kind;
use hookfold_projections::{Database, LetterGroup, Traffic};
use serde::Serialize;
use tokio::try_join;

use crate::{error::Error, sources::Sources};

const SLICES: u8 = 24;
/// Beyond this, a lag is more than a burst.
const WORRYING_LAG_SECONDS: f64 = 30.0;

/// What is cheap to ask at every scrape.
#[derive(Serialize)]
#[non_exhaustive]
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
}

#[derive(Serialize)]
#[non_exhaustive]
pub struct Overview {
    #[serde(flatten)]
    pub vitals: Vitals,
    /// The sources' counts begin here.
    pub since: DateTime<Utc>,
    pub sources: Vec<SourceOverview>,
}

#[derive(Serialize)]
#[non_exhaustive]
pub struct SourceOverview {
    pub source: SourceName,
    pub events: u64,
    pub late: u64,
    /// Rejected or dead.
    pub failed: u64,
    pub lag_seconds: f64,
    pub last_event_at: Option<DateTime<Utc>>,
    /// The events of each equal slice of the time, and how many of them failed.
    #[serde(skip)]
    pub slices: Vec<(u64, u64)>,
}

/// Something that needs a person.
#[non_exhaustive]
pub enum Concern<'a> {
    NoEngine,
    Behind(&'a Vitals),
    DeadLetters(&'a LetterGroup),
    InDoubt(Kind, u64),
    Unfilled(&'a str),
}

impl Overview {
    pub(crate) async fn read(log: &Log, database: &Database, sources: &Sources) -> Result<Self, Error> {
        let checkpoint = database.checkpoint().await?.sequence;
        let traffic = async { Ok(database.traffic(SLICES).await?) };
        let (vitals, (since, traffic)) = try_join!(Vitals::read(log, database), traffic)?;
        let sources = sources.names().map(|name| SourceOverview::read(log, name, checkpoint, &traffic));
        Ok(Self { vitals, since, sources: try_join_all(sources).await? })
    }
}

impl SourceOverview {
    async fn read(log: &Log, name: &SourceName, checkpoint: u64, all: &[Traffic]) -> Result<Self, Error> {
        let own = || all.iter().filter(|it| it.source == name.as_str());
        let slice = |number| own().find(|it| it.slice == number).map_or((0, 0), |it| (it.events, it.failed));
        Ok(Self {
            source: name.clone(),
            events: own().map(|it| it.events).sum(),
            late: own().map(|it| it.late).sum(),
            failed: own().map(|it| it.failed).sum(),
            lag_seconds: log.next_arrival(Some(name), checkpoint).await?.map_or(0.0, age_of),
            last_event_at: log.last_arrival(name).await?,
            slices: (0..SLICES.into()).map(slice).collect(),
        })
    }
}

impl Vitals {
    pub(crate) async fn read(log: &Log, database: &Database) -> Result<Self, Error> {
        let newest = log.last_sequence().await?;
        let checkpoint = database.checkpoint().await?.sequence;
        let unfilled = database.own_tables().await?.into_iter().filter(|it| it.definition.is_some() && !it.is_filled);
        Ok(Self {
            unfilled: unfilled.map(|table| table.name).collect(),
            lag: newest.saturating_sub(checkpoint),
            lag_seconds: log.next_arrival(None, checkpoint).await?.map_or(0.0, age_of),
            active_engine: database.active_engine().await?,
            dead_letters: database.letter_groups().await?,
            in_doubt: database.doubts().await?.into_iter().collect(),
        })
    }

    pub fn concerns(&self) -> Vec<Concern<'_>> {
        let mut concerns = Vec::new();
        if self.active_engine.is_none() {
            concerns.push(Concern::NoEngine);
        }
        if self.lag_seconds > WORRYING_LAG_SECONDS {
            concerns.push(Concern::Behind(self));
        }
        concerns.extend(self.dead_letters.iter().map(Concern::DeadLetters));
        concerns.extend(self.in_doubt.iter().map(|(kind, count)| Concern::InDoubt(*kind, *count)));
        concerns.extend(self.unfilled.iter().map(|name| Concern::Unfilled(name)));
        concerns
    }
}

impl fmt::Display for Concern<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoEngine => write!(f, "No engine is active. Start one, or read its log."),
            Self::Behind(it) => {
                write!(f, "The tables are {} records and {:.0} s behind the log.", it.lag, it.lag_seconds)
            }
            Self::DeadLetters(group) => write!(f, "{} dead letter(s) of {}", group.count, group.cause()),
            Self::Unfilled(name) => {
                write!(
                    f,
                    "The projection {name} lacks the events from before its definition. Run `hookfold rebuild --only {name}`."
                )
            }
            Self::InDoubt(kind, count) if kind.is_declared() => {
                write!(f, "{count} live row(s) of {kind} in doubt, to check and resolve.")
            }
            Self::InDoubt(kind, count) => {
                write!(f, "{count} live {kind}(s) in doubt, to check at the provider and resolve.")
            }
        }
    }
}

pub(super) fn age_of(time: DateTime<Utc>) -> f64 {
    (Utc::now() - time).as_seconds_f64().max(0.0)
}
