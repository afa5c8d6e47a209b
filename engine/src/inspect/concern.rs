//! What can need a person, each in words that give the cause and the next step.

use std::fmt;

use bytesize::ByteSize;
use hookfold_log::{Refusals, Room, SourceName};
use hookfold_machines::{Kind, counted};
use hookfold_projections::{IgnoredLive, LetterGroup, Strays};
use serde::{Serialize, Serializer};
use serde_json::json;

use super::overview::{Slow, Vitals};
use crate::{
    fetch::{Gap, Missed},
    records::WAITS_FOR_DEFINITION,
    runtime::WorkerName,
};

/// Beyond this, a lag is more than a burst.
const WORRYING_LAG_SECONDS: f64 = 10.0;
const WORRYING_SLOW_SECONDS: f64 = 60.0;

/// Something that needs a person. As JSON, it has a `name`, perhaps a `source`, and a `text`.
#[derive(strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Concern<'a> {
    NoEngine,
    Behind(&'a Vitals),
    DeadLetters(&'a LetterGroup),
    InDoubt(Kind, u64),
    Unfilled(&'a str),
    /// A projection's table that nothing keeps up to date.
    Abandoned(&'a str),
    Slow(&'a Slow),
    /// A server did not answer, so other concerns may be missing.
    Unchecked(&'a str),
    NoIngest,
    LogCannotStore(&'a str),
    Refused(&'a Refusals),
    /// An engine runs, and the fold stands still.
    Stalled(&'a str),
    WorkerFailing {
        worker: &'a str,
        cause: &'a str,
    },
    Silent {
        source: &'a SourceName,
        hours: i64,
        usual_hours: u32,
    },
    LittleRoom(&'a Room),
    /// A NATS server acknowledges before it syncs.
    Unsynced(&'a str),
    IgnoredLive(&'a IgnoredLive),
    /// By its path in a file.
    Filling(&'a str),
    NeedsRebuild,
    Overdue(&'a str, u64),
    NoSale(&'a Strays),
    MissedWebhooks(&'a Missed),
    EventsGone(&'a Gap),
}

impl Vitals {
    /// Those that the tables show. `Checkup::concerns` has all.
    pub fn concerns(&self) -> Vec<Concern<'_>> {
        let mut concerns = Vec::new();
        if self.active_engine.is_none() {
            concerns.push(Concern::NoEngine);
        }
        if self.is_behind() {
            concerns.push(Concern::Behind(self));
        }
        concerns.extend(self.ignored_live.iter().map(Concern::IgnoredLive));
        concerns.extend(self.dead_letters.iter().map(Concern::DeadLetters));
        concerns.extend(self.in_doubt.iter().map(|(kind, count)| Concern::InDoubt(*kind, *count)));
        concerns.extend(self.strays.iter().map(Concern::NoSale));
        concerns.extend(self.overdue.iter().map(|(kind, count)| Concern::Overdue(kind, *count)));
        concerns.extend(self.needs_rebuild.then_some(Concern::NeedsRebuild));
        concerns.extend(self.filling.iter().map(|path| Concern::Filling(path)));
        concerns.extend(self.unfilled.iter().map(|name| Concern::Unfilled(name)));
        concerns.extend(self.abandoned.iter().map(|name| Concern::Abandoned(name)));
        concerns.extend(
            self.slowest
                .iter()
                .filter(|it| it.failure.is_some() || it.lag_seconds > WORRYING_SLOW_SECONDS)
                .map(Concern::Slow),
        );
        concerns
    }

    pub(super) fn is_behind(&self) -> bool {
        self.lag_seconds > WORRYING_LAG_SECONDS
    }
}

impl Concern<'_> {
    pub fn name(&self) -> &'static str {
        self.into()
    }

    pub fn source(&self) -> Option<&str> {
        let source = match self {
            Self::DeadLetters(group) => group.source.as_str(),
            Self::Refused(refusals) => refusals.source.as_str(),
            Self::Silent { source, .. } => source.as_str(),
            Self::NoSale(strays) => strays.source.as_str(),
            Self::MissedWebhooks(Missed { source, .. }) | Self::EventsGone(Gap { source, .. }) => source.as_str(),
            Self::IgnoredLive(ignored) => ignored.source.as_str(),
            _ => return None,
        };
        (source != SourceName::none().as_str()).then_some(source)
    }

    /// It stays the same while the figures change.
    pub(super) fn key(&self) -> String {
        let subject = match self {
            Self::InDoubt(kind, _) => kind.name(),
            Self::Unfilled(name)
            | Self::Filling(name)
            | Self::Overdue(name, _)
            | Self::Abandoned(name)
            | Self::Unsynced(name)
            | Self::WorkerFailing { worker: name, .. } => name,
            Self::LittleRoom(room) => room.of,
            _ => self.source().unwrap_or_default(),
        };
        format!("{} {subject}", self.name())
    }
}

impl Serialize for Concern<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json!({"name": self.name(), "source": self.source(), "text": self.to_string()}).serialize(serializer)
    }
}

impl fmt::Display for Concern<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoEngine => write!(f, "No engine is active. Start one, or read its log."),
            Self::Behind(it) => {
                write!(f, "The tables are {} and {:.0} s behind the log. ", counted(it.lag, "record"), it.lag_seconds)?;
                write!(f, "If that does not shrink, read the engine's log.")
            }
            Self::DeadLetters(group) if group.reason == WAITS_FOR_DEFINITION => {
                write!(
                    f,
                    "The log lacks the definition of {}, which holds up {}. ",
                    group.source,
                    counted(group.count, "event")
                )?;
                write!(f, "Add the source to the engines' file, and reload them.")
            }
            Self::DeadLetters(group) => {
                write!(f, "{} of {}. Retry or dismiss.", counted(group.count, "dead letter"), group.cause())
            }
            Self::Unfilled(name) => {
                write!(f, "The projection {name} lacks the events from before its definition. ")?;
                write!(f, "Run `hookfold rebuild --only {name}`.")
            }
            Self::Abandoned(name) => {
                write!(f, "The projection {name} was dropped, and its table is still there and out of date. ")?;
                write!(f, "Run `hookfold migrate --drop {name}`.")
            }
            Self::Slow(Slow { object, lag_seconds, failure }) => {
                write!(
                    f,
                    "The {} {} of {} has many events, and its rows are {lag_seconds:.0} s behind. ",
                    object.kind,
                    object.id.as_str(),
                    object.source
                )?;
                match failure {
                    Some(cause) => write!(f, "They cannot be written: {cause}."),
                    None => write!(f, "If that does not shrink, read the engine's log."),
                }
            }
            Self::Filling(path) => write!(
                f,
                "The engine is filling {path} from history. Until it is done, those rows may be missing or old."
            ),
            Self::NeedsRebuild => {
                write!(f, "Sales and entitlements lack details of the events that an earlier release has stored. ")?;
                write!(f, "Run `hookfold rebuild`.")
            }
            Self::Overdue(kind, count) => {
                write!(f, "{} of {kind} waited too long, so a webhook may be lost. ", counted(count, "row"))?;
                write!(
                    f,
                    "The view overdue_rows lists them. Check each at its sender, and have its event sent again, or resolve it."
                )
            }
            Self::MissedWebhooks(Missed { source, types }) => {
                write!(
                    f,
                    "Events of {source} keep coming only by catching up, and so minutes late: {}. ",
                    types.join(", ")
                )?;
                write!(f, "Have the endpoint at the provider send these types. `hookfold doctor` checks it. ")?;
                write!(f, "This ends when two rounds have seen their webhooks come, or after a week with no miss.")
            }
            Self::EventsGone(Gap { source, from, to, unread, .. }) => {
                write!(
                    f,
                    "The provider of {source} did not have its events from {} to {}, ",
                    from.format("%F"),
                    to.format("%F")
                )?;
                write!(f, "so its objects were read in their place. ")?;
                unread.iter().try_for_each(|cause| write!(f, "Not all could be: {cause}. "))?;
                write!(f, "For those that were made earlier, run `hookfold reconcile --source {source}`.")
            }
            Self::NoSale(Strays { source, count, example }) => {
                write!(
                    f,
                    "Nothing ships for {} of {source} in no sale, such as {example}. ",
                    counted(count, "payment")
                )?;
                write!(f, "Give payments a reference, and have the provider send the events that its page lists.")
            }
            Self::InDoubt(kind, count) if *kind == Kind::SALE => {
                write!(f, "{} held, to check and resolve.", counted(count, "live sale"))
            }
            Self::InDoubt(kind, count) if *kind == Kind::ENTITLEMENT => {
                write!(f, "{} in doubt, to check and resolve.", counted(count, "live entitlement"))
            }
            Self::InDoubt(kind, count) if !kind.is_built_in() => {
                write!(f, "{} of {kind} in doubt, to check and resolve.", counted(count, "live row"))
            }
            Self::InDoubt(kind, count) => {
                let rows = counted(count, format!("live {}", kind.name().replace('_', " ")));
                write!(f, "{rows} in doubt, to check at the provider and resolve.")
            }
            Self::IgnoredLive(IgnoredLive { source, last_at }) => {
                write!(
                    f,
                    "{source} has ignored live events, the last at {}, as a sandbox does. ",
                    last_at.format("%F %R UTC")
                )?;
                write!(f, "Set sources.{source}.livemode = true, reload, and run `hookfold replay --source {source}`.")
            }
            Self::Unsynced(server) => {
                write!(f, "A power cut at the NATS server {server} can lose acknowledged events. ")?;
                write!(f, "Set `sync_interval: always` in its jetstream block, and restart it.")
            }
            Self::Unchecked(cause) => write!(f, "Not everything could be checked: {cause}."),
            Self::NoIngest => write!(f, "No ingest node answers. Start one, or read its log."),
            Self::LogCannotStore(cause) => write!(f, "The log cannot store webhooks: {cause}."),
            Self::Refused(Refusals { cause, count, last_at, .. }) => {
                let source = self.source().unwrap_or("an unknown address");
                let requests = counted(count, "request");
                write!(f, "{requests} to {source} refused, the last at {}: {cause}.", last_at.format("%R UTC"))
            }
            Self::Stalled(cause) => write!(f, "The fold stands still: {cause}."),
            Self::WorkerFailing { worker, cause } if *worker == WorkerName::Definitions.to_string() => {
                write!(f, "An engine does not go by its file: {cause}.")
            }
            Self::WorkerFailing { worker, cause } => write!(f, "The engine's {worker} is failing: {cause}."),
            Self::Silent { source, hours, usual_hours } => {
                write!(
                    f,
                    "{source} has sent nothing for {hours} hours, and its longest pause was about {}. ",
                    counted(usual_hours, "hour")
                )?;
                write!(f, "Check the endpoint at the provider, and your proxy.")
            }
            Self::LittleRoom(Room { of, used_bytes, max_bytes, .. }) => {
                let left = ByteSize(max_bytes.unwrap_or_default().saturating_sub(*used_bytes));
                write!(f, "In NATS, {of} has only {left} left. Raise nats.max_bytes or the account's limit.")
            }
        }
    }
}
