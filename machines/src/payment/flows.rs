//! How a payment's two totals changed along its history. Movements are made from this.

use crate::{Id, Time, collections::SharedList};

#[derive(Clone, Default)]
pub(super) struct Flows {
    pub captures: SharedList<Flow>,
    /// Changes of the refunded amount that a running total showed before any refund did. A fall is negative.
    pub rises_of_total: SharedList<Flow>,
    /// The last change of the refunded amount, whatever showed it.
    pub last_rise: Option<Flow>,
    /// The events that have changed either total.
    pub events: SharedList<Id>,
}

/// A change of the captured or the refunded amount.
#[derive(Clone)]
pub(super) struct Flow {
    pub at: Time,
    pub event_id: Id,
    /// Negative if the amount fell.
    pub amount: i64,
    /// An event said that it had just happened. Otherwise `at` is only when we first knew.
    pub is_dated: bool,
}

impl Flows {
    /// A fall corrects the captures before it: their amounts were assumed too high, and no money went back.
    pub fn capture(&mut self, mut new: Flow) {
        while new.amount < 0 {
            let Some(last) = self.captures.last().cloned() else { return };
            self.captures.truncate(self.captures.len() - 1);
            new = Flow { amount: last.amount.saturating_add(new.amount), ..last };
        }
        if new.amount > 0 {
            self.captures.push(new);
        }
    }

    /// Money went back, so the past stays as it was.
    pub fn reverse_capture(&mut self, fall: Flow) {
        self.captures.push(fall);
    }
}
