//! One object of a payment, and what its steps say when they are read together.

use std::sync::Arc;

use super::{
    disputes::DisputeSummary,
    input::{Proof, counts_released_hold, is_paid},
};
use crate::{
    Currency, Id, Kind, Time,
    evidence::Repayment,
    lifecycle::{PaymentInput, PaymentState, RefundState},
    object::{ObjectHistory, Step},
};

#[derive(Default)]
pub(super) struct Member {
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

#[derive(Clone, Default)]
pub(super) struct ChargeSummary {
    /// The states without money that it has been in, by name and sorted.
    pub attempt_states: Vec<&'static str>,
    pub counts_released_hold: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct RefundSummary {
    /// This may be long before the first event that we have of it.
    pub made_at: Option<Time>,
    /// When it failed or was canceled, unless it stands.
    pub ended_at: Option<Time>,
    pub may_be_released_hold: bool,
    pub may_be_lost_dispute: bool,
    pub was_refused: bool,
}

impl Member {
    /// Catches up with its object. Returns how many of its first steps are as they were.
    pub fn follow(&mut self, kind: Kind, object: Option<&ObjectHistory>) -> usize {
        let steps = object.map(ObjectHistory::steps).unwrap_or_default();
        let is_same = |((ours, _), theirs): (&(Arc<Step>, Summary), &Arc<Step>)| Arc::ptr_eq(ours, theirs);
        let kept = self.steps.iter().zip(steps).rposition(is_same).map_or(0, |index| index + 1);
        self.steps.truncate(kept);
        for step in steps.iter().skip(kept) {
            let summary = self.summary().cloned().unwrap_or_default().after(kind, step);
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

    /// That of a capture or of a refund which stands. A dispute may be settled in another.
    pub fn currency_of_money(&self, kind: Kind) -> Option<&Currency> {
        let step = self.last()?;
        let has_money = match kind {
            Kind::Payment => is_paid(step),
            Kind::Refund => step.typed_state().is_some_and(RefundState::stands),
            _ => false,
        };
        if has_money { step.values().currency() } else { None }
    }

    pub fn summary(&self) -> Option<&Summary> {
        self.steps.last().map(|(_, summary)| summary)
    }
}

impl Summary {
    fn after(mut self, kind: Kind, step: &Step) -> Self {
        match kind {
            Kind::Payment => self.charge.note(step),
            Kind::Refund => self.refund.note(step),
            _ => self.dispute.note(step),
        }
        self
    }
}

impl ChargeSummary {
    fn note(&mut self, step: &Step) {
        self.counts_released_hold |= counts_released_hold(step);
        // A release is a cancellation only for as long as no capture is known.
        let is_release = step.typed_claim() == Some(PaymentInput::Released);
        if let Some(state) = step.typed_state::<PaymentState>()
            && !state.is_paid()
            && !is_release
            && step.evidence().remark.is_none()
            && let Err(place) = self.attempt_states.binary_search(&state.into())
        {
            self.attempt_states.insert(place, state.into());
        }
    }
}

impl RefundSummary {
    pub fn proof(&self) -> Proof {
        if self.may_be_released_hold || self.was_refused { Proof::OfNothing } else { Proof::OfCapture }
    }

    fn note(&mut self, step: &Step) {
        self.made_at = [self.made_at, Some(step.at()), step.common().created_at].into_iter().flatten().min();

        let has_ended = step.typed_state().is_some_and(|state: RefundState| !state.stands());
        self.ended_at = if has_ended { self.ended_at.or(Some(step.at())) } else { None };

        match step.evidence().repayment {
            Some(Repayment::MayBeReleasedHold) => self.may_be_released_hold = true,
            Some(Repayment::MayBeLostDispute) => self.may_be_lost_dispute = true,
            Some(Repayment::Refused) => self.was_refused = true,
            None => {}
        }
    }
}
