//! What the payment machine is told, and how a member's step becomes that.

use std::sync::Arc;

use super::{disputes, refunds::Extent};
use crate::{
    Amount, Id, Image, Occasion, Subject, Time,
    evidence::{self, RefundTotal, Remark, Reversal},
    kind,
    lifecycle::{PaymentInput, PaymentState, RefundState},
    object::Step,
};

pub(super) enum Input {
    /// An object shows no money: it is pending, authorized or failed, a charge that was canceled, or a card check.
    Attempt(Report),
    /// The payment's own object announces that it was canceled.
    Cancellation(Report),
    /// Whatever was not captured is let go.
    Release(Report),
    /// The provider's API or a person says that the payment's own object has no money.
    FoundUnpaid(Report),
    /// An object shows money taken.
    Capture(Capture),
    /// It is authorized, and a setting or the payment method says that the money was taken with that.
    AssumedCapture(Report),
    /// Money that seemed to be taken never arrived.
    CaptureFailure(Report),
    Refund(Refund),
    Dispute(Proof),
    Remark(Remark),
}

/// A word from the payment's own object or from one of its charges.
pub(super) struct Report {
    pub step: Arc<Step>,
    pub speaker: Speaker,
    /// What was asked for.
    pub amount: Option<Amount>,
    /// If money is taken and nothing says how much, it was `amount`.
    pub captures_whole_amount: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Speaker {
    /// The object whose id is the payment's.
    Own,
    Charge,
}

pub(super) struct Capture {
    pub report: Report,
    /// `None` if the object does not say how much it took.
    pub amount: Option<Amount>,
    pub counts_as: CountsAs,
    /// The event says that the money was taken just now, and does not merely show it.
    pub is_announced: bool,
    /// A person has set the amount, which outranks what any object has shown.
    pub is_settled: bool,
    pub refunded: Option<RefundedSoFar>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum CountsAs {
    /// All that the payment has captured. An intent and its charge both tell of the same money.
    Total,
    /// One of several, which add up.
    Operation,
}

/// The provider's running total of refunds, without any released hold.
#[derive(Clone, Copy)]
pub(super) struct RefundedSoFar {
    pub amount: Option<Amount>,
    /// The total just before, if the event says.
    pub before: Option<Amount>,
    /// The provider's word for it, where the amounts may not tell.
    pub extent: Option<Extent>,
}

pub(super) struct Refund {
    pub id: Id,
    pub amount: Option<Amount>,
    /// `None` while its status is unknown.
    pub state: Option<RefundState>,
    /// This may be long before the first event that we have of it.
    pub made_at: Time,
    pub proof: Proof,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Proof {
    OfCapture,
    /// No money has moved yet, or what moved may be a released hold.
    OfNothing,
}

/// Whether a refund is in its payment's currency.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Money {
    Own,
    Foreign,
}

impl Input {
    /// For a step of the payment's own object or of a charge. `released` is the part of the hold that was let go.
    pub fn of_charge(step: &Arc<Step>, speaker: Speaker, released: Amount) -> Self {
        let event = step.observation.now.evidence;
        if let Some(remark) = event.remark {
            return Self::Remark(remark);
        }
        let report = Report::of(step, speaker);
        let claim = step.typed_claim();
        let is_own = speaker == Speaker::Own;
        let reversal = event.reversal;
        match step.typed_state() {
            // First, since an object that has captured still shows money after a release.
            _ if claim == Some(PaymentInput::Released) => Self::Release(report),
            _ if is_paid(step) => Self::Capture(Capture::of(report, released)),
            // From here on, the object shows no money.
            _ if event.capture == Some(evidence::Capture::Assumed) && !takes_nothing(step) => {
                Self::AssumedCapture(report)
            }
            Some(_) if is_own && step.observation.is_final_word() => Self::FoundUnpaid(report),
            Some(PaymentState::Failed) if reversal == Some(Reversal::CaptureFailed) => Self::CaptureFailure(report),
            _ if is_own && claim == Some(PaymentInput::Canceled) => Self::Cancellation(report),
            _ => Self::Attempt(report),
        }
    }

    /// An amount in another currency than the payment's cannot be counted.
    pub fn of_refund(step: &Step, made_at: Time, proof: Proof, money: Money) -> Self {
        let amount = step.values().get(kind::Refund::AMOUNT).copied().filter(|_| money == Money::Own);
        let state = step.typed_state();
        // One that waits may be waiting for a payment that will fail.
        let proof = if state == Some(RefundState::Succeeded) { proof } else { Proof::OfNothing };
        Self::Refund(Refund { id: step.id().clone(), amount, state, made_at, proof })
    }

    pub fn of_dispute(step: &Step) -> Self {
        Self::Dispute(if disputes::has_moved_money(step) { Proof::OfCapture } else { Proof::OfNothing })
    }
}

impl Report {
    fn of(step: &Arc<Step>, speaker: Speaker) -> Self {
        let amount = step.values().get(kind::Payment::AMOUNT).copied();
        Self { step: step.clone(), speaker, amount, captures_whole_amount: captures_whole_amount(step) }
    }

    pub fn id(&self) -> &Id {
        self.step.id()
    }
}

fn captures_whole_amount(step: &Step) -> bool {
    match (step.evidence().capture, step.typed_claim()) {
        (Some(evidence::Capture::Unreported | evidence::Capture::Unknown | evidence::Capture::Assumed), _) => true,
        (Some(evidence::Capture::Operation), _) | (_, None) => false,
        (_, Some(PaymentInput::Captured | PaymentInput::ShowsCapture)) => true,
        // In an event about a refund, only a charge's `amount` is surely that of the payment.
        _ => is_paid(step) && step.observation.subject == Subject::Charge,
    }
}

impl Capture {
    fn of(report: Report, released: Amount) -> Self {
        let step = &report.step;
        Self {
            amount: step.values().get(kind::Payment::AMOUNT_CAPTURED).copied(),
            counts_as: CountsAs::of(step),
            is_announced: step.typed_claim() == Some(PaymentInput::Captured) && !step.observation.is_final_word(),
            is_settled: step.observation.occasion == Occasion::Resolved
                && step.observation.now.values.get(kind::Payment::AMOUNT_CAPTURED).is_some(),
            refunded: RefundedSoFar::of(step, released),
            report,
        }
    }
}

impl CountsAs {
    pub fn of(step: &Step) -> Self {
        if step.evidence().capture == Some(evidence::Capture::Operation) { Self::Operation } else { Self::Total }
    }
}

impl RefundedSoFar {
    /// `None` unless this very event tells of refunds.
    fn of(step: &Step, released: Amount) -> Option<Self> {
        let hold = if counts_released_hold(step) { released } else { Amount::ZERO };
        let total_in = |image: &Image| image.values.get(kind::Payment::AMOUNT_REFUNDED).map(|total| total.less(hold));
        let amount = total_in(&step.observation.now);
        let before = step.observation.before.as_deref().and_then(total_in);
        match (step.typed_claim()?, amount) {
            (PaymentInput::Refunded, _) => Some(Self { amount, before, extent: Some(Extent::Full) }),
            (claim, Some(total)) => {
                let is_partial = claim == PaymentInput::PartiallyRefunded && total > Amount::ZERO;
                Some(Self { amount, before, extent: is_partial.then_some(Extent::Partial) })
            }
            (PaymentInput::PartiallyRefunded, None) => {
                let last_known = step.values().get(kind::Payment::AMOUNT_REFUNDED).copied();
                Some(Self { amount: last_known, before, extent: Some(Extent::Partial) })
            }
            _ => None,
        }
    }
}

/// For a step of the payment's own object or of a charge.
pub(super) fn is_paid(step: &Step) -> bool {
    step.typed_state().is_some_and(PaymentState::is_paid) && !takes_nothing(step)
}

/// A payment of zero only checks a card, or replaces one, whatever the provider calls it.
pub(super) fn takes_nothing(step: &Step) -> bool {
    let values = step.values();
    let amount = values.get(kind::Payment::AMOUNT_CAPTURED).or(values.get(kind::Payment::AMOUNT));
    amount == Some(&Amount::ZERO) && CountsAs::of(step) == CountsAs::Total
}

pub(super) fn counts_released_hold(step: &Step) -> bool {
    step.evidence().refund_total == Some(RefundTotal::WithReleasedHold)
}
