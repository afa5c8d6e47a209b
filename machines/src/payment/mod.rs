//! Gathers a payment from its own object, its charges, its refunds and its disputes.
//!
//! Each of those has been through its own lifecycle already. Here their steps are walked together,
//! in time order, which gives the payment's history and finds the steps that contradict each other.

mod holds;
mod movements;
mod refunds;
mod tally;

use std::collections::{BTreeMap, HashMap};

use crate::{
    Amount, Entity, Entry, Id, Occasion, Rejection, Row, Time,
    details::{Common, Dispute, Fields, Payment, Refund},
    entity::{Columns, History},
    lifecycle::{DisputeState, PaymentInput, PaymentMachine, PaymentState},
    track::{Moment, Step, Track},
};
use movements::Flows;
pub use movements::{Movement, MovementKind};
use tally::{Standing, Tally, is_paid, is_release};

/// The objects of one payment.
#[derive(Default)]
pub(crate) struct Members<'t, 'a> {
    /// The payment's own object, if it was seen, and its charges.
    pub objects: Vec<&'t Track<'a, Payment>>,
    pub refunds: Vec<&'t Track<'a, Refund>>,
    pub disputes: Vec<&'t Track<'a, Dispute>>,
}

#[derive(Clone, Copy)]
enum Part<'t, 'a> {
    Object(&'t Step<'a, Payment>),
    Refund { step: &'t Step<'a, Refund>, made_at: Time, may_be_hold: bool },
    Dispute(&'t Step<'a, Dispute>),
}

impl<'t, 'a> Members<'t, 'a> {
    /// `None` if nothing is known but refunds that may be holds.
    pub fn gather(&self, id: &'a Id, rejections: &mut BTreeMap<Id, Rejection>) -> Option<Entity> {
        let mut tally = Tally::new(id, self.released());
        let mut standing = Standing::default();
        let mut counted_refunds = HashMap::new();
        let mut history = History::default();
        let mut contradicted = false;
        let mut updated_at = None;
        let mut flows = Flows::default();

        for part in self.parts() {
            let ((at, _), entry) = part.place();
            match tally.after(part, standing, &mut counted_refunds) {
                Ok(next) => {
                    flows.note(part, standing, next.1);
                    (tally, standing) = next;
                }
                Err(rejection) => {
                    rejections.insert(entry.event_id.clone(), rejection);
                    contradicted = true;
                    continue;
                }
            }
            contradicted &= !matches!(part, Part::Object(step) if step.snapshot.is_fetched());
            updated_at = updated_at.filter(|_| part.confirms()).or(Some(at));
            if let Some(state) = standing.state {
                history.record::<PaymentMachine>(state, entry);
                if let Some(witnessed) = part.witnesses(state) {
                    history.witness(witnessed.into(), entry.fact.at);
                }
            }
        }
        history.plausible = self.plausible_states(&history);

        let lead = tally.lead();
        if lead.is_none() && standing.state.is_none() {
            return None;
        }
        let (common, details) = self.described_by(&tally);
        if standing.state.is_some_and(PaymentState::is_paid) || flows.has_captures() {
            history.movements = self.movements(flows, &counted_refunds, &common, details.currency.as_ref());
        }
        let row = Row {
            id: id.clone(),
            state: standing.state.map(Into::into),
            provider_status: lead.and_then(|step| step.snapshot.now.provider_status.clone()),
            in_doubt: contradicted || self.objects.iter().any(|track| track.is_contradicted()) || tally.in_doubt(),
            columns: Columns::Payment {
                amount: tally.amount(&details, standing),
                currency: details.currency,
                amount_captured: standing.captured.unwrap_or(Amount::ZERO),
                amount_refunded: standing.refunded,
                customer_id: details.customer_id,
                dispute_state: self.dispute_state(),
                failure_code: lead
                    .filter(|_| matches!(standing.state, Some(PaymentState::Failed | PaymentState::Canceled)))
                    .and_then(|step| step.details.failure_code.clone()),
            },
            common,
            updated_at: updated_at?,
        };
        Some(Entity { row, history })
    }

    fn parts(&self) -> Vec<Part<'t, 'a>> {
        let objects = self.objects.iter().flat_map(|track| &track.steps).map(Part::Object);
        let refunds = self.refunds.iter().filter(|track| self.disputes.is_empty() || !refunds::may_be_dispute(track));
        let refunds = refunds.flat_map(|track| {
            let (made_at, may_be_hold) = (refunds::made_at(track), holds::may_be_hold(track));
            track.steps.iter().filter_map(move |step| Some(Part::Refund { step, made_at: made_at?, may_be_hold }))
        });
        let disputes = self.disputes.iter().flat_map(|track| &track.steps).map(Part::Dispute);
        let mut parts: Vec<_> = objects.chain(refunds).chain(disputes).collect();
        parts.sort_by_key(|part| part.place().0);
        parts
    }

    /// The leading object's fields, with what it lacks taken from the other members.
    fn described_by(&self, tally: &Tally) -> (Common, Payment) {
        let (mut common, mut details) = (Common::default(), Payment::default());
        for step in tally.lead().into_iter().chain(tally.objects().filter(|step| is_paid(step))).chain(tally.objects())
        {
            common.complete_from(&step.common, &[]);
            details.fill_from(&step.details, &[]);
        }
        let refunds = self.refunds.iter().filter_map(|track| track.steps.last());
        let disputes = self.disputes.iter().filter_map(|track| track.steps.last());
        let refunds = refunds.map(|step| (&step.common, &step.details.currency));
        for (child, currency) in refunds.chain(disputes.map(|step| (&step.common, &step.details.currency))) {
            common.livemode = common.livemode.or(child.livemode);
            common.exponent = common.exponent.or(child.exponent);
            common.account = common.account.or_else(|| child.account.clone());
            details.currency = details.currency.or_else(|| currency.clone());
        }
        (common, details)
    }

    fn dispute_state(&self) -> Option<DisputeState> {
        use DisputeState::{Closed, Lost, Open, UnderReview, Won};
        let any_is = |state: &DisputeState| self.disputes.iter().any(|track| track.state() == Some(*state));
        [Open, UnderReview, Lost, Won, Closed].into_iter().find(any_is)
    }

    /// With fewer events, any one object could have spoken for the payment, and a full refund could
    /// have looked partial. Learning more takes neither back.
    fn plausible_states(&self, history: &History) -> Vec<&'static str> {
        let of_objects = self.objects.iter().flat_map(|track| &track.steps);
        // A release is a cancellation only for as long as no capture is known.
        let of_objects = of_objects.filter(|step| !is_release(step)).filter_map(|step| step.state);
        let partial = history.supports(PaymentState::Refunded.into()).then_some(PaymentState::PartiallyRefunded);
        let mut states: Vec<_> = of_objects.filter(|state| !state.is_paid()).chain(partial).map(Into::into).collect();
        states.sort_unstable();
        states.dedup();
        states
    }
}

impl<'a> Part<'_, 'a> {
    fn place(self) -> (Moment, &'a Entry) {
        match self {
            Self::Object(step) => (step.moment, step.entry),
            Self::Refund { step, .. } => (step.moment, step.entry),
            Self::Dispute(step) => (step.moment, step.entry),
        }
    }

    fn confirms(self) -> bool {
        match self {
            Self::Object(step) => step.confirms,
            Self::Refund { step, .. } => step.confirms,
            Self::Dispute(step) => step.confirms,
        }
    }

    /// The state that this part says was entered just now, given that it leaves the payment in `state`.
    /// Only a capture's own event dates the capture: a refund or a dispute may come months later.
    fn witnesses(self, state: PaymentState) -> Option<PaymentState> {
        let is_refund = matches!(state, PaymentState::PartiallyRefunded | PaymentState::Refunded);
        match self {
            Self::Object(step) => match step.snapshot.now.input? {
                PaymentInput::Captured | PaymentInput::ShowsCapture => {
                    matches!(step.snapshot.occasion, Occasion::Created | Occasion::Step)
                        .then_some(PaymentState::Captured)
                }
                _ => (step.witnessed && (is_refund || !state.is_paid())).then_some(state),
            },
            Self::Refund { step, .. } => (step.witnessed && is_refund).then_some(state),
            Self::Dispute(_) => None,
        }
    }
}
