//! Puts the members' steps to the payment machine, in time order, and writes down what it made of each.

use std::sync::Arc;

use statig::blocking::StateMachine;

use super::{
    flows::{Capture, Flows, Rise},
    input::Input,
    machine::{PaymentRules, State, Totals},
};
use crate::{
    Amount, Key, Kind, Occasion, Time,
    entity::History,
    lifecycle::{PaymentInput, PaymentState},
    object::{Rejections, Step},
    order::Moment,
};

/// Where a step stands among those of all members. The order of the fields is the order of their weight.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position {
    pub moment: Moment,
    pub member: Key,
    /// Among that member's steps.
    pub index: usize,
}

/// A member's step, and what it means to the machine.
pub(super) struct Turn {
    pub step: Arc<Step>,
    pub input: Input,
}

#[derive(Clone, Default)]
pub(super) struct PaymentHistory {
    machine: StateMachine<PaymentRules>,
    pub history: History,
    /// While the capture is only assumed: the history as it will be if the provider says otherwise.
    history_if_uncaptured: Option<History>,
    /// While a refund only looks partial, since the captured amount is unknown.
    first_refund: Option<Arc<FirstRefund>>,
    pub flows: Flows,
    /// The steps that were possible for their own object, and not for the payment.
    pub rejections: Rejections,
    /// A step was rejected, and the provider has not been asked since.
    pub is_contradicted: bool,
    pub updated_at: Option<Time>,
}

struct FirstRefund {
    history_before: History,
    step: Arc<Step>,
    amount: Amount,
}

impl PaymentHistory {
    pub fn evidence(&self) -> &PaymentRules {
        self.machine.inner()
    }

    pub fn totals(&self) -> Totals {
        Totals::from(*self.machine.state())
    }

    pub fn take(&mut self, Turn { step, input }: &Turn) {
        // On a copy, so that a rejected step leaves no trace.
        let mut machine = self.machine.clone();
        let mut verdict = None;
        machine.handle_with_context(input, &mut verdict);
        if let Some(rejection) = verdict {
            self.rejections.push((step.entry.event_id.clone(), rejection));
            self.is_contradicted = true;
            return;
        }
        let before = self.totals();
        self.machine = machine;

        if step.values().kind() == Kind::Payment && step.observation.is_final_word() {
            self.is_contradicted = false;
        }
        let is_no_news = step.only_confirms || matches!(input, Input::Remark(_)) && self.totals() == before;
        if !is_no_news || self.updated_at.is_none() {
            self.updated_at = Some(step.moment.0);
        }
        let witnessed = match input {
            Input::AssumedCapture(_) => Some(PaymentState::Captured),
            _ => self.totals().state.and_then(|state| witnessed_by(step, state)),
        };
        self.follow_assumption(step, input);
        self.follow_first_refund(step);
        let totals = self.totals();
        record(&mut self.history, totals, step, witnessed);
        self.note_flows(step, before, witnessed);
    }

    /// A capture that was wrongly assumed never happened, so it leaves the history. One that failed did happen.
    fn follow_assumption(&mut self, step: &Step, input: &Input) {
        match self.machine.state() {
            State::AssumedCaptured { .. } => {
                let history = self.history_if_uncaptured.get_or_insert_with(|| self.history.clone());
                let authorized = Totals { state: Some(PaymentState::Authorized), ..Totals::default() };
                record(history, authorized, step, authorized.state);
            }
            State::Unpaid { .. } if !matches!(input, Input::CaptureFailure(_)) => {
                if let Some(history) = self.history_if_uncaptured.take() {
                    self.history = history;
                }
            }
            _ => self.history_if_uncaptured = None,
        }
    }

    /// If it turns out to have been for all that was captured, the payment was never partly refunded.
    fn follow_first_refund(&mut self, step: &Arc<Step>) {
        let totals = self.totals();
        let Some(captured) = totals.captured else {
            if totals.state == Some(PaymentState::PartiallyRefunded) && self.first_refund.is_none() {
                let history_before = self.history.clone();
                self.first_refund =
                    Some(Arc::new(FirstRefund { history_before, step: step.clone(), amount: totals.refunded }));
            }
            return;
        };
        if let Some(first) = self.first_refund.take()
            && first.amount >= captured
            && totals.state == Some(PaymentState::Refunded)
        {
            self.history = first.history_before.clone();
            record(&mut self.history, totals, &first.step, witnessed_by(&first.step, PaymentState::Refunded));
        }
    }

    fn note_flows(&mut self, step: &Step, before: Totals, witnessed: Option<PaymentState>) {
        let after = self.totals();
        let is_charge = step.values().kind() == Kind::Payment;

        let captured = |totals: Totals| totals.captured.map_or(0, Amount::get);
        let event_id = || step.entry.event_id.clone();
        let more_captured = captured(after) - captured(before);
        let capture = Capture {
            at: step.at(),
            event_id: event_id(),
            amount: more_captured,
            is_dated: witnessed == Some(PaymentState::Captured),
        };
        if more_captured < 0 && is_charge && step.evidence().reversal.is_some() {
            self.flows.reverse_capture(capture);
        } else {
            self.flows.capture(capture);
        }

        let more_refunded = after.refunded.get() - before.refunded.get();
        let has_new_word = is_charge && after.state != before.state;
        if more_refunded != 0 || more_captured != 0 || has_new_word {
            self.flows.events.push(event_id());
        }
        if more_refunded != 0 {
            let rise = Rise { at: step.at(), amount: more_refunded, event_id: event_id() };
            if is_charge {
                self.flows.rises_of_total.push(rise.clone());
            }
            self.flows.last_rise = Some(rise);
        }
    }
}

fn record(history: &mut History, totals: Totals, step: &Step, witnessed: Option<PaymentState>) {
    let lifecycle = &Kind::Payment.description().lifecycle;
    if let Some(state) = totals.state.and_then(|state| lifecycle.state(state.into())) {
        history.record(state, &step.entry);
    }
    if let Some(state) = witnessed {
        history.witness(state.into(), step.at());
    }
}

/// The state that `step` says was entered just now, given that it leaves the payment in `state`.
/// Only a capture's own event dates the capture: a refund or a dispute may come months later.
fn witnessed_by(step: &Step, state: PaymentState) -> Option<PaymentState> {
    let is_refunded = matches!(state, PaymentState::PartiallyRefunded | PaymentState::Refunded);
    let tells_of_state = match step.values().kind() {
        Kind::Payment => match step.typed_claim()? {
            PaymentInput::Captured | PaymentInput::ShowsCapture => {
                let is_announced =
                    matches!(step.observation.occasion, Occasion::Created | Occasion::Step | Occasion::Resolved);
                return is_announced.then_some(PaymentState::Captured);
            }
            _ => is_refunded || !state.is_paid(),
        },
        Kind::Refund => is_refunded,
        _ => false,
    };
    (tells_of_state && step.is_witnessed).then_some(state)
}
