//! A refund or a dispute that names no payment that we know. Its money has moved all the same.

use super::{
    disputes::{Disputed, Stakes},
    member::Member,
    movements::{of_dispute, of_refund},
};
use crate::{Entity, Key, Kind, Movement, kind::Dispute, object::ObjectHistory};

pub(crate) struct Orphan(Member);

impl Orphan {
    pub fn new(key: Key) -> Self {
        Self(Member::new(key))
    }

    /// Gives the entity of `object` what its payment would have worked out.
    pub fn complete(&mut self, entity: &mut Entity, object: &ObjectHistory) {
        self.0.follow(Some(object));
        let Some(step) = self.0.last() else { return };
        let summary = self.0.summary();
        let movements = if self.0.key.kind == Kind::DISPUTE {
            let stakes = Stakes::of(step, summary.dispute.made_at, &Disputed::default(), [].into_iter());
            entity.row.values.set(Dispute::AMOUNT_LOST, stakes.loss);
            of_dispute((&self.0, stakes))
        } else if summary.refund.may_be_released_hold || step.state.is_none() {
            // Only its charge can tell whether any money had been taken.
            None
        } else {
            of_refund(&self.0)
        };
        let common = step.common();
        for movement in movements.into_iter().flatten().filter(|movement| movement.amount != 0) {
            let movement = Movement { livemode: common.livemode, account: common.account.clone(), ..movement };
            entity.history.movements.push(movement);
        }
    }
}
