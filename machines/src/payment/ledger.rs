//! Keeps a payment's movements in the order of their times, as its members change.
//!
//! Invariant: captures add up to `amount_captured`, and refunds with their reversals to
//! `amount_refunded`. What is undone gets a movement of its own, so a past month stays as it was.

use std::{collections::BTreeMap, mem};

use super::{
    disputes::Stakes,
    flows::Flow,
    history::PaymentHistory,
    member::Member,
    movements::{of_capture, of_dispute, of_refund, of_rise},
    unnamed::UnnamedRefunds,
};
use crate::{
    Currency, Id, Movement, MovementKind, Row, Time,
    collections::{Replay, SharedList},
};

#[derive(Default)]
pub(super) struct Ledger {
    /// A currency, an exponent or a mode that these lack is the payment's.
    by_origin: BTreeMap<Origin, Vec<Movement>>,
    list: Replay<(Time, MovementKind, Origin), Movement, SharedList<Movement>>,
    /// What `list` was last filled in from.
    defaults: Defaults,
    /// The captures that `by_origin` has.
    captures: SharedList<Flow>,
    unnamed: UnnamedRefunds,
    /// The unnamed refunds add up to what is missing, so each has a movement of its own.
    are_unnamed_listed: bool,
}

/// What a movement comes from. Movements of one time and kind are in this order.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    Capture(usize),
    Refund(Id),
    ForeignRefund(Id),
    UnnamedRefund(usize),
    /// All that is refunded and has no movement otherwise.
    Remainder,
    Dispute(Id),
}

#[derive(Default, PartialEq)]
struct Defaults {
    currency: Option<Currency>,
    exponent: Option<u8>,
    livemode: Option<bool>,
    account: Option<Id>,
}

impl Ledger {
    /// `refund` is `None` unless the payment counts it.
    pub fn note_refund(&mut self, id: &Id, refund: Option<&Member>) {
        let movements = refund.and_then(of_refund).unwrap_or_default();
        for movement in &movements {
            self.unnamed.add_explanation(-movement.amount);
        }
        for movement in self.replace(Origin::Refund(id.clone()), movements) {
            self.unnamed.remove_explanation(-movement.amount);
        }
    }

    /// It is no part of `amount_refunded`.
    pub fn note_foreign_refund(&mut self, id: &Id, refund: Option<&Member>) {
        self.replace(Origin::ForeignRefund(id.clone()), refund.and_then(of_refund).unwrap_or_default());
    }

    pub fn note_dispute(&mut self, id: &Id, dispute: Option<(&Member, Stakes)>) {
        self.replace(Origin::Dispute(id.clone()), dispute.and_then(of_dispute).unwrap_or_default());
    }

    /// All of them, once each refund and dispute that has changed is noted.
    pub fn settle(&mut self, history: &PaymentHistory, payment: &Row) -> &SharedList<Movement> {
        self.note_captures(&history.flows.captures, payment.common.created_at);
        self.note_unnamed_refunds(history);

        let defaults = Defaults {
            currency: payment.values.currency().cloned(),
            exponent: payment.common.exponent,
            livemode: payment.common.livemode,
            account: payment.common.account.clone(),
        };
        if self.defaults != defaults {
            self.defaults = defaults;
            self.list.start_over();
        }
        self.list.catch_up(|list, _, movement| list.push(self.defaults.fill(movement)));
        self.list.state()
    }

    fn note_captures(&mut self, captures: &SharedList<Flow>, created_at: Option<Time>) {
        let before = mem::replace(&mut self.captures, captures.clone());
        let changed = before.shared_with(captures)..before.len().max(captures.len());
        // The first always, since the payment's `created_at` may have changed.
        for index in [0].into_iter().chain(changed) {
            let movement = captures.get(index).map(|capture| of_capture(capture, created_at.filter(|_| index == 0)));
            self.replace(Origin::Capture(index), Vec::from_iter(movement));
        }
    }

    fn note_unnamed_refunds(&mut self, history: &PaymentHistory) {
        self.unnamed.follow(&history.flows.rises_of_total);
        let missing = i128::from(history.totals().refunded) - history.books.refunds.counted.sum();
        let are_listed = self.unnamed.sum() == missing;

        let mut changed = self.unnamed.take_changed();
        if mem::replace(&mut self.are_unnamed_listed, are_listed) != are_listed {
            changed.extend(self.unnamed.all());
        }
        for index in changed {
            let rise = if are_listed { self.unnamed.get(index).map(of_rise) } else { None };
            self.replace(Origin::UnnamedRefund(index), Vec::from_iter(rise));
        }

        let last_change = self.unnamed.last().or(history.flows.last_rise.as_ref());
        let missing = i64::try_from(missing).unwrap_or(i64::MIN);
        let remainder =
            if are_listed { None } else { last_change.map(|last| Flow { amount: missing, ..last.clone() }) };
        self.replace(Origin::Remainder, Vec::from_iter(remainder.as_ref().map(of_rise)));
    }

    /// Returns the movements that it had.
    fn replace(&mut self, origin: Origin, mut movements: Vec<Movement>) -> Vec<Movement> {
        movements.retain(|movement| movement.amount != 0);
        let before = self.by_origin.remove(&origin).unwrap_or_default();
        let place_of = |movement: &Movement| (movement.moved_at, movement.kind, origin.clone());
        for gone in before.iter().filter(|movement| !movements.contains(movement)) {
            self.list.remove(&place_of(gone));
        }
        for new in movements.iter().filter(|movement| !before.contains(movement)) {
            self.list.insert(place_of(new), new.clone());
        }
        if !movements.is_empty() {
            self.by_origin.insert(origin, movements);
        }
        before
    }
}

impl Defaults {
    fn fill(&self, movement: &Movement) -> Movement {
        Movement {
            currency: movement.currency.clone().or_else(|| self.currency.clone()),
            exponent: movement.exponent.or(self.exponent),
            livemode: self.livemode,
            account: self.account.clone(),
            ..movement.clone()
        }
    }
}
