//! A released hold is no refund, though some providers report it as one: when an authorization is
//! canceled, and when only part of it is captured.

use super::{Members, refunds::made_at, tally::is_paid};
use crate::{
    Amount, Id, Statement,
    details::Refund,
    lifecycle::{PaymentState, RefundState},
    track::Track,
};

impl<'a> Members<'_, 'a> {
    /// Takes out the refunds that are really released holds, and returns their ids. A hold is the
    /// earliest refund of exactly the amount that was let go.
    pub fn remove_holds(&mut self) -> Vec<&'a Id> {
        let canceled = self.objects.iter().filter(|track| track.state() == Some(PaymentState::Canceled));
        let mut amounts: Vec<_> = canceled.filter_map(|track| track.steps.last()?.details.amount).collect();
        amounts.push(self.released());
        amounts.sort_unstable();
        amounts.dedup();

        let earliest_of = |amount: Amount| {
            let is_of_amount =
                |track: &Track<Refund>| track.steps.last().and_then(|it| it.details.amount) == Some(amount);
            let standing = self.refunds.iter().filter(|track| track.state().is_none_or(RefundState::stands));
            let candidates = standing.filter(|track| may_be_hold(track) && is_of_amount(track));
            candidates.min_by_key(|track| made_at(track)).map(|track| track.id)
        };
        let holds: Vec<_> =
            amounts.into_iter().filter(|amount| *amount > Amount::ZERO).filter_map(earliest_of).collect();
        self.refunds.retain(|track| !holds.contains(&track.id));
        holds
    }

    /// What was authorized and never captured, once the capture is over.
    pub(super) fn released(&self) -> Amount {
        let paid = || self.objects.iter().filter_map(|track| track.steps.last()).filter(|step| is_paid(step));
        let Some(captured) = paid().filter_map(|step| step.details.amount_captured).max() else {
            return Amount::ZERO;
        };
        let more_may_follow = paid()
            .any(|step| step.details.capture_open == Some(true) && step.details.amount_captured == Some(captured));
        let authorized = paid().filter_map(|step| step.details.amount).max().filter(|_| !more_may_follow);
        authorized.map_or(Amount::ZERO, |authorized| authorized.less(captured))
    }
}

pub(super) fn may_be_hold(refund: &Track<Refund>) -> bool {
    refund.steps.iter().any(|step| matches!(step.entry.fact.says, Statement::Refund { may_be_hold: true, .. }))
}
