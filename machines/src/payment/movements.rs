//! A payment's money, by the time it moved.
//!
//! Invariant: captures add up to `amount_captured`, and refunds with their reversals to
//! `amount_refunded`. What is undone gets a movement of its own, so a past month stays as it was.

use std::collections::HashMap;

use serde::Serialize;

use super::{Members, Part, refunds::made_at, tally::Standing};
use crate::{
    Amount, Currency, Id, Time,
    details::{Common, Details, Dispute},
    lifecycle::{DisputeState, PaymentState},
    track::{Step, Track},
};

#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Movement {
    pub kind: MovementKind,
    /// Positive towards the merchant.
    pub amount: i64,
    pub currency: Option<Currency>,
    pub exponent: Option<u8>,
    pub moved_at: Time,
    pub livemode: Option<bool>,
    /// The refund or the dispute, if it is known by id.
    pub object_id: Option<Id>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MovementKind {
    Capture,
    Refund,
    RefundReversal,
    DisputeWithdrawal,
    DisputeReinstatement,
}

/// How the payment's two totals changed on the walk through its history.
#[derive(Default)]
pub(super) struct Flows {
    captures: Vec<Capture>,
    /// Changes of the refunded amount that a running total showed before any refund did.
    by_total: Vec<(Time, i64)>,
    refunded: Option<(Time, i64)>,
}

struct Capture {
    at: Time,
    amount: i64,
    /// An event said that it had just happened. Otherwise `at` is only when we first knew.
    is_dated: bool,
}

impl Flows {
    pub fn note(&mut self, part: Part, before: Standing, after: Standing) {
        let at = part.place().1.fact.at;
        let is_dated = after.state.and_then(|state| part.witnesses(state)) == Some(PaymentState::Captured);
        let captured = |standing: Standing| standing.captured.map_or(0, Amount::get);
        let capture = Capture { at, amount: captured(after) - captured(before), is_dated };
        match part {
            Part::Object(step) if step.snapshot.may_undo && capture.amount < 0 => self.captures.push(capture),
            _ => self.capture(capture),
        }

        let more = after.refunded.get() - before.refunded.get();
        if more != 0 {
            self.refunded = Some((at, after.refunded.get()));
            if matches!(part, Part::Object(_)) {
                self.by_total.push((at, more));
            }
        }
    }

    pub fn has_captures(&self) -> bool {
        !self.captures.is_empty()
    }

    fn capture(&mut self, mut new: Capture) {
        // A capture whose amount was assumed too high is corrected, since no money went back.
        while new.amount < 0 {
            let Some(last) = self.captures.pop() else { return };
            new = Capture { amount: last.amount.saturating_add(new.amount), ..last };
        }
        if new.amount > 0 {
            self.captures.push(new);
        }
    }
}

impl Members<'_, '_> {
    /// `counted` has the amount that each refund stands at.
    pub(super) fn movements(
        &self,
        flows: Flows,
        counted: &HashMap<&Id, Amount>,
        common: &Common,
        currency: Option<&Currency>,
    ) -> Vec<Movement> {
        let Flows { captures, mut by_total, refunded } = flows;
        let of_payment = |kind, amount, moved_at| {
            let Common { exponent, livemode, .. } = *common;
            Movement { kind, amount, currency: currency.cloned(), exponent, moved_at, livemode, object_id: None }
        };
        let mut movements = Vec::new();
        for Capture { at, amount, is_dated } in captures {
            let made_at = common.created_at.filter(|_| !is_dated && movements.is_empty());
            movements.push(of_payment(MovementKind::Capture, amount, made_at.unwrap_or(at)));
        }

        let mut unexplained = refunded.map_or(0, |(_, total)| total);
        for track in &self.refunds {
            let (Some(stands_at), Some(made_at), Some(last)) =
                (counted.get(track.id), made_at(track), track.steps.last())
            else {
                continue;
            };
            unexplained = unexplained.saturating_sub(stands_at.get());
            let amount = last.details.amount.map_or(0, Amount::get);
            let failure = track.steps.iter().rev().take_while(|step| step.state.is_some_and(|it| !it.stands())).last();
            let reversal = failure.map(|step| (MovementKind::RefundReversal, amount, step.entry.fact.at));
            for (kind, amount, at) in [(MovementKind::Refund, -amount, made_at)].into_iter().chain(reversal) {
                if let Some(same) = by_total.iter().position(|(_, more)| *more == -amount) {
                    by_total.remove(same);
                }
                movements.push(of_payment(kind, amount, at).of(last, last.details.currency.as_ref()));
            }
        }
        if by_total.iter().map(|(_, more)| i128::from(*more)).sum::<i128>() != i128::from(unexplained) {
            by_total = by_total.last().or(refunded.as_ref()).map(|(at, _)| (*at, unexplained)).into_iter().collect();
        }
        for (at, more) in by_total {
            let kind = if more > 0 { MovementKind::Refund } else { MovementKind::RefundReversal };
            movements.push(of_payment(kind, more.saturating_neg(), at));
        }

        for track in &self.disputes {
            let Some(last) = track.steps.last() else { continue };
            let (amount, currency) = (last.details.amount.map_or(0, Amount::get), last.details.currency.as_ref());
            let (taken, returned) = dispute_times(track);
            let taken = taken.map(|at| of_payment(MovementKind::DisputeWithdrawal, -amount, at));
            let returned = returned.map(|at| of_payment(MovementKind::DisputeReinstatement, amount, at));
            movements.extend(taken.into_iter().chain(returned).map(|movement| movement.of(last, currency)));
        }
        movements.retain(|movement| movement.amount != 0);
        movements.sort_by_key(|movement| (movement.moved_at, movement.kind));
        movements
    }
}

impl Movement {
    fn of<D: Details>(self, step: &Step<D>, currency: Option<&Currency>) -> Self {
        let (currency, exponent) = (currency.cloned().or(self.currency), step.common.exponent.or(self.exponent));
        Self { currency, exponent, object_id: Some(step.entry.fact.id.clone()), ..self }
    }
}

/// When a dispute took its money, and when it gave it back.
fn dispute_times(track: &Track<Dispute>) -> (Option<Time>, Option<Time>) {
    let takes_money = |step: &Step<Dispute>| {
        step.details.inquiry != Some(true) && step.state.is_some_and(|it| it != DisputeState::Closed)
    };
    let Some((place, first)) = track.steps.iter().enumerate().find(|(_, step)| takes_money(step)) else {
        return (None, None);
    };
    let taken = first.common.created_at.filter(|_| place == 0).unwrap_or(first.entry.fact.at);
    let is_over = |step: &&Step<Dispute>| matches!(step.state, Some(DisputeState::Won | DisputeState::Closed));
    (Some(taken), track.steps.iter().rev().take_while(is_over).last().map(|step| step.entry.fact.at))
}
