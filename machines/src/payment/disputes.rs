//! What a dispute costs: how much is lost, and when the provider holds the money.
//!
//! A dispute never changes its payment's captured or refunded amount. All it tells `rules.rs` is that money was taken.

use std::mem;

use super::summary::RefundSummary;
use crate::{
    Amount, Currency, Time,
    collections::SharedList,
    evidence::{DisputeStage, Loss},
    kind::{Dispute, Refund},
    lifecycle::DisputeState,
    object::{Step, Tally},
};

// 1. Whether money has moved

/// Whether the step shows that the dispute has taken money, now or earlier.
pub(super) fn has_moved_money(step: &Step) -> bool {
    let is_inquiry = step.evidence().dispute_stage == Some(DisputeStage::Inquiry);
    ends_in_loss(step)
        || !is_inquiry && step.typed_state().is_some_and(|state: DisputeState| state != DisputeState::Closed)
}

/// A dispute can also be closed by paying the buyer.
fn ends_in_loss(step: &Step) -> bool {
    match step.typed_state() {
        Some(DisputeState::Lost) => step.evidence().dispute_stage != Some(DisputeStage::Inquiry),
        Some(DisputeState::Closed) => step.values().get(Dispute::AMOUNT_LOST) > Some(&Amount::ZERO),
        _ => false,
    }
}

// 2. How much is lost

/// What a dispute's loss depends on, of its payment.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Disputed {
    pub captured: Option<Amount>,
    pub refunded: Amount,
    pub currency: Option<Currency>,
}

#[derive(Clone, Copy)]
pub(super) struct Stakes {
    /// What the buyer asks for.
    pub claim: Option<Amount>,
    /// `None` unless the dispute has ended with a loss.
    pub loss: Option<Amount>,
}

impl Stakes {
    /// From the last step of the dispute, and of each of its payment's refunds.
    pub fn of<'a>(
        dispute: &Step,
        made_at: Option<Time>,
        payment: &Disputed,
        refunds: impl Iterator<Item = (&'a Step, RefundSummary)>,
    ) -> Self {
        let is_in_other_currency = Currency::differ(payment.currency.as_ref(), dispute.values().currency());
        let captured = if is_in_other_currency { None } else { payment.captured };
        let mut claim = dispute.values().get(Dispute::AMOUNT).copied();
        if dispute.evidence().loss == Some(Loss::WholePayment) {
            claim = claim.or(captured);
        }
        if !ends_in_loss(dispute) {
            return Self { claim, loss: None };
        }

        let stated = dispute.values().get(Dispute::AMOUNT_LOST).copied();
        let loss = match (dispute.evidence().loss, stated) {
            // The provider's figure includes refunds, which the payment counts already.
            (Some(Loss::WithSettlements), _) => {
                let Repaid { by_settlement, by_reversal } = Repaid::since(made_at, refunds);
                stated.or(by_reversal).or(claim).map(|total| total.less(by_settlement))
            }
            (_, Some(stated)) => Some(stated),
            (Some(Loss::WholePayment), None) => claim,
            // A buyer may claim the whole of a payment that is partly refunded, and gets only the rest.
            (None, None) => match captured {
                Some(captured) => claim.map(|claim| claim.min(captured.less(payment.refunded))),
                None => claim,
            },
        };
        Self { claim, loss }
    }
}

/// What else has gone back to the buyer.
struct Repaid {
    /// Ordinary refunds, made since the dispute was.
    by_settlement: Amount,
    /// Refunds that are really the dispute's money. `None` if there are none.
    by_reversal: Option<Amount>,
}

impl Repaid {
    fn since<'a>(dispute_made_at: Option<Time>, refunds: impl Iterator<Item = (&'a Step, RefundSummary)>) -> Self {
        let mut settlements = 0;
        let mut reversals = None;
        for (step, refund) in refunds.filter(|(_, refund)| refund.ended_at.is_none()) {
            let amount = step.values().get(Refund::AMOUNT).copied().map_or(0, i128::from);
            if refund.may_be_lost_dispute {
                reversals = Some(reversals.unwrap_or(0) + amount);
            } else if refund.made_at >= dispute_made_at {
                settlements += amount;
            }
        }
        Self {
            by_settlement: Amount::try_from(settlements).unwrap_or_default(),
            by_reversal: reversals.and_then(|sum| Amount::try_from(sum).ok()),
        }
    }
}

/// False if [`Stakes::of`] gives the same for any payment.
pub(super) fn depends_on_payment(dispute: &Step) -> bool {
    let is_loss_open = ends_in_loss(dispute) && dispute.values().get(Dispute::AMOUNT_LOST).is_none();
    is_loss_open || dispute.evidence().loss.is_some() || dispute.held_by_several().is_some()
}

/// Then two of its chargebacks may be the same money, as when one follows a warning that was paid.
pub(super) fn adds_up_past(captured: Option<Amount>, dispute: &Step) -> bool {
    dispute.held_by_several().zip(captured).is_some_and(|(held, captured)| held > captured)
}

// 3. When the provider holds the money

/// What the provider keeps from the merchant.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holding {
    Nothing,
    Claim,
    Loss,
    /// By the tally of its shares.
    Exactly(Amount),
}

/// Each change of the holding, with its time. The amounts are left open, since a later event may be the first to tell
/// them.
#[derive(Clone, Default)]
pub(super) struct DisputeSummary {
    pub holdings: SharedList<(Time, Holding)>,
    /// This may be long before the first event that we have of it.
    pub made_at: Option<Time>,
    tally: Tally,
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

impl Stakes {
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
