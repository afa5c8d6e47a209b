//! What the fold makes: an entity's row and its history.

use rpds::VectorSync;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use strum::VariantArray;

use crate::{
    Amount, Currency, Entry, Id, Movement, Text, Time,
    details::{Checkout, Common, Dispute, Invoice, Refund, Subscription},
    lifecycle::{
        self, CheckoutState, DisputeState, InvoiceState, Lifecycle, PaymentState, RefundState, SubscriptionState,
    },
};

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    Payment,
    Refund,
    Dispute,
    Subscription,
    Invoice,
    Checkout,
}

impl Kind {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn states(self) -> Vec<&'static str> {
        fn names<S: VariantArray + Copy + Into<&'static str>>() -> Vec<&'static str> {
            S::VARIANTS.iter().map(|&state| state.into()).collect()
        }
        match self {
            Self::Payment => names::<PaymentState>(),
            Self::Refund => names::<RefundState>(),
            Self::Dispute => names::<DisputeState>(),
            Self::Subscription => names::<SubscriptionState>(),
            Self::Invoice => names::<InvoiceState>(),
            Self::Checkout => names::<CheckoutState>(),
        }
    }

    /// Each step from one state to another that its lifecycle allows.
    pub fn steps(self) -> Vec<(&'static str, &'static str)> {
        fn of<L: Lifecycle>() -> Vec<(&'static str, &'static str)> {
            let leads = |from, to| L::Input::VARIANTS.iter().any(|&input| L::step(from, input) == Ok(to));
            let pairs =
                L::State::VARIANTS.iter().flat_map(|&from| L::State::VARIANTS.iter().map(move |&to| (from, to)));
            pairs
                .filter(|&(from, to)| from != to && leads(from, to))
                .map(|(from, to)| (from.into(), to.into()))
                .collect()
        }
        match self {
            Self::Payment => of::<lifecycle::PaymentMachine>(),
            Self::Refund => of::<lifecycle::RefundMachine>(),
            Self::Dispute => of::<lifecycle::DisputeMachine>(),
            Self::Subscription => of::<lifecycle::SubscriptionMachine>(),
            Self::Invoice => of::<lifecycle::InvoiceMachine>(),
            Self::Checkout => of::<lifecycle::CheckoutMachine>(),
        }
    }

    pub fn table(self) -> &'static str {
        match self {
            Self::Payment => "payments",
            Self::Refund => "refunds",
            Self::Dispute => "disputes",
            Self::Subscription => "subscriptions",
            Self::Invoice => "invoices",
            Self::Checkout => "checkouts",
        }
    }
}

/// Names an entity, or a provider's object, within one source.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub kind: Kind,
    pub id: Id,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Entity {
    pub row: Row,
    pub(crate) history: History,
}

impl Entity {
    /// The states that the entity has been in, in their true order.
    pub fn transitions(&self) -> impl Iterator<Item = &Transition> {
        self.history.transitions.iter()
    }

    /// Empty unless it is a payment.
    pub fn movements(&self) -> impl Iterator<Item = &Movement> {
        self.history.movements.iter()
    }

    /// Empty unless it is a subscription.
    pub fn monthly_amounts(&self) -> impl Iterator<Item = &MonthlyAmount> {
        self.history.monthly_amounts.iter()
    }

    /// Each state that the entity has been in, also those that a skip implies.
    pub fn reached(&self) -> Vec<&'static str> {
        self.history.reached.iter().map(|reached| reached.state).collect()
    }
}

/// A row of an entity table. It serializes to the table's columns, less `source`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Row {
    pub id: Id,
    /// `None` while the provider has sent only statuses that we do not know.
    pub state: Option<&'static str>,
    pub provider_status: Option<Text>,
    pub in_doubt: bool,
    #[serde(flatten)]
    pub(crate) columns: Columns,
    #[serde(flatten)]
    pub(crate) common: Common,
    pub updated_at: Time,
}

impl Row {
    pub(crate) fn is_unsettled(&self) -> bool {
        let currency = match &self.columns {
            Columns::Payment { currency, .. } => currency,
            Columns::Refund { details, .. } => &details.currency,
            Columns::Dispute { details, .. } => &details.currency,
            Columns::Subscription(details) => &details.currency,
            // One that is free or deleted has none.
            Columns::Invoice(_) | Columns::Checkout(_) => return self.in_doubt,
        };
        self.in_doubt || currency.is_none()
    }

    pub fn to_columns(&self) -> Map<String, Value> {
        match serde_json::to_value(self) {
            Ok(Value::Object(columns)) => columns,
            // A struct of strings, numbers and JSON always serializes to an object.
            _ => Map::new(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub(crate) enum Columns {
    Payment {
        currency: Option<Currency>,
        amount: Option<Amount>,
        amount_captured: Amount,
        amount_refunded: Amount,
        customer_id: Option<Id>,
        dispute_state: Option<DisputeState>,
        failure_code: Option<Text>,
    },
    Refund {
        payment_id: Option<Id>,
        #[serde(flatten)]
        details: Refund,
    },
    Dispute {
        payment_id: Option<Id>,
        #[serde(flatten)]
        details: Dispute,
    },
    Subscription(Subscription),
    Invoice(Invoice),
    Checkout(Checkout),
}

/// A subscription's state and price from some time on.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct MonthlyAmount {
    pub state: Option<&'static str>,
    pub monthly_amount: Option<Amount>,
    pub since: Time,
    pub event_id: Id,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Transition {
    pub state: &'static str,
    #[serde(rename = "occurred_at")]
    pub at: Time,
    pub event_id: Id,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct History {
    /// This and `monthly_amounts` can be long, so an entity's versions share them.
    transitions: VectorSync<Transition>,
    /// Each state once, implied ones too, in the order first reached.
    pub reached: Vec<Reached>,
    /// States that the entity never showed, but that it was fair to announce when less was known.
    pub plausible: Vec<&'static str>,
    pub movements: Vec<Movement>,
    pub monthly_amounts: VectorSync<MonthlyAmount>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Reached {
    pub state: &'static str,
    /// When an event said that the state had just been entered. `None` if it is only known to be so.
    pub witnessed_at: Option<Time>,
}

impl History {
    /// Notes the state that `entry` left the entity in.
    pub fn record<L: Lifecycle>(&mut self, state: L::State, entry: &Entry) {
        for state in L::implied_by(state).into_iter().chain([state]).map(Into::into) {
            if !self.has_reached(state) {
                self.reached.push(Reached { state, witnessed_at: None });
            }
        }
        let state = state.into();
        if self.transitions.last().is_none_or(|last| last.state != state) {
            self.transitions.push_back_mut(Transition { state, at: entry.fact.at, event_id: entry.event_id.clone() });
        }
    }

    /// Dates `state`, unless this is a return to it: then it was first reached at some earlier time.
    pub fn witness(&mut self, state: &'static str, at: Time) {
        let Some(reached) = self.reached.iter_mut().find(|it| it.state == state && it.witnessed_at.is_none()) else {
            return;
        };
        if self.transitions.iter().filter(|transition| transition.state == state).nth(1).is_none() {
            reached.witnessed_at = Some(at);
        }
    }

    fn has_reached(&self, state: &str) -> bool {
        self.reached.iter().any(|reached| reached.state == state)
    }

    /// Whether an announcement of `state` still holds.
    pub fn supports(&self, state: &str) -> bool {
        self.has_reached(state) || self.plausible.contains(&state)
    }
}
