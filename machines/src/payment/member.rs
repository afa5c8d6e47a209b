//! One object of a payment, with its steps.

use std::sync::{Arc, LazyLock};

use super::{
    disputes::DisputeSummary,
    summary::{ChargeSummary, RefundSummary},
};
use crate::{
    Currency, Id, Key, Time,
    kind::BuiltIn,
    object::{ObjectHistory, Step},
};

pub(super) struct Member {
    pub key: Key,
    /// Each with the summary of the steps up to it. Empty once the object belongs to another payment.
    steps: Vec<(Arc<Step>, Summary)>,
    pub is_contradicted: bool,
}

/// Each kind of member uses its own part.
#[derive(Clone, Default)]
pub(super) struct Summary {
    pub charge: ChargeSummary,
    pub refund: RefundSummary,
    pub dispute: DisputeSummary,
}

static OF_NO_STEPS: LazyLock<Summary> = LazyLock::new(Summary::default);

impl Member {
    pub fn new(key: Key) -> Self {
        Self { key, steps: Vec::new(), is_contradicted: false }
    }

    /// Catches up with its object. Returns how many of its first steps are as they were.
    pub fn follow(&mut self, object: Option<&ObjectHistory>) -> usize {
        let steps = object.map(ObjectHistory::steps).unwrap_or_default();
        let is_same = |((ours, _), theirs): (&(Arc<Step>, Summary), &Arc<Step>)| Arc::ptr_eq(ours, theirs);
        let kept = self.steps.iter().zip(steps).rposition(is_same).map_or(0, |index| index + 1);
        self.steps.truncate(kept);
        for step in steps.iter().skip(kept) {
            let mut summary = self.summary().clone();
            match self.key.kind.built_in() {
                Some(BuiltIn::Payment) => summary.charge.note(step),
                Some(BuiltIn::Refund) => summary.refund.note(step),
                _ => summary.dispute.note(step),
            }
            self.steps.push((step.clone(), summary));
        }
        self.is_contradicted = object.is_some_and(ObjectHistory::is_contradicted);
        kept
    }

    /// Its steps from `start` on, each with its index.
    pub fn steps_from(&self, start: usize) -> impl Iterator<Item = (usize, &Arc<Step>)> {
        self.steps.iter().enumerate().skip(start).map(|(index, (step, _))| (index, step))
    }

    pub fn last(&self) -> Option<&Step> {
        self.steps.last().map(|(step, _)| step.as_ref())
    }

    /// Its first event from `time` on.
    pub fn event_at(&self, time: Time) -> Option<&Id> {
        let earlier = self.steps.partition_point(|(step, _)| step.moment.0 < time);
        self.steps.get(earlier).or(self.steps.last()).map(|(step, _)| &step.entry.event_id)
    }

    pub fn currency(&self) -> Option<&Currency> {
        self.last()?.values().currency()
    }

    pub fn summary(&self) -> &Summary {
        self.steps.last().map_or_else(|| &*OF_NO_STEPS, |(_, summary)| summary)
    }
}
