//! Facts: what a decoder makes of an event, and all that the fold knows of it.
//!
//! Facts are stored as JSON in format [`Fact::FORMAT`]. A later release may add fields and variants,
//! and must still read everything written here.

use serde::{Deserialize, Serialize};

use crate::{
    Currency, Id, Key, Kind, Text, Time,
    details::{Checkout, Common, Details, Dispute, InputOf, Invoice, Payment, Refund, StateOf, Subscription},
};

/// A fact and the event that stated it.
#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub event_id: Id,
    pub fact: Fact,
}

/// A statement about one provider object.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fact {
    /// The object's id.
    pub id: Id,
    /// The provider's time for the event.
    pub at: Time,
    /// The provider's own counter for this object, if it has one.
    pub sequence: Option<i64>,
    pub says: Statement,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Statement {
    Payment(Snapshot<Payment>),
    /// One attempt at a payment. A charge that names no payment is a payment itself.
    Charge {
        payment_id: Option<Id>,
        snapshot: Snapshot<Payment>,
    },
    Refund {
        of: Option<Parent>,
        /// The payment may still have been a hold, so this proves no capture. Some providers report a
        /// released hold as a refund, and some refuse a refund for want of a capture.
        may_be_hold: bool,
        /// The provider took the money back itself. If the payment has a dispute, this is that dispute's money.
        #[serde(default, skip_serializing_if = "is_false")]
        may_be_dispute: bool,
        snapshot: Snapshot<Refund>,
    },
    Dispute {
        of: Option<Parent>,
        snapshot: Snapshot<Dispute>,
    },
    Subscription(Snapshot<Subscription>),
    Invoice(Snapshot<Invoice>),
    Checkout(Snapshot<Checkout>),
    /// A link, which makes no row by itself: a checkout gave this object the merchant's reference.
    Reference {
        kind: Kind,
        reference: Text,
    },
    /// A link: this invoice has a payment.
    InvoicePayment {
        payment_id: Id,
    },
}

/// What a refund or a dispute belongs to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Parent {
    Payment(Id),
    /// Its payment is unknown until this charge is seen.
    Charge(Id),
}

/// "The object now looks like this."
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Snapshot<D: Details> {
    pub occasion: Occasion,
    pub coverage: Coverage,
    pub common: Common,
    pub now: View<D>,
    /// How the object looked just before, if the event says so and it looked different.
    pub before: Option<Box<View<D>>>,
    /// At this provider, the state may be reached by one of the lifecycle's back edges.
    #[serde(default, skip_serializing_if = "is_false")]
    pub may_undo: bool,
}

fn is_false(flag: &bool) -> bool {
    !flag
}

#[non_exhaustive]
pub struct Shared<'a> {
    pub occasion: &'a mut Occasion,
    pub common: &'a mut Common,
    pub currency: Option<&'a Currency>,
}

/// Why the provider sent a snapshot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Occasion {
    /// The object has just been made.
    Created,
    /// The object has just entered its state.
    Step,
    /// Something else happened. The state may be old.
    Update,
    /// The event is about another object, which holds a copy of this one.
    Copy,
    /// We asked the provider. Its answer outranks the lifecycle and all earlier facts.
    Fetched,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Coverage {
    /// The whole object: a field with no value is empty.
    Whole,
    /// Some fields: the others keep their values, except those named here.
    Part { cleared: Vec<String> },
}

/// The part of a snapshot that ordering compares.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct View<D: Details> {
    /// `None` if the provider's status is one that we do not know.
    pub input: Option<InputOf<D>>,
    pub provider_status: Option<Text>,
    pub details: D,
}

impl<D: Details> View<D> {
    pub(crate) fn claimed_state(&self) -> Option<StateOf<D>> {
        self.input.map(Into::into)
    }

    /// A mask of the fields that differ. The two lowest bits are the state and the provider's status.
    pub(crate) fn differences(&self, other: &Self) -> u64 {
        self.details.differences(&other.details) << 2
            | u64::from(self.provider_status != other.provider_status) << 1
            | u64::from(self.claimed_state() != other.claimed_state())
    }
}

impl<D: Details> Snapshot<D> {
    pub(crate) fn is_fetched(&self) -> bool {
        self.occasion == Occasion::Fetched
    }

    /// A mask of the fields that this snapshot speaks for, laid out as in [`View::differences`].
    pub(crate) fn covered(&self) -> u64 {
        match self.coverage {
            Coverage::Whole => u64::MAX,
            Coverage::Part { .. } => self.now.details.stated() << 2 | 0b11,
        }
    }

    pub(crate) fn disagrees_with(&self, other: &Self) -> bool {
        self.now.differences(&other.now) & self.covered() & other.covered() != 0
    }
}

impl Fact {
    pub const FORMAT: i16 = 1;

    /// The links that carry a checkout's reference to its payment and its subscription.
    pub fn reference_links(checkout: &Checkout, reference: Option<&Text>, at: Time) -> Vec<Self> {
        let link = |(kind, id): (Kind, &Option<Id>)| {
            let says = Statement::Reference { kind, reference: reference?.clone() };
            Some(Self { id: id.clone()?, at, sequence: None, says })
        };
        let targets = [(Kind::Payment, &checkout.payment_id), (Kind::Subscription, &checkout.subscription_id)];
        targets.into_iter().filter_map(link).collect()
    }

    /// The object that this fact is about. Charges share the ids of payments.
    pub fn key(&self) -> Key {
        let kind = match &self.says {
            Statement::Payment(_) | Statement::Charge { .. } => Kind::Payment,
            Statement::Refund { .. } => Kind::Refund,
            Statement::Dispute { .. } => Kind::Dispute,
            Statement::Subscription(_) => Kind::Subscription,
            Statement::Invoice(_) | Statement::InvoicePayment { .. } => Kind::Invoice,
            Statement::Checkout(_) => Kind::Checkout,
            Statement::Reference { kind, .. } => *kind,
        };
        Key { kind, id: self.id.clone() }
    }

    /// The payment or charge that the object belongs to.
    pub fn parent_id(&self) -> Option<&Id> {
        match &self.says {
            Statement::Charge { payment_id, .. } => payment_id.as_ref(),
            Statement::Refund { of, .. } | Statement::Dispute { of, .. } => {
                of.as_ref().map(|(Parent::Payment(id) | Parent::Charge(id))| id)
            }
            _ => None,
        }
    }

    /// The object and its parent. Facts that share a key are one family, and are folded together.
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        let parent = self.parent_id().map(|id| Key { kind: Kind::Payment, id: id.clone() });
        [self.key()].into_iter().chain(parent)
    }

    pub fn customer_id(&self) -> Option<&Id> {
        match &self.says {
            Statement::Payment(snapshot) | Statement::Charge { snapshot, .. } => {
                snapshot.now.details.customer_id.as_ref()
            }
            Statement::Subscription(snapshot) => snapshot.now.details.customer_id.as_ref(),
            Statement::Invoice(snapshot) => snapshot.now.details.customer_id.as_ref(),
            Statement::Checkout(snapshot) => snapshot.now.details.customer_id.as_ref(),
            _ => None,
        }
    }

    /// What every snapshot has, whatever its kind. `None` for a link.
    pub fn shared(&mut self) -> Option<Shared<'_>> {
        macro_rules! of {
            ($it:ident) => {
                Some(Shared {
                    occasion: &mut $it.occasion,
                    common: &mut $it.common,
                    currency: $it.now.details.currency.as_ref(),
                })
            };
        }
        match &mut self.says {
            Statement::Payment(snapshot) | Statement::Charge { snapshot, .. } => of!(snapshot),
            Statement::Refund { snapshot, .. } => of!(snapshot),
            Statement::Dispute { snapshot, .. } => of!(snapshot),
            Statement::Subscription(snapshot) => of!(snapshot),
            Statement::Invoice(snapshot) => of!(snapshot),
            Statement::Checkout(snapshot) => of!(snapshot),
            Statement::Reference { .. } | Statement::InvoicePayment { .. } => None,
        }
    }

    /// The connected account that the object is in.
    pub fn account(&self) -> Option<&Id> {
        let common = match &self.says {
            Statement::Payment(snapshot) | Statement::Charge { snapshot, .. } => &snapshot.common,
            Statement::Refund { snapshot, .. } => &snapshot.common,
            Statement::Dispute { snapshot, .. } => &snapshot.common,
            Statement::Subscription(snapshot) => &snapshot.common,
            Statement::Invoice(snapshot) => &snapshot.common,
            Statement::Checkout(snapshot) => &snapshot.common,
            Statement::Reference { .. } | Statement::InvoicePayment { .. } => return None,
        };
        common.account.as_ref()
    }

    pub fn is_link(&self) -> bool {
        matches!(self.says, Statement::Reference { .. } | Statement::InvoicePayment { .. })
    }
}
