//! What the fold makes: an entity's row and its history.

use serde::Serialize;

use crate::{
    Amount, Currency, Entry, Id, Line, Metadata, Row, Time, Waiting, background::Background, billing::InvoicePeriod,
    collections::SharedList, kind::Invoice, lifecycle::StateInfo,
};

#[derive(Debug, Clone, PartialEq)]
pub struct Entity {
    pub row: Row,
    /// `None` if no event is owed.
    pub wait: Option<Waiting>,
    pub(crate) history: History,
    pub(crate) background: Background,
}

/// What turns one of an entity's lists into its next version.
#[derive(Debug)]
pub struct Edits<'a, T> {
    /// The items that are new or different, each with its index.
    pub changed: Vec<(usize, &'a T)>,
    pub length_before: usize,
    pub length: usize,
}

impl Entity {
    pub(crate) fn is_overdue(&self, now: Time) -> bool {
        self.wait.is_some_and(|wait| wait.overdue_at <= now)
    }

    /// The states that the entity has been in, in their true order.
    pub fn transitions(&self) -> impl Iterator<Item = &Transition> {
        self.history.transitions.iter()
    }

    /// Empty unless it is a payment, or a refund or a dispute that has none.
    pub fn movements(&self) -> impl Iterator<Item = &Movement> {
        self.history.movements.iter()
    }

    /// Empty unless it is a subscription.
    pub fn monthly_amounts(&self) -> impl Iterator<Item = &MonthlyAmount> {
        self.history.monthly_amounts.iter()
    }

    /// Empty unless it is a subscription.
    pub fn pauses(&self) -> impl Iterator<Item = &Pause> {
        self.history.pauses.iter()
    }

    /// Empty unless it is an invoice.
    pub fn lines(&self) -> impl Iterator<Item = &Line> {
        self.history.lines.iter()
    }

    /// Empty unless it is an invoice whose lines are complete.
    pub fn periods(&self) -> impl Iterator<Item = &InvoicePeriod> {
        self.history.periods.iter()
    }

    /// Those whose MRR it has a part in, unless it is one itself.
    pub fn billed_subscriptions(&self) -> impl Iterator<Item = &Id> {
        self.row
            .values
            .get(Invoice::SUBSCRIPTION_ID)
            .into_iter()
            .chain(self.periods().map(|period| &period.subscription_id))
    }

    /// About what its lines, its lists and its JSON take in memory.
    pub fn bulk(&self) -> usize {
        let Row { values, common, .. } = &self.row;
        let json = [&common.metadata, &common.extra].into_iter().flatten().map(Metadata::bulk);
        values.bulk() + json.sum::<usize>() + self.history.lines.len() * size_of::<Line>()
    }

    /// Each state that the entity has been in, also those that a skip implies.
    pub fn reached(&self) -> Vec<&'static str> {
        self.history.reached.iter().map(|reached| reached.state).collect()
    }
}

/// These take time in proportion to what has changed, however long the lists are. `None` is an entity with no row.
impl<'a> Edits<'a, Transition> {
    pub fn of_transitions(before: Option<&Entity>, after: Option<&'a Entity>) -> Self {
        Self::between(before, after, |history| &history.transitions)
    }
}

impl<'a> Edits<'a, Movement> {
    pub fn of_movements(before: Option<&Entity>, after: Option<&'a Entity>) -> Self {
        Self::between(before, after, |history| &history.movements)
    }
}

impl<'a> Edits<'a, MonthlyAmount> {
    pub fn of_monthly_amounts(before: Option<&Entity>, after: Option<&'a Entity>) -> Self {
        Self::between(before, after, |history| &history.monthly_amounts)
    }
}

impl<'a> Edits<'a, Pause> {
    pub fn of_pauses(before: Option<&Entity>, after: Option<&'a Entity>) -> Self {
        Self::between(before, after, |history| &history.pauses)
    }
}

impl<'a> Edits<'a, Line> {
    pub fn of_lines(before: Option<&Entity>, after: Option<&'a Entity>) -> Self {
        Self::between(before, after, |history| &history.lines)
    }
}

impl<'a> Edits<'a, InvoicePeriod> {
    pub fn of_periods(before: Option<&Entity>, after: Option<&'a Entity>) -> Self {
        Self::between(before, after, |history| &history.periods)
    }
}

impl<'a, T: PartialEq> Edits<'a, T> {
    fn between(before: Option<&Entity>, after: Option<&'a Entity>, list_in: fn(&History) -> &SharedList<T>) -> Self {
        let before = before.map(|entity| list_in(&entity.history).clone()).unwrap_or_default();
        let Some(after) = after.map(|entity| list_in(&entity.history)) else {
            return Self { changed: Vec::new(), length_before: before.len(), length: 0 };
        };
        let unshared = after.iter_from(after.shared_with(&before));
        let changed = unshared.filter(|&(index, item)| before.get(index) != Some(item)).collect();
        Self { changed, length_before: before.len(), length: after.len() }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Transition {
    pub state: &'static str,
    #[serde(rename = "occurred_at")]
    pub at: Time,
    pub event_id: Id,
}

/// Money that a payment moved, at the time that it moved.
#[derive(Debug, Clone, PartialEq, Serialize)]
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
    pub account: Option<Id>,
    /// The first event that shows it.
    pub event_id: Id,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MovementKind {
    Capture,
    Refund,
    RefundReversal,
    DisputeWithdrawal,
    DisputeReinstatement,
}

/// A subscription's state and price from some time on.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct MonthlyAmount {
    pub state: Option<&'static str>,
    pub monthly_amount: Option<Amount>,
    pub since: Time,
    pub event_id: Id,
}

/// A time in which a subscription's invoices were not collected.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Pause {
    pub paused_at: Time,
    pub resumed_at: Option<Time>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct History {
    transitions: SharedList<Transition>,
    /// Each state once, implied ones too, in the order first reached.
    pub reached: Vec<Reached>,
    /// States that the entity never showed, but that it was fair to announce when less was known.
    pub plausible: Vec<&'static str>,
    pub movements: SharedList<Movement>,
    pub monthly_amounts: SharedList<MonthlyAmount>,
    pub pauses: SharedList<Pause>,
    pub lines: SharedList<Line>,
    pub periods: SharedList<InvoicePeriod>,
    pub is_announced_on_request: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Reached {
    pub state: &'static str,
    /// When an event said that the state had just been entered. `None` if it is only known to be so.
    pub witnessed_at: Option<Time>,
    /// The first event that shows it.
    pub event_id: Id,
    times_entered: usize,
}

impl History {
    /// Notes the state that `entry` left the entity in.
    pub fn record(&mut self, state: &StateInfo, entry: &Entry) {
        for state in state.implies.into_iter().chain([state.name]) {
            if !self.has_reached(state) {
                self.reached.push(Reached {
                    state,
                    witnessed_at: None,
                    event_id: entry.event_id.clone(),
                    times_entered: 0,
                });
            }
        }
        if self.transitions.last().is_some_and(|last| last.state == state.name) {
            return;
        }
        self.transitions.push(Transition { state: state.name, at: entry.fact.at, event_id: entry.event_id.clone() });
        if let Some(reached) = self.reached_mut(state.name) {
            reached.times_entered += 1;
        }
    }

    /// Dates `state`, unless this is a return to it: then it was first reached at some earlier time.
    pub fn witness(&mut self, state: &str, at: Time) {
        if let Some(reached) = self.reached_mut(state)
            && reached.times_entered <= 1
        {
            reached.witnessed_at.get_or_insert(at);
        }
    }

    /// For a sale or an entitlement. Only its present state is news, and only that satisfies a wait.
    pub fn of_derived(transitions: Vec<Transition>, witnessed_at: Option<Time>) -> Self {
        let mut history = Self::default();
        history.reached.extend(transitions.last().map(|last| Reached {
            state: last.state,
            witnessed_at,
            event_id: last.event_id.clone(),
            times_entered: 1,
        }));
        transitions.into_iter().for_each(|transition| history.transitions.push(transition));
        history
    }

    pub fn state_since(&self) -> Option<Time> {
        self.transitions.last().map(|transition| transition.at)
    }

    pub fn has_reached(&self, state: &str) -> bool {
        self.reached.iter().any(|reached| reached.state == state)
    }

    /// Whether an announcement of `state` still holds.
    pub fn supports(&self, state: &str) -> bool {
        self.has_reached(state) || self.plausible.contains(&state)
    }

    fn reached_mut(&mut self, state: &str) -> Option<&mut Reached> {
        self.reached.iter_mut().find(|reached| reached.state == state)
    }
}
