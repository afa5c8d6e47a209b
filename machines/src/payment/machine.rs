//! The rules of a payment.
//!
//! A payment has members: its own object (an intent, at some providers), charges, refunds and disputes. Each has
//! been through its own lifecycle, which cannot see the others. Their steps come here in time order, as [`Input`].
//!
//! An input meets three rules in turn:
//! 1. the current state may refuse it or pass over it ([`PaymentRules::refunded`] and `paid`);
//! 2. it is recorded as evidence ([`PaymentRules::record`]);
//! 3. the next state follows from all the evidence ([`PaymentRules::conclude`]).
//!
//! Any event may have been lost, so no rule waits for an earlier one.

use statig::prelude::*;

use super::{
    captures::Captures,
    charges::Charges,
    input::{Capture, Input, Proof, RefundedSoFar, Report, takes_nothing},
    refunds::{Extent, Refunds},
};
use crate::{
    Amount, Rejection,
    evidence::Remark,
    lifecycle::{PaymentInput, PaymentState, Verdict, reject},
};

/// All the evidence so far.
#[derive(Clone, Default)]
pub(super) struct PaymentRules {
    pub charges: Charges,
    pub captures: Captures,
    pub refunds: Refunds,
    /// The latest word of any charge is that a capture failed.
    capture_has_failed: bool,
    is_abandoned: bool,
    is_captured_elsewhere: bool,
}

// A handler's parameters declare its state's amounts, whether or not it reads them.
#[allow(unused_variables)]
#[state_machine(initial = "State::unpaid(None)", state(derive(Clone, Copy)))]
impl PaymentRules {
    /// No money is taken. `attempt` is pending, authorized, failed or canceled, or `None` if no status is known.
    #[state(superstate = "any")]
    fn unpaid(attempt: &Option<PaymentState>) -> Outcome<State> {
        Super
    }

    /// Only a setting or the payment method says so. It is not among the `paid` states, which refuse a cancellation.
    #[state(superstate = "any")]
    fn assumed_captured(captured: &Option<Amount>) -> Outcome<State> {
        Super
    }

    /// `captured` is `None` if we know that money was taken, and not how much.
    #[state(superstate = "paid")]
    fn captured(captured: &Option<Amount>) -> Outcome<State> {
        Super
    }

    #[state(superstate = "paid")]
    fn partially_refunded(captured: &Option<Amount>, refunded: &Amount) -> Outcome<State> {
        Super
    }

    /// A refund may come between two partial captures, so a capture that adds money is fine. One that announces
    /// the same money again is impossible.
    #[state(superstate = "paid")]
    fn refunded(
        &mut self,
        captured: &Option<Amount>,
        refunded: &Amount,
        context: &mut Verdict,
        event: &Input,
    ) -> Outcome<State> {
        match event {
            Input::Capture(capture) if self.announces_nothing_new(capture, *captured) => {
                reject(context, Rejection::CaptureAfterFullRefund)
            }
            _ => Super,
        }
    }

    #[superstate(superstate = "any")]
    fn paid(context: &mut Verdict, event: &Input) -> Outcome<State> {
        match event {
            // Only the rest of the hold is let go. What was captured stays captured.
            Input::Release(_) => Handled,
            Input::Cancellation(_) => reject(context, Rejection::CancelAfterCapture),
            _ => Super,
        }
    }

    #[superstate]
    fn any(&mut self, context: &mut Verdict, event: &Input) -> Outcome<State> {
        self.record(event);
        match self.conclude() {
            Ok(next) => Transition(next),
            Err(rejection) => reject(context, rejection),
        }
    }
}

impl PaymentRules {
    fn record(&mut self, input: &Input) {
        match input {
            Input::Attempt(report) | Input::Cancellation(report) | Input::Release(report) => {
                self.record_no_money(report)
            }
            Input::AssumedCapture(report) => {
                self.restate(report);
                self.captures.assume_taken();
            }
            // The provider's answer outranks all that came before it.
            Input::FoundUnpaid(report) => {
                self.captures.withdraw_all();
                self.restate(report);
            }
            Input::Capture(capture) => self.record_capture(capture),
            Input::CaptureFailure(report) => self.record_capture_failure(report),
            Input::Refund(refund) => {
                if refund.proof == Proof::OfCapture {
                    self.captures.prove();
                }
                self.refunds.count(refund);
            }
            Input::Dispute(Proof::OfCapture) => self.captures.prove(),
            Input::Dispute(Proof::OfNothing) => {}
            Input::Remark(Remark::NotCaptured) => self.captures.drop_assumption(),
            Input::Remark(Remark::Abandoned) => {
                self.captures.drop_assumption();
                self.is_abandoned = true;
            }
            Input::Remark(Remark::CapturedElsewhere) => self.is_captured_elsewhere = true,
        }
    }

    /// An object's newest word replaces its older one.
    fn restate(&mut self, report: &Report) {
        self.charges.note(report);
        self.captures.withdraw(report.id());
        self.capture_has_failed = false;
        if report.captures_whole_amount {
            self.captures.assume_amount(report.amount);
        }
    }

    fn record_no_money(&mut self, report: &Report) {
        self.restate(report);
        // A status that we do not know says nothing.
        let Some(claim) = report.step.typed_claim::<PaymentInput>() else { return };
        self.captures.drop_assumption();
        // A refund or a dispute was of an attempt that has failed since.
        if claim == PaymentInput::Failed && self.charges.lead().is_some_and(|lead| lead.id() == report.id()) {
            self.captures.disprove();
        }
    }

    fn record_capture(&mut self, capture: &Capture) {
        let report = &capture.report;
        if capture.is_settled {
            self.captures.withdraw_all();
        }
        self.restate(report);
        self.captures.add(capture);

        let Some(RefundedSoFar { amount, before, extent }) = capture.refunded else { return };
        let mut total = amount;
        if extent == Some(Extent::Full) {
            // Refunded in full means that the two amounts are equal, so either tells the other.
            total = amount.or(self.captures.amount().ok().flatten()).or(report.amount);
            self.captures.assume_amount_unless_known(total);
        }
        self.refunds.restate_total(total, before, extent, report.step.at());
    }

    fn record_capture_failure(&mut self, failure: &Report) {
        // A failure with an id of its own names no capture, so it is matched by its amount.
        if !self.charges.has(failure.id()) {
            self.captures.withdraw_latest_like(failure);
        }
        // A refund or a dispute spoke of the capture that has now failed.
        self.captures.disprove();
        self.captures.drop_assumption();
        self.restate(failure);
        self.capture_has_failed = true;
    }

    fn conclude(&self) -> Result<State, Rejection> {
        if !self.captures.money_was_taken() {
            return Ok(State::unpaid(self.state_of_attempt()));
        }
        // The payment's own object may lag behind the evidence of a capture, but not contradict it.
        if self.charges.own_state() == Some(PaymentState::Canceled) {
            return Err(Rejection::CaptureAfterCancel);
        }
        let captured = self.captures.amount()?;
        let refunded = self.refunds.amount()?;
        let is_all = captured.is_some_and(|captured| refunded >= captured);
        Ok(match self.refunds.stated_extent() {
            Some(Extent::Full) => State::refunded(captured, refunded),
            None if refunded == Amount::ZERO && self.captures.has_word_of_provider() => State::captured(captured),
            None if refunded == Amount::ZERO => State::assumed_captured(captured),
            _ if refunded > Amount::ZERO && is_all => State::refunded(captured, refunded),
            _ => State::partially_refunded(captured, refunded),
        })
    }

    /// With no money taken, the leading object speaks for the payment.
    fn state_of_attempt(&self) -> Option<PaymentState> {
        let lead = self.charges.lead()?;
        match lead.typed_state() {
            _ if self.capture_has_failed => Some(PaymentState::Failed),
            Some(state) if state.is_paid() && takes_nothing(lead) => Some(PaymentState::Authorized),
            // It still shows money, so its capture has failed.
            Some(state) if state.is_paid() => Some(PaymentState::Failed),
            Some(PaymentState::Canceled) if self.is_captured_elsewhere => Some(PaymentState::Authorized),
            Some(PaymentState::Authorized) if self.is_abandoned => Some(PaymentState::Canceled),
            state => state,
        }
    }

    fn announces_nothing_new(&self, capture: &Capture, captured: Option<Amount>) -> bool {
        let Some(had_captured) = self.charges.captured_by(capture.report.id()) else { return false };
        capture.is_announced && capture.amount <= had_captured.or(captured)
    }
}

/// A state of the machine, as a row shows it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Totals {
    pub state: Option<PaymentState>,
    pub captured: Option<Amount>,
    pub refunded: Amount,
}

impl From<State> for Totals {
    fn from(state: State) -> Self {
        let paid = |state, captured, refunded| Self { state: Some(state), captured, refunded };
        match state {
            State::Unpaid { attempt } => Self { state: attempt, ..Self::default() },
            State::AssumedCaptured { captured } | State::Captured { captured } => {
                paid(PaymentState::Captured, captured, Amount::ZERO)
            }
            State::PartiallyRefunded { captured, refunded } => {
                paid(PaymentState::PartiallyRefunded, captured, refunded)
            }
            State::Refunded { captured, refunded } => paid(PaymentState::Refunded, captured, refunded),
        }
    }
}
