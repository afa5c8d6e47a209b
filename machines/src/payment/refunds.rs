//! How much of a payment is refunded.
//!
//! There are two accounts of it, and either may have lost events, so the larger one wins: the refunds
//! seen one by one, and the provider's last running total, corrected for what has happened since.
//! Sums are `i128`, which no number of `i64` amounts can overflow, and are checked on the way out.

use rpds::RedBlackTreeMapSync;

use super::input::Refund;
use crate::{Amount, Id, Rejection, Time, collections::Groups, lifecycle::RefundState};

#[derive(Clone, Default)]
pub(super) struct Refunds {
    /// What each refund counts for: its amount, or zero once it has failed or was canceled.
    counted: RedBlackTreeMapSync<Id, Amount>,
    sum_counted: i128,
    /// The refunds seen to have failed or been canceled.
    sum_failed: i128,
    total: Option<RunningTotal>,
    /// The refunds that stand and have no amount to count, by when they were made.
    uncounted: Groups<Time, Id>,
}

#[derive(Clone, Copy)]
struct RunningTotal {
    stated: i128,
    at: Time,
    /// Refunds made since, less those it counted that have failed since.
    correction: i128,
    /// The total has fallen by this much ahead of any refund's failure, which must not be taken off twice.
    unexplained_fall: i128,
    extent: Option<Extent>,
}

/// How much of a payment its provider says is refunded.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    Partial,
    Full,
}

impl Refunds {
    pub fn amount(&self) -> Result<Amount, Rejection> {
        let by_total = self.total.map_or(0, |total| total.stated + total.correction);
        Amount::try_from(self.sum_counted.max(by_total)).map_err(|_| Rejection::RefundsOverflow)
    }

    /// The provider's word holds until a refund that it counted fails.
    pub fn stated_extent(&self) -> Option<Extent> {
        self.total.filter(|total| total.correction >= 0)?.extent
    }

    /// A further refund may have made a partial one full.
    pub fn is_extent_certain(&self) -> bool {
        self.stated_extent()
            .is_some_and(|extent| extent == Extent::Full || self.total.is_some_and(|it| it.correction == 0))
    }

    /// `before` is the total just before, if the event says. It stands in for an earlier total that was never seen.
    pub fn restate_total(&mut self, stated: Option<Amount>, before: Option<Amount>, extent: Option<Extent>, at: Time) {
        let stated = stated.map_or(0, i128::from);
        let expected = match self.total {
            Some(total) => total.stated + total.correction + total.unexplained_fall,
            None => before.map_or(0, i128::from) - self.sum_failed,
        };
        let unexplained_fall = (expected - stated).max(0);
        self.total = Some(RunningTotal { stated, at, correction: 0, unexplained_fall, extent });
    }

    /// Whether more may be refunded than [`Refunds::amount`] says.
    pub fn lacks_an_amount(&self) -> bool {
        let is_in_total = |made_at: &Time| self.total.is_some_and(|total| total.stated > 0 && *made_at <= total.at);
        self.uncounted.last().is_some_and(|(made_at, _)| !is_in_total(made_at))
    }

    pub fn count(&mut self, refund: &Refund) {
        let is_uncounted = refund.amount.is_none() && refund.state.is_some_and(RefundState::stands);
        self.uncounted.place(&refund.id, is_uncounted.then_some(refund.made_at));
        // Until its amount is known it is not counted, or a total that includes it would count it again.
        let (Some(amount), Some(state)) = (refund.amount, refund.state) else { return };
        let counted_before = self.counted.get(&refund.id).copied();
        let counts = if state.stands() { amount } else { Amount::ZERO };
        self.counted.insert_mut(refund.id.clone(), counts);
        self.sum_counted += i128::from(counts) - counted_before.map_or(0, i128::from);
        self.sum_failed += i128::from(counted_before.unwrap_or(amount).less(counts));

        let Some(total) = &mut self.total else { return };
        let in_total = match counted_before {
            Some(counted) => counted,
            None if refund.made_at <= total.at => amount,
            None => Amount::ZERO,
        };
        let difference = i128::from(counts) - i128::from(in_total);
        if difference < 0 && total.unexplained_fall >= -difference {
            total.unexplained_fall += difference;
        } else {
            total.correction += difference;
        }
    }

    pub fn has_counted(&self, id: &Id) -> bool {
        self.counted.contains_key(id)
    }

    /// Of the refunds that were seen one by one.
    pub fn sum_counted(&self) -> i128 {
        self.sum_counted
    }
}
