//! One source as the log defines it, and what follows from that for its announcements.

use chrono::{DateTime, SubsecRound, Utc};
use hookfold_machines::{Horizon, Kind, Since};
use hookfold_providers::{Options, Provider};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default)]
pub(super) struct LoggedSource {
    /// Oldest first, and ending with the current one.
    pub versions: Vec<Options>,
    /// One for each version.
    records: Vec<Defined>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Defined {
    pub sequence: u64,
    pub at: DateTime<Utc>,
    /// `None` if this program lacks it.
    pub provider: Option<Provider>,
}

/// Which defaults a source has. It is decided once, and written in the log.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Era {
    /// It had events under release 0.2.0 or before, so its services may rely on that release's defaults.
    Older,
    New,
}

/// Whether a source has had a live event, as of some record.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Stage {
    TestsOnly,
    Live,
}

impl LoggedSource {
    pub fn define(&mut self, options: Options, record: Defined) {
        self.versions.push(options);
        self.records.push(record);
    }

    pub fn provider(&self) -> Option<Provider> {
        self.records.last()?.provider
    }

    /// As it was at this record. `None` if it had no definition yet.
    pub fn as_of(&self, record: u64) -> Option<Self> {
        let count = Some(self.defined_through(record)).filter(|count| *count > 0)?;
        Some(Self { versions: self.versions.get(..count)?.into(), records: self.records.get(..count)?.into() })
    }

    /// The first one also stands for the time before its record.
    pub fn versions_through(&self, record: u64) -> &[Options] {
        self.versions.get(..self.defined_through(record).max(1)).unwrap_or_default()
    }

    fn defined_through(&self, record: u64) -> usize {
        self.records.partition_point(|defined| defined.sequence <= record)
    }

    /// Whether it was a sandbox when it got this record. A `live_since` that is set later overrules that, for a
    /// `livemode` that was wrong.
    pub fn was_sandbox(&self, sequence: u64, received_at: DateTime<Utc>) -> bool {
        let Some((then, now)) = self.versions_through(sequence).last().zip(self.versions.last()) else { return false };
        let set_later = now.live_since.filter(|since| Some(*since) != then.live_since);
        then.is_sandbox() && set_later.is_none_or(|since| received_at < since.get())
    }

    /// Since when it could announce a live sale. Another handler may have shipped what was ordered before.
    fn started_at(&self) -> Option<DateTime<Utc>> {
        let forms = || self.versions.iter().zip(&self.records);
        let mut started_at = self.records.first()?.at;
        for (old, new) in forms().zip(forms().skip(1)) {
            let goes_live = old.0.is_sandbox() && !new.0.is_sandbox();
            if goes_live || lacks_capture(old) && !lacks_capture(new) {
                started_at = new.1.at;
            }
        }
        Some(started_at)
    }

    pub fn horizon(&self, kind: Kind, era: Era, stage: Stage) -> Horizon {
        let Some(current @ (definition, _)) = self.versions.last().zip(self.records.last()) else {
            return Horizon::default();
        };
        let implied_states = match definition.live_since {
            _ if kind == Kind::PAYMENT && lacks_capture(current) => Since::Never,
            Some(_) => Since::Always,
            // Providers count in whole seconds.
            None => {
                self.started_at().and_then(|at| at.trunc_subsecs(0).try_into().ok()).map_or(Since::Never, Since::Time)
            }
        };
        let test_mode = match (definition.livemode, stage) {
            (Some(false), _) | (None, Stage::TestsOnly) => Since::Always,
            (Some(true), _) | (None, Stage::Live) => Since::Never,
        };
        let later_kinds = match (definition.announce_since.get(kind.name()), era) {
            (Some(time), _) => Since::Time(*time),
            (None, Era::New) => Since::Always,
            (None, Era::Older) => Since::Never,
        };
        let every_state = definition.live_since.map_or(Since::Always, Since::Time);
        Horizon { every_state, implied_states, test_mode, later_kinds }
    }
}

/// No one can tell when its authorisations take the money.
fn lacks_capture((options, record): (&Options, &Defined)) -> bool {
    options.capture.is_none() && record.provider.is_some_and(Provider::needs_capture)
}
