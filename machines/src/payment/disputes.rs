//! The money of a dispute: when it was held, and how much of it was lost.

use std::mem;

use super::{machine::Totals, member::Member};
use crate::{
    Amount, Time,
    collections::SharedList,
    evidence::{DisputeStage, Loss},
    kind::Dispute,
    lifecycle::DisputeState,
    object::{Step, Tally},
};

/// What the provider keeps from the merchant.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holding {
    Nothing,
    Claim,
    Loss,
    /// By the tally of its shares.
    Exactly(Amount),
}

/// Each change of the holding, with its time. The amounts are left open, since a later event may be the first to tell them.
#[derive(Clone, Default)]
pub(super) struct DisputeSummary {
    pub holdings: SharedList<(Time, Holding)>,
    /// This may be long before the first event that we have of it.
    pub made_at: Option<Time>,
    tally: Tally,
}

/// The amounts of [`Holding::Claim`] and [`Holding::Loss`].
#[derive(Clone, Copy)]
pub(super) struct Stakes {
    pub claim: Option<Amount>,
    /// `None` unless the dispute has ended with a loss.
    pub loss: Option<Amount>,
}

/// What else has gone back to the buyer.
pub(super) struct Repaid {
    /// Ordinary refunds, made since the dispute was.
    pub by_settlement: Amount,
    /// Refunds that are really the dispute's money. `None` if there are none.
    pub by_reversal: Option<Amount>,
}

impl DisputeSummary {
    pub fn note(&mut self, step: &Step) {
        // If it has held the money for as long as we know it, it took it when it was made.
        let is_first = self.made_at.is_none();
        let made_at = *self.made_at.get_or_insert(step.common().created_at.unwrap_or(step.at()));
        if let Some(tally) = step.tally() {
            return self.note_tally(step, tally);
        }
        let taken_at = if is_first { made_at } else { step.at() };

        match holding_after(step) {
            Some(Holding::Nothing) => {
                if self.holdings.is_empty() && has_moved_money(step) {
                    self.enter(taken_at, Holding::Claim);
                }
                self.enter(step.at(), Holding::Nothing);
            }
            Some(holding) => self.enter(taken_at, holding),
            None => {}
        }
    }

    /// A chargeback took its money when it was made, even if it is first seen once that is back.
    fn note_tally(&mut self, step: &Step, tally: Tally) {
        let before = mem::replace(&mut self.tally, tally);
        if tally.taken > before.taken {
            let returned = before.taken.less(before.held);
            self.enter(
                step.observation.common.created_at.unwrap_or(step.at()),
                Holding::Exactly(tally.taken.less(returned)),
            );
        }
        self.enter(step.at(), Holding::Exactly(tally.held));
    }

    pub fn has_moved_money(&self) -> bool {
        !self.holdings.is_empty()
    }

    fn enter(&mut self, at: Time, holding: Holding) {
        if self.holdings.last().map_or(Holding::Nothing, |(_, last)| *last) != holding {
            self.holdings.push((at, holding));
        }
    }
}

/// `None` if the step does not tell.
fn holding_after(step: &Step) -> Option<Holding> {
    match (step.typed_state()?, step.evidence().dispute_stage) {
        _ if ends_in_loss(step) => Some(Holding::Loss),
        (DisputeState::Won | DisputeState::Closed, _) | (_, Some(DisputeStage::Reinstated)) => Some(Holding::Nothing),
        (_, Some(DisputeStage::Inquiry)) => None,
        _ => Some(Holding::Claim),
    }
}

/// A dispute can also be closed by paying the buyer.
fn ends_in_loss(step: &Step) -> bool {
    match step.typed_state() {
        Some(DisputeState::Lost) => step.evidence().dispute_stage != Some(DisputeStage::Inquiry),
        Some(DisputeState::Closed) => step.values().get(Dispute::AMOUNT_LOST) > Some(&Amount::ZERO),
        _ => false,
    }
}

/// Whether the step shows that the dispute has taken money, now or earlier.
pub(super) fn has_moved_money(step: &Step) -> bool {
    let is_inquiry = step.evidence().dispute_stage == Some(DisputeStage::Inquiry);
    ends_in_loss(step)
        || !is_inquiry && step.typed_state().is_some_and(|state: DisputeState| state != DisputeState::Closed)
}

/// Whether its stakes can change when the rest of the payment does.
pub(super) fn depends_on_payment(dispute: &Member) -> bool {
    dispute.last().is_some_and(|step| {
        let is_loss_open = ends_in_loss(step) && step.values().get(Dispute::AMOUNT_LOST).is_none();
        is_loss_open || step.evidence().loss.is_some() || step.held_by_several().is_some()
    })
}

/// Then two of its chargebacks may be the same money, as when one follows a warning that was paid.
pub(super) fn adds_up_past(totals: Totals, dispute: &Member) -> bool {
    let held = dispute.last().and_then(|step| step.held_by_several());
    held.zip(totals.captured).is_some_and(|(held, captured)| held > captured)
}

impl Stakes {
    /// `step` is the dispute's last. `totals` is `None` if the payment is in another currency.
    pub fn of(step: &Step, totals: Option<Totals>, repaid: impl FnOnce() -> Repaid) -> Self {
        let captured = totals.and_then(|totals| totals.captured);
        let mut claim = step.values().get(Dispute::AMOUNT).copied();
        if step.evidence().loss == Some(Loss::WholePayment) {
            claim = claim.or(captured);
        }
        if !ends_in_loss(step) {
            return Self { claim, loss: None };
        }

        let stated = step.values().get(Dispute::AMOUNT_LOST).copied();
        let loss = match (step.evidence().loss, stated) {
            (Some(Loss::WithSettlements), _) => {
                let repaid = repaid();
                stated.or(repaid.by_reversal).or(claim).map(|total| total.less(repaid.by_settlement))
            }
            (_, Some(stated)) => Some(stated),
            (Some(Loss::WholePayment), None) => claim,
            // A buyer may claim the whole of a payment that is partly refunded, and gets only the rest.
            (None, None) => {
                let rest = totals.zip(captured).map(|(totals, captured)| captured.less(totals.refunded));
                claim.map(|claim| rest.map_or(claim, |rest| claim.min(rest)))
            }
        };
        Self { claim, loss }
    }

    pub fn amount_of(self, holding: Holding) -> Option<Amount> {
        match holding {
            Holding::Nothing => Some(Amount::ZERO),
            Holding::Claim => self.claim,
            Holding::Exactly(amount) => Some(amount),
            // A loss that was overturned since.
            Holding::Loss => self.loss.or(self.claim),
        }
    }
}
