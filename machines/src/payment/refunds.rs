//! How much of a payment is refunded.
//!
//! There are two accounts of it, and either may have lost events, so the larger one wins: the refunds
//! seen one by one, and the provider's last running total, corrected for what has happened since.
//! Sums are `i128`, which no number of `i64` amounts can overflow, and are checked on the way out.

use crate::{
    Amount, Rejection, Statement, Time,
    details::Refund,
    lifecycle::PaymentState,
    track::{Step, Track},
};

#[derive(Clone, Copy, Default)]
pub(super) struct Refunds {
    by_id: i128,
    /// The refunds seen to have failed or been canceled.
    failed: i128,
    total: Option<RunningTotal>,
}

#[derive(Clone, Copy)]
struct RunningTotal {
    stated: i128,
    at: Time,
    /// Refunds made since, less those it counted that have failed since.
    correction: i128,
    /// The total has fallen by this much ahead of any refund's failure, which must not be taken off twice.
    unexplained_fall: i128,
    /// The provider's word for the state, where the amounts alone may not tell.
    word: Option<PaymentState>,
}

impl Refunds {
    /// `was` is the total just before, if the event says. It stands in for an earlier total that was never seen.
    pub fn restate_total(&mut self, stated: Option<Amount>, was: Option<Amount>, at: Time, word: Option<PaymentState>) {
        let stated = i128::from(stated.unwrap_or(Amount::ZERO));
        let expected = match self.total {
            Some(total) => total.stated + total.correction + total.unexplained_fall,
            None => was.map_or(0, i128::from) - self.failed,
        };
        self.total =
            Some(RunningTotal { stated, at, correction: 0, unexplained_fall: (expected - stated).max(0), word });
    }

    /// Takes in a refund's step, given the amount that it stood at, and returns the amount it stands at now.
    pub fn count(&mut self, step: &Step<Refund>, made_at: Time, stood_at: Option<Amount>) -> Option<Amount> {
        // Until its amount is known it is not counted, or a total that includes it would count it again.
        let amount = step.details.amount?;
        let stands_at = if step.state?.stands() { amount } else { Amount::ZERO };
        self.by_id += i128::from(stands_at) - i128::from(stood_at.unwrap_or(Amount::ZERO));
        self.failed += i128::from(stood_at.unwrap_or(amount).less(stands_at));

        if let Some(total) = &mut self.total {
            let in_total = stood_at.unwrap_or(if made_at <= total.at { amount } else { Amount::ZERO });
            let difference = i128::from(stands_at) - i128::from(in_total);
            if difference < 0 && total.unexplained_fall >= -difference {
                total.unexplained_fall += difference;
            } else {
                total.correction += difference;
            }
        }
        Some(stands_at)
    }

    /// The state and the refunded amount of a payment that was captured.
    pub fn against(&self, captured: Option<Amount>) -> Result<(PaymentState, Amount), Rejection> {
        let by_total = self.total.map_or(0, |total| total.stated + total.correction);
        let refunded = Amount::try_from(self.by_id.max(by_total)).map_err(|_| Rejection::RefundsOverflow)?;
        let word = self.total.filter(|total| total.correction >= 0).and_then(|total| total.word);
        let state = match (word, captured) {
            (Some(PaymentState::Refunded), _) => PaymentState::Refunded,
            _ if refunded == Amount::ZERO => word.unwrap_or(PaymentState::Captured),
            (_, Some(captured)) if refunded >= captured => PaymentState::Refunded,
            _ => PaymentState::PartiallyRefunded,
        };
        Ok((state, refunded))
    }
}

/// When the refund was made, which may be long before the first event that we have of it.
pub(super) fn made_at(refund: &Track<Refund>) -> Option<Time> {
    refund.steps.iter().flat_map(|step| [Some(step.entry.fact.at), step.common.created_at]).flatten().min()
}

pub(super) fn may_be_dispute(refund: &Track<Refund>) -> bool {
    refund.steps.iter().any(|step| matches!(step.entry.fact.says, Statement::Refund { may_be_dispute: true, .. }))
}
