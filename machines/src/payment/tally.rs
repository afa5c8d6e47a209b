//! What a payment's objects add up to, at one point of the walk through its history.

use std::collections::{BTreeMap, HashMap};

use super::{Part, refunds::Refunds};
use crate::{
    Amount, Id, Rejection, Statement,
    details::Payment,
    lifecycle::{Lifecycle, PaymentInput, PaymentMachine, PaymentState},
    track::Step,
};

#[derive(Clone)]
pub(super) struct Tally<'t, 'a> {
    payment_id: &'a Id,
    /// The part of the authorization that was let go at the capture.
    released: Amount,
    /// The latest step of the payment's own object and of each charge.
    objects: BTreeMap<&'a Id, &'t Step<'a, Payment>>,
    /// The objects whose capture another object has since undone.
    undone: Vec<&'a Id>,
    /// The latest word on a capture is that it failed.
    capture_failed: bool,
    /// What was captured if no object ever says how much.
    assumed_capture: Option<Amount>,
    /// A dispute or a true refund has shown that money was taken.
    capture_proven: bool,
    refunds: Refunds,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Standing {
    pub state: Option<PaymentState>,
    pub captured: Option<Amount>,
    pub refunded: Amount,
}

impl<'t, 'a> Tally<'t, 'a> {
    pub fn new(payment_id: &'a Id, released: Amount) -> Self {
        let (objects, undone, refunds) = Default::default();
        Self {
            payment_id,
            released,
            objects,
            undone,
            capture_failed: false,
            assumed_capture: None,
            capture_proven: false,
            refunds,
        }
    }

    /// The tally with one more part. `counted` has the amount that each refund stands at.
    pub fn after(
        &self,
        part: Part<'t, 'a>,
        standing: Standing,
        counted: &mut HashMap<&'a Id, Amount>,
    ) -> Result<(Self, Standing), Rejection> {
        let mut next = self.clone();
        let mut recounted = None;
        match part {
            Part::Object(step) if is_release(step) && standing.state.is_some_and(PaymentState::is_paid) => {}
            Part::Object(step) if step.snapshot.is_fetched() => next.add_object(step),
            Part::Object(step) => {
                self.check(step, standing)?;
                next.add_object(step);
            }
            Part::Refund { step, made_at, may_be_hold } => {
                next.capture_proven |= !may_be_hold;
                let id = &step.entry.fact.id;
                recounted = next.refunds.count(step, made_at, counted.get(id).copied()).map(|amount| (id, amount));
            }
            Part::Dispute(_) => next.capture_proven = true,
        }
        let standing = next.standing()?;
        counted.extend(recounted);
        Ok((next, standing))
    }

    /// An object's own lifecycle cannot see the other objects, so two steps are checked again here.
    fn check(&self, step: &Step<Payment>, standing: Standing) -> Result<(), Rejection> {
        let (Some(state), Some(input)) = (standing.state, step.snapshot.now.input) else { return Ok(()) };
        let id = &step.entry.fact.id;
        let speaks_for_payment = match input {
            PaymentInput::Canceled => id == self.payment_id,
            // A refund may come between two partial captures, so a capture that adds money is fine.
            PaymentInput::Captured => self.objects.get(id).is_some_and(|last| {
                is_paid(last) && step.details.amount_captured <= last.details.amount_captured.or(standing.captured)
            }),
            _ => false,
        };
        if speaks_for_payment {
            PaymentMachine::step(state, input)?;
        }
        Ok(())
    }

    fn add_object(&mut self, step: &'t Step<'a, Payment>) {
        let id = &step.entry.fact.id;
        self.undone.retain(|undone| *undone != id);
        self.undo_captures(step);
        self.objects.insert(id, step);
        if step.details.captures_silently == Some(true) {
            self.assumed_capture = step.details.amount;
        }
        let Some(input) = step.snapshot.now.input.filter(|_| is_paid(step)) else { return };

        let is_charge = matches!(step.entry.fact.says, Statement::Charge { .. });
        if !adds_up(step) && (is_charge || matches!(input, PaymentInput::Captured | PaymentInput::ShowsCapture)) {
            self.assumed_capture = step.details.amount;
        }
        let released = if step.details.total_counts_holds == Some(true) { self.released } else { Amount::ZERO };
        let stated = step.snapshot.now.details.amount_refunded.map(|total| total.less(released));
        let was = step.snapshot.before.as_ref().and_then(|it| it.details.amount_refunded).map(|it| it.less(released));
        let at = step.entry.fact.at;
        if input == PaymentInput::Refunded {
            let total = stated.or(self.captured().ok().flatten()).or(step.details.amount);
            self.assumed_capture = self.assumed_capture.or(total);
            self.refunds.restate_total(total, was, at, Some(PaymentState::Refunded));
        } else if stated.is_some() {
            self.refunds.restate_total(stated, was, at, None);
        } else if input == PaymentInput::PartiallyRefunded {
            self.refunds.restate_total(step.details.amount_refunded, was, at, Some(PaymentState::PartiallyRefunded));
        }
    }

    /// What a step that shows no money says of the evidence before it.
    fn undo_captures(&mut self, step: &Step<Payment>) {
        let id = &step.entry.fact.id;
        self.capture_failed = step.snapshot.may_undo && step.state == Some(PaymentState::Failed);
        if step.snapshot.is_fetched() && id == self.payment_id && step.state.is_some() && !is_paid(step) {
            self.undone = self.objects.keys().copied().filter(|other| *other != id).collect();
            self.capture_proven = false;
        } else if self.capture_failed {
            self.capture_proven = false;
            // A failure with an id of its own names no capture, so it is matched by its amount.
            if !self.objects.contains_key(id) {
                let is_match = |paid: &&Step<Payment>| !adds_up(paid) || paid.details.amount == step.details.amount;
                let failed = self.paid().filter(is_match).max_by_key(|paid| (adds_up(paid), paid.moment));
                self.undone.extend(failed.map(|paid| &paid.entry.fact.id));
            }
        }
    }

    /// The objects that show money taken.
    fn paid(&self) -> impl Iterator<Item = &'t Step<'a, Payment>> {
        self.objects().filter(|step| is_paid(step) && !self.undone.contains(&&step.entry.fact.id))
    }

    fn standing(&self) -> Result<Standing, Rejection> {
        if !self.capture_proven && self.paid().next().is_none() {
            let state = self.lead().and_then(|step| step.state);
            let has_failed = self.capture_failed || state.is_some_and(PaymentState::is_paid);
            return Ok(Standing { state: has_failed.then_some(PaymentState::Failed).or(state), ..Standing::default() });
        }
        // The payment's own object may lag behind the evidence of a capture, but not contradict it.
        if let Some(own_state) = self.objects.get(self.payment_id).and_then(|step| step.state) {
            PaymentMachine::step(own_state, PaymentInput::ShowsCapture)?;
        }
        let captured = self.captured()?;
        let (state, refunded) = self.refunds.against(captured)?;
        Ok(Standing { state: Some(state), captured, refunded })
    }

    fn captured(&self) -> Result<Option<Amount>, Rejection> {
        let stated =
            |parts| self.paid().filter(move |it| adds_up(it) == parts).filter_map(|it| it.details.amount_captured);
        let sum = stated(true).map(i128::from).reduce(|sum, amount| sum + amount);
        let sum = sum.map(Amount::try_from).transpose().map_err(|_| Rejection::CapturesOverflow)?;
        Ok(stated(false).max().max(sum).or(self.assumed_capture))
    }

    /// The payment's `amount`. A single capture only tells it if nothing else does.
    pub fn amount(&self, details: &Payment, standing: Standing) -> Option<Amount> {
        let is_whole = self.objects().any(|step| !adds_up(step) && step.details.amount.is_some());
        details.amount.filter(|_| is_whole).or(standing.captured).or(details.amount)
    }

    /// The object that speaks for the payment: its own, else the charge that got furthest.
    pub fn lead(&self) -> Option<&'t Step<'a, Payment>> {
        let merit = |step: &&Step<Payment>| {
            let furthest = match step.state {
                None => 0,
                Some(PaymentState::Failed | PaymentState::Canceled) => 1,
                Some(PaymentState::Pending) => 2,
                Some(PaymentState::Authorized) => 3,
                Some(_) => 4,
            };
            (furthest, step.moment)
        };
        self.objects.get(self.payment_id).copied().or_else(|| self.objects().max_by_key(merit))
    }

    pub fn objects(&self) -> impl Iterator<Item = &'t Step<'a, Payment>> {
        self.objects.values().copied()
    }

    /// Whether an object that the row depends on is in doubt. Once a charge shows the capture, it no
    /// longer matters how a lagging object's tie ended, but an unknown status still does.
    pub fn in_doubt(&self) -> bool {
        let paid = self.capture_proven || self.paid().next().is_some();
        let lead_in_doubt = !paid && self.lead().is_some_and(|step| step.in_doubt);
        lead_in_doubt || self.objects().any(|step| step.snapshot.now.input.is_none() || is_paid(step) && step.in_doubt)
    }
}

pub(super) fn is_paid(step: &Step<Payment>) -> bool {
    step.state.is_some_and(PaymentState::is_paid)
}

pub(super) fn is_release(step: &Step<Payment>) -> bool {
    step.snapshot.now.input == Some(PaymentInput::Released)
}

fn adds_up(step: &Step<Payment>) -> bool {
    step.details.adds_up == Some(true)
}
