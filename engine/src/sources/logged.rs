//! One source as the log defines it, and what follows from that for its announcements.

use chrono::{DateTime, SubsecRound, Utc};
use hookfold_machines::{Horizon, Kind, Since};
use hookfold_providers::Options;

use super::definition::{Definition, Era};

#[derive(Debug, Clone)]
pub(super) struct LoggedSource {
    pub current: Definition,
    /// Oldest first, and ending with the current one.
    pub versions: Vec<Options>,
    /// Of each version: its definition, and the sequence and the time of its record.
    forms: Vec<(Definition, u64, DateTime<Utc>)>,
    /// Another handler may have shipped what was ordered before this.
    started_at: DateTime<Utc>,
}

/// Whether a source has had a live event, as of some record.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Stage {
    TestsOnly,
    Live,
}

impl LoggedSource {
    pub fn new(definition: Definition, sequence: u64, at: DateTime<Utc>) -> Self {
        let forms = vec![(definition.clone(), sequence, at)];
        Self { versions: vec![definition.options()], forms, current: definition, started_at: at }
    }

    pub fn redefine(&mut self, definition: Definition, sequence: u64, at: DateTime<Utc>) {
        let goes_live = self.current.is_sandbox() && !definition.is_sandbox();
        let learns_capture = self.current.lacks_capture() && !definition.lacks_capture();
        // Until now, it could not announce a live sale.
        if goes_live || learns_capture {
            self.started_at = at;
        }
        self.versions.push(definition.options());
        self.forms.push((definition.clone(), sequence, at));
        self.current = definition;
    }

    /// As it was at this record. `None` if it had no definition yet.
    pub fn as_of(&self, record: u64) -> Option<Self> {
        let mut forms = self.forms.iter().filter(|(_, sequence, _)| *sequence <= record).cloned();
        let (first, sequence, at) = forms.next()?;
        let mut source = Self::new(first, sequence, at);
        forms.for_each(|(definition, sequence, at)| source.redefine(definition, sequence, at));
        Some(source)
    }

    /// The first one also stands for the time before its record.
    pub fn versions_through(&self, record: u64) -> &[Options] {
        let count = self.forms.partition_point(|(_, defined, _)| *defined <= record);
        self.versions.get(..count.max(1)).unwrap_or_default()
    }

    /// Whether it was a sandbox when it got this record. A `live_since` that is set later overrules that, for a
    /// `livemode` that was wrong.
    pub fn was_sandbox(&self, sequence: u64, received_at: DateTime<Utc>) -> bool {
        let then = self.forms.partition_point(|(_, defined, _)| *defined < sequence).saturating_sub(1);
        let live_since_then = self.forms.get(then).and_then(|(form, ..)| form.live_since);
        let set_later = self.current.live_since.filter(|since| Some(*since) != live_since_then);
        let is_said_to_be_live = set_later.is_some_and(|since| received_at >= since.get());
        !is_said_to_be_live && self.versions.get(then).is_some_and(|options| options.livemode == Some(false))
    }

    pub fn horizon(&self, kind: Kind, era: Era, stage: Stage) -> Horizon {
        let definition = &self.current;
        let implied_states = match definition.live_since {
            _ if kind == Kind::Payment && definition.lacks_capture() => Since::Never,
            Some(_) => Since::Always,
            // Providers count in whole seconds.
            None => self.started_at.trunc_subsecs(0).try_into().map_or(Since::Never, Since::Time),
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
