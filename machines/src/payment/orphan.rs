//! A refund or a dispute that names no payment that we know. Its money has moved all the same.

use super::{
    disputes::{Repaid, Stakes},
    member::Member,
    movements::{of_dispute, of_refund},
};
use crate::{Amount, Entity, Kind, Movement, kind::Dispute, object::ObjectHistory};

#[derive(Default)]
pub(crate) struct Orphan(Member);

impl Orphan {
    /// Gives the entity of `object` what its payment would have worked out.
    pub fn complete(&mut self, entity: &mut Entity, object: &ObjectHistory) {
        let kind = entity.row.values.kind();
        self.0.follow(kind, Some(object));
        let Some((step, summary)) = self.0.last().zip(self.0.summary()) else { return };

        let movements = match kind {
            Kind::Dispute => {
                let stakes = Stakes::of(step, None, || Repaid { by_settlement: Amount::ZERO, by_reversal: None });
                entity.row.values.set(Dispute::AMOUNT_LOST, stakes.loss);
                of_dispute((&self.0, stakes))
            }
            // Only its charge can tell whether any money had been taken.
            _ if summary.refund.may_be_released_hold || step.state.is_none() => None,
            _ => of_refund(&self.0),
        };
        let common = step.common();
        for movement in movements.into_iter().flatten().filter(|movement| movement.amount != 0) {
            let movement = Movement { livemode: common.livemode, account: common.account.clone(), ..movement };
            entity.history.movements.push(movement);
        }
    }
}
