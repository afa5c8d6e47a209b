//! Reads from the lifecycles the order of events that share a time.

use std::cmp::Ordering;

use crate::{
    Amount, Image, Observation, Occasion, Subject, Time,
    evidence::{Capture, Reversal},
    kind::{BuiltIn, Payment},
    lifecycle::{CaptureStep, PaymentClaim, PaymentState, RefundState, Stage},
};

/// One-way steps: within one object, a lower rank never follows a higher one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    /// The rank of the state, which follows from its lifecycle's steps.
    OfState(usize),
    /// A payment's order also depends on what it has captured, which only grows.
    OfPayment(Stage, Option<(i64, CaptureStep)>),
    /// An unknown status goes last, where it leaves the row in doubt.
    Unknown,
}

/// Orders the steps of a payment's different objects.
pub(crate) type Moment = (Time, Stage);

impl Rank {
    pub fn of(observation: &Observation) -> Self {
        let Some(claim) = observation.now.claim else { return Self::Unknown };
        match (observation.now.kind().built_in(), claim.typed()) {
            (Some(BuiltIn::Payment), Some(input)) => {
                Self::OfPayment(payment_stage(input, observation), capture_progress(input, &observation.now))
            }
            _ => Self::OfState(claim.state.rank),
        }
    }
}

fn payment_stage(input: PaymentClaim, observation: &Observation) -> Stage {
    let reversal = observation.now.evidence.reversal;
    match input {
        PaymentClaim::Failed if reversal == Some(Reversal::CaptureFailed) => Stage::AfterCapture,
        _ if observation.now.evidence.remark.is_some() => Stage::AfterCapture,
        PaymentClaim::Released => Stage::AfterCapture,
        PaymentClaim::Pending if observation.subject == Subject::Charge => Stage::PendingCharge,
        PaymentClaim::Pending | PaymentClaim::Failed => Stage::Attempt,
        PaymentClaim::Authorized | PaymentClaim::ShowsHold => Stage::Authorization,
        _ => Stage::CaptureOrCancellation,
    }
}

/// An announcement of no amount goes first, and any other word without an amount goes last.
fn capture_progress(input: PaymentClaim, image: &Image) -> Option<(i64, CaptureStep)> {
    if !PaymentState::from(input).is_paid() {
        return None;
    }
    let captured = image.values.get(Payment::AMOUNT_CAPTURED).copied().map(Amount::get);
    Some(match (input, image.evidence.capture) {
        (PaymentClaim::Captured, _) => (captured.unwrap_or(0), CaptureStep::Announced),
        (_, Some(Capture::TotalSoFar)) => (captured.unwrap_or(i64::MAX), CaptureStep::MoreMayFollow),
        _ => (captured.unwrap_or(i64::MAX), CaptureStep::Over),
    })
}

pub(crate) fn moment_of(observation: &Observation, at: Time) -> Moment {
    let claim = observation.now.claim;
    let stage = match observation.now.kind().built_in() {
        _ if observation.occasion == Occasion::Resolved => Stage::Resolution,
        Some(BuiltIn::Payment) => match claim.and_then(|claim| claim.typed()) {
            Some(PaymentClaim::PartiallyRefunded | PaymentClaim::Refunded) => Stage::RefundTotal,
            Some(input) => payment_stage(input, observation),
            None => Stage::Unknown,
        },
        Some(BuiltIn::Refund) => match claim.and_then(|claim| claim.typed::<RefundState>()) {
            Some(state) if state.stands() => Stage::AfterCapture,
            _ => Stage::RefundFailure,
        },
        // Objects of the other kinds are never folded with another, so any one stage will do for them.
        _ => Stage::Dispute,
    };
    (at, stage)
}

/// Whether the step from `last` to `next` undoes something that takes days to undo, such as a refund.
pub(super) fn goes_backwards(last: &Image, next: &Image) -> bool {
    let usual_order = |image: &Image| image.claimed_state().map_or(0, |state| state.usual_order);
    let by_state = usual_order(next).cmp(&usual_order(last));
    by_state.then_with(|| next.rising_totals().cmp(last.rising_totals())) == Ordering::Less
}
