//! The movements of money that a capture, a refund and a dispute make.

use std::{collections::BTreeMap, mem};

use super::{disputes::Stakes, flows::Flow, member::Member};
use crate::{Amount, Id, Movement, MovementKind, Time, kind};

/// A payment's first capture comes with its `created_at`. Found rather than witnessed, it is as old as that.
pub(super) fn of_capture(capture: &Flow, created_at: Option<Time>) -> Movement {
    let at = if capture.is_dated { capture.at } else { created_at.unwrap_or(capture.at) };
    of_payment(MovementKind::Capture, capture.amount, at, &capture.event_id)
}

/// `None` if it has no amount, or the provider refused it.
pub(super) fn of_refund(refund: &Member) -> Option<Vec<Movement>> {
    let step = refund.last()?;
    let summary = refund.summary().refund;
    if summary.was_refused && summary.ended_at.is_some() {
        return None;
    }
    let amount = step.values().get(kind::Refund::AMOUNT).copied().map(Amount::get).filter(|amount| *amount > 0)?;
    let made = of_object(MovementKind::Refund, -amount, summary.made_at?, refund)?;
    let reversed = summary.ended_at.and_then(|at| of_object(MovementKind::RefundReversal, amount, at, refund));
    Some([made].into_iter().chain(reversed).collect())
}

/// One for each change of what the provider holds. `None` if it has no amount.
pub(super) fn of_dispute((dispute, stakes): (&Member, Stakes)) -> Option<Vec<Movement>> {
    let mut sums = BTreeMap::<_, i64>::new();
    let mut held = 0;
    for &(at, holding) in dispute.summary().dispute.holdings.iter() {
        let amount = mem::replace(&mut held, stakes.amount_of(holding)?.get()) - held;
        let kind = if amount < 0 { MovementKind::DisputeWithdrawal } else { MovementKind::DisputeReinstatement };
        let sum = sums.entry((at, kind)).or_default();
        *sum = sum.saturating_add(amount);
    }
    sums.into_iter().map(|((at, kind), amount)| of_object(kind, amount, at, dispute)).collect()
}

/// For a refund that only a running total has shown.
pub(super) fn of_rise(rise: &Flow) -> Movement {
    let kind = if rise.amount > 0 { MovementKind::Refund } else { MovementKind::RefundReversal };
    of_payment(kind, rise.amount.saturating_neg(), rise.at, &rise.event_id)
}

fn of_payment(kind: MovementKind, amount: i64, moved_at: Time, event_id: &Id) -> Movement {
    Movement {
        kind,
        amount,
        currency: None,
        exponent: None,
        moved_at,
        livemode: None,
        object_id: None,
        account: None,
        event_id: event_id.clone(),
    }
}

fn of_object(kind: MovementKind, amount: i64, moved_at: Time, object: &Member) -> Option<Movement> {
    let step = object.last()?;
    Some(Movement {
        currency: step.values().currency().cloned(),
        exponent: step.common().exponent,
        object_id: Some(step.id().clone()),
        ..of_payment(kind, amount, moved_at, object.event_at(moved_at)?)
    })
}
