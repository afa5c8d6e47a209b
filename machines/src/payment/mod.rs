//! Gathers a payment from its members: its own object, its charges, its refunds and its disputes.
//!
//! `machine.rs` has the rules, and `input.rs` what they are told. `captures`, `refunds`, `charges`, `holds` and
//! `disputes` do their sums. `history` runs the machine, `row` and `movements` show the result, and `checks` doubts it.
//! This file keeps all of them up to date, at a cost that depends on what has changed and not on how many members there are.

mod captures;
mod charges;
mod checks;
mod disputes;
mod flows;
mod history;
mod holds;
mod input;
mod machine;
mod member;
mod movements;
mod orphan;
mod refunds;
mod row;
mod unnamed;

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    sync::Arc,
};

use disputes::{Repaid, Stakes};
use history::{PaymentHistory, Position, Turn};
use holds::Holds;
use input::{Input, Money, Proof, Speaker};
use machine::Totals;
use member::Member;
use movements::Movements;
pub(crate) use orphan::Orphan;
use row::Outline;

use crate::{
    Amount, Currency, Entity, Id, Key, Kind, Time,
    collections::{Groups, Replay},
    entity::History,
    kind,
    lifecycle::PaymentState,
    object::{ObjectHistory, Rejections, Step},
};

/// Note each member that has changed, settle, and then read it.
pub(crate) struct Payment {
    id: Id,
    seats: BTreeMap<Key, Seat>,
    /// Since the last [`Payment::settle`].
    changed: BTreeSet<Key>,
    /// Without the holds.
    outlines: Groups<Outline, Key>,
    holds: Holds,
    circumstances: Circumstances,
    /// `None` unless its charges agree on one.
    currency: Option<Currency>,
    /// The members whose steps mean something else when the circumstances change.
    sensitive: BTreeSet<Key>,
    /// The disputes whose loss depends on the rest of the payment.
    dependent_disputes: BTreeSet<Key>,
    history: Replay<Position, Turn, PaymentHistory>,
    movements: Movements,
}

/// A member, and what the history has of it.
#[derive(Default)]
struct Seat {
    member: Member,
    /// Of its first steps, which were read with `reading`.
    positions: Vec<Position>,
    reading: Option<Reading>,
}

/// What only all members together can tell, and some steps need to know.
#[derive(Clone, Copy, Default, PartialEq)]
struct Circumstances {
    released: Amount,
    has_chargeback: bool,
}

/// How a member's steps become inputs.
#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Charge { speaker: Speaker, released: Amount },
    Refund { made_at: Time, proof: Proof, money: Money },
    Dispute,
}

impl Payment {
    pub fn new(id: Id) -> Self {
        Self {
            id,
            seats: BTreeMap::new(),
            changed: BTreeSet::new(),
            outlines: Groups::default(),
            holds: Holds::default(),
            circumstances: Circumstances::default(),
            currency: None,
            sensitive: BTreeSet::new(),
            dependent_disputes: BTreeSet::new(),
            history: Replay::default(),
            movements: Movements::default(),
        }
    }

    /// `object` is `None` if it has turned out to belong to another payment.
    pub fn note(&mut self, key: &Key, object: Option<&ObjectHistory>) {
        let seat = self.seats.entry(key.clone()).or_default();
        let kept = seat.member.follow(key.kind, object);
        seat.withdraw_from(kept, &mut self.history);

        self.holds.note(key, &seat.member);
        let summary = seat.member.summary();
        if summary.is_some_and(|summary| summary.charge.counts_released_hold || summary.refund.may_be_lost_dispute) {
            self.sensitive.insert(key.clone());
        }
        if key.kind == Kind::Dispute && disputes::depends_on_payment(&seat.member) {
            self.dependent_disputes.insert(key.clone());
        }
        self.changed.insert(key.clone());
    }

    /// Returns the members whose rows may have changed with it: holds, and disputes that lose another amount.
    pub fn settle(&mut self) -> Vec<Key> {
        let money_before = self.money();
        let mut rejudged = Vec::from_iter(self.holds.settle().into_iter().map(|id| Key { kind: Kind::Refund, id }));
        let mut changed = mem::take(&mut self.changed);
        changed.extend(rejudged.iter().cloned());
        for key in &changed {
            let outline = self.member(key).and_then(|member| Outline::of(key.kind, member));
            self.outlines.place(key, outline);
        }

        let circumstances = Circumstances {
            released: self.holds.released(),
            has_chargeback: self.outlines.firsts().any(|(outline, _)| outline.is_dispute_with_money),
        };
        if mem::replace(&mut self.circumstances, circumstances) != circumstances {
            changed.extend(self.sensitive.iter().cloned());
        }
        let currency = self.currency_of_charges();
        if self.currency != currency {
            self.currency = currency;
            changed.extend(self.seats.keys().filter(|key| key.kind == Kind::Refund).cloned());
        }
        for key in &changed {
            self.enter_steps_of(key);
        }

        // A step that is replayed may be judged otherwise, and so its refund may count otherwise.
        self.history.catch_up(|history, position, turn| {
            history.take(turn);
            changed.insert(position.member.clone());
        });
        if self.money() != money_before || changed.iter().any(|key| key.kind == Kind::Refund) {
            changed.extend(self.dependent_disputes.iter().cloned());
            rejudged.extend(self.dependent_disputes.iter().cloned());
        }
        for key in &changed {
            self.note_movements_of(key);
        }
        rejudged
    }

    /// Whether `key` is a refund that is really a released hold. It has no row.
    pub fn is_hold(&self, key: &Key) -> bool {
        key.kind == Kind::Refund && self.holds.contains(&key.id)
    }

    pub fn rejections(&self) -> &Rejections {
        &self.history.state().rejections
    }

    pub fn member_keys(&self) -> impl Iterator<Item = &Key> {
        self.seats.iter().filter(|(_, seat)| seat.member.last().is_some()).map(|(key, _)| key)
    }

    /// The events that have changed its state or a total. With no money taken, the latest of its own object.
    pub fn events_behind_amounts(&self) -> Vec<&Id> {
        let so_far = self.history.state();
        let is_unpaid = !so_far.evidence().captures.money_was_taken();
        match so_far.evidence().charges.own() {
            Some(own) if is_unpaid => vec![&own.entry.event_id],
            _ => so_far.flows.events.iter().collect(),
        }
    }

    /// The latest step that the machine has taken from each charge, and from its own object.
    pub fn latest_steps(&self) -> impl Iterator<Item = &Step> {
        self.history.state().evidence().charges.latest()
    }

    pub fn loss_of(&self, dispute: &Key) -> Option<Amount> {
        self.stakes_of(&self.seats.get(dispute)?.member)?.loss
    }

    pub fn is_exceeded_by(&self, dispute: &Key) -> bool {
        self.member(dispute).is_some_and(|dispute| disputes::adds_up_past(self.history.state().totals(), dispute))
    }

    pub fn entity(&mut self) -> Option<Entity> {
        let with_member = |(_, key)| self.seats.get_key_value(key).map(|(key, seat)| (key, &seat.member));
        let mut members = Vec::from_iter(self.outlines.firsts().filter_map(with_member));
        members.sort_by_key(|(key, _)| *key);

        let so_far = self.history.state();
        let row = row::of(&self.id, so_far, &members)?;
        let mut history: History = so_far.history.clone();
        history.plausible = row::plausible_states(&members);
        if so_far.totals().state.is_some_and(PaymentState::is_paid) || !so_far.flows.captures.is_empty() {
            history.movements = self.movements.settle(so_far, &row).clone();
        }
        Some(Entity { row, history })
    }

    fn currency_of_charges(&self) -> Option<Currency> {
        let mut currencies = self.outlines.firsts().filter_map(|(outline, _)| outline.currency_of_charge());
        let first = currencies.next()?;
        currencies.all(|other| other == first).then(|| first.clone())
    }

    fn money_of(&self, refund: &Member) -> Money {
        let currencies = self.currency.as_ref().zip(refund.last().and_then(|step| step.values().currency()));
        if currencies.is_some_and(|(ours, theirs)| ours != theirs) { Money::Foreign } else { Money::Own }
    }

    /// All of the payment that the stakes of a dispute depend on, apart from the refunds one by one.
    fn money(&self) -> (Totals, Option<Currency>) {
        let so_far = self.history.state();
        let currency = so_far.evidence().charges.lead().and_then(|lead| lead.values().currency());
        (so_far.totals(), currency.cloned())
    }

    fn stakes_of(&self, dispute: &Member) -> Option<Stakes> {
        let step = dispute.last()?;
        let made_at = dispute.summary()?.dispute.made_at;
        let (totals, currency) = self.money();
        let is_foreign = currency.as_ref().zip(step.values().currency()).is_some_and(|(ours, theirs)| ours != theirs);
        Some(Stakes::of(step, (!is_foreign).then_some(totals), || self.repaid_since(made_at)))
    }

    fn repaid_since(&self, since: Option<Time>) -> Repaid {
        let mut settlements = 0;
        let mut reversals = None;
        for (_, seat) in self.seats.iter().filter(|(key, _)| key.kind == Kind::Refund) {
            let (Some(step), Some(summary)) = (seat.member.last(), seat.member.summary()) else { continue };
            let amount = step.values().get(kind::Refund::AMOUNT).copied().map_or(0, i128::from);
            match summary.refund {
                refund if refund.ended_at.is_some() => {}
                refund if refund.may_be_lost_dispute => *reversals.get_or_insert(0) += amount,
                refund if refund.made_at >= since => settlements += amount,
                _ => {}
            }
        }
        Repaid {
            by_settlement: Amount::try_from(settlements).unwrap_or_default(),
            by_reversal: reversals.and_then(|sum| Amount::try_from(sum).ok()),
        }
    }

    /// `None` for a hold.
    fn member(&self, key: &Key) -> Option<&Member> {
        if self.is_hold(key) { None } else { self.seats.get(key).map(|seat| &seat.member) }
    }

    /// `None` if its steps are no part of the payment's history.
    fn reading_of(&self, key: &Key) -> Option<Reading> {
        let member = self.member(key)?;
        let summary = member.summary()?;
        Some(match key.kind {
            Kind::Payment => Reading::Charge {
                speaker: if key.id == self.id { Speaker::Own } else { Speaker::Charge },
                released: if summary.charge.counts_released_hold { self.circumstances.released } else { Amount::ZERO },
            },
            // The dispute counts this money already.
            Kind::Refund if summary.refund.may_be_lost_dispute && self.circumstances.has_chargeback => return None,
            Kind::Refund => Reading::Refund {
                made_at: summary.refund.made_at?,
                proof: summary.refund.proof(),
                money: self.money_of(member),
            },
            _ => Reading::Dispute,
        })
    }

    fn enter_steps_of(&mut self, key: &Key) {
        let reading = self.reading_of(key);
        let Some(seat) = self.seats.get_mut(key) else { return };
        if mem::replace(&mut seat.reading, reading) != reading {
            seat.withdraw_from(0, &mut self.history);
        }
        let Some(reading) = reading else { return };
        for (index, step) in seat.member.steps_from(seat.positions.len()) {
            let position = Position { moment: step.moment, member: key.clone(), index };
            self.history.insert(position.clone(), Turn { step: step.clone(), input: reading.input_of(step) });
            seat.positions.push(position);
        }
    }

    fn note_movements_of(&mut self, key: &Key) {
        let member = self.seats.get(key).map(|seat| &seat.member);
        match key.kind {
            Kind::Refund => {
                let is_counted = self.history.state().evidence().refunds.has_counted(&key.id);
                let is_foreign = matches!(self.reading_of(key), Some(Reading::Refund { money: Money::Foreign, .. }));
                self.movements.note_refund(&key.id, member.filter(|_| is_counted));
                self.movements.note_foreign_refund(&key.id, member.filter(|_| is_foreign));
            }
            Kind::Dispute => {
                let stakes = member.and_then(|dispute| self.stakes_of(dispute));
                self.movements.note_dispute(&key.id, member.zip(stakes));
            }
            _ => {}
        }
    }
}

impl Seat {
    /// Takes its steps from `start` on out of the history.
    fn withdraw_from(&mut self, start: usize, history: &mut Replay<Position, Turn, PaymentHistory>) {
        for position in self.positions.drain(start.min(self.positions.len())..) {
            history.remove(&position);
        }
    }
}

impl Reading {
    fn input_of(self, step: &Arc<Step>) -> Input {
        match self {
            Self::Charge { speaker, released } => Input::of_charge(step, speaker, released),
            Self::Refund { made_at, proof, money } => Input::of_refund(step, made_at, proof, money),
            Self::Dispute => Input::of_dispute(step),
        }
    }
}
