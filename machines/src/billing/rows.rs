//! All that the tables hold on one subscription, as far as its MRR depends on it. The names are those of the columns.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{cycle::Instant, periods::InvoicePeriod};
use crate::{Currency, Id, Item, Text};

#[derive(Debug, Deserialize)]
pub struct Billing {
    pub source: String,
    pub subscription_id: Id,
    /// It may be known only by its invoices.
    pub(super) subscription: Option<Subscription>,
    /// These two are in true order.
    pub(super) history: Vec<Listed>,
    pub(super) pauses: Vec<Pause>,
    /// Its own, and those of others that have a line of it.
    pub(super) invoices: BTreeMap<Id, Invoice>,
    /// Each with the id of its invoice.
    pub(super) periods: Vec<(Id, InvoicePeriod)>,
}

/// Whose money it is.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Owner {
    account: Option<Id>,
    currency: Option<Currency>,
    exponent: Option<u8>,
    livemode: Option<bool>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Subscription {
    pub state: Option<Text>,
    pub created_at: Option<Instant>,
    pub ended_at: Option<Instant>,
    pub first_item: Option<Item>,
    #[serde(flatten)]
    owner: Owner,
}

/// Its state and its list price from some time on.
#[derive(Debug, Deserialize)]
pub(super) struct Listed {
    pub state: Option<Text>,
    pub monthly_amount: Option<i64>,
    pub since: Instant,
}

#[derive(Debug, Deserialize)]
pub(super) struct Pause {
    pub paused_at: Instant,
    pub resumed_at: Option<Instant>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Invoice {
    pub subscription_id: Option<Id>,
    state: Option<Text>,
    billing_reason: Option<Text>,
    pub lines_complete: Option<bool>,
    pub created_at: Option<Instant>,
    updated_at: Instant,
    #[serde(flatten)]
    owner: Owner,
}

impl Billing {
    /// Of each of its lists. That is a daily invoice for 13 years. With more, its MRR is unknown.
    pub const MAX_ROWS: usize = 5000;

    pub(super) fn is_over_limit(&self) -> bool {
        let lengths = [self.history.len(), self.pauses.len(), self.invoices.len(), self.periods.len()];
        lengths.into_iter().any(|length| length > Self::MAX_ROWS)
    }

    pub fn owner(&self) -> Owner {
        let own = self.subscription.iter().map(|subscription| &subscription.owner);
        let mut owners = own.chain(self.own_invoices().map(|(_, invoice)| &invoice.owner));
        owners.find(|owner| owner.currency.is_some()).cloned().unwrap_or_default()
    }

    pub(super) fn own_invoices(&self) -> impl Iterator<Item = (&Id, &Invoice)> {
        self.invoices.iter().filter(|(_, invoice)| invoice.subscription_id.as_ref() == Some(&self.subscription_id))
    }

    pub(super) fn ended_at(&self) -> Option<Instant> {
        self.subscription.as_ref().filter(|it| is_among(&it.state, &["canceled", "expired"]))?.ended_at
    }
}

impl Listed {
    pub fn is_running(&self) -> bool {
        is_among(&self.state, &["active", "past_due"])
    }

    pub fn is_trial(&self) -> bool {
        is_among(&self.state, &["trialing"])
    }
}

impl Invoice {
    /// It is no draft, and is not void.
    pub fn is_issued(&self) -> bool {
        is_among(&self.state, &["open", "paid", "uncollectible"])
    }

    pub fn is_written_off(&self) -> bool {
        is_among(&self.state, &["uncollectible"])
    }

    pub fn is_void(&self) -> bool {
        is_among(&self.state, &["void"])
    }

    pub fn is_first(&self) -> bool {
        is_among(&self.billing_reason, &["subscription_create"])
    }

    pub fn begins_period(&self) -> bool {
        self.is_first() || is_among(&self.billing_reason, &["subscription_cycle", "subscription_recurring"])
    }

    pub fn made_at(&self) -> Instant {
        self.created_at.unwrap_or(self.updated_at)
    }
}

fn is_among(word: &Option<Text>, words: &[&str]) -> bool {
    word.as_ref().is_some_and(|word| words.contains(&word.as_str()))
}
