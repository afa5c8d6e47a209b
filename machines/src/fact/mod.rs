//! Facts: what a decoder makes of an event, and all that the fold knows of it.
//!
//! Facts are stored in format [`Fact::FORMAT`]. A later release may add fields and variants,
//! and must still read everything written here.

mod observation;
mod stored;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use observation::{Common, Coverage, Observation, Occasion, Parent, Subject};

use crate::{
    Currency, Id, Image, Key, Kind, Lines, Text, Time, compat,
    kind::{ColumnValue, Link, Values},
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
#[allow(deprecated)]
pub enum Statement {
    Observed(Arc<Observation>),
    /// A link, which makes no row by itself: a checkout gave this object the merchant's reference.
    Reference {
        kind: Kind,
        reference: Text,
    },
    /// A link: this invoice has a payment.
    InvoicePayment {
        payment_id: Id,
    },
    /// A link: another object's event knows these of this one. They fill only what its own events leave empty.
    Supplement {
        #[serde(with = "crate::kind::under_kind")]
        values: Values,
        reference: Option<Text>,
    },
    /// A link: a person accepts the doubts that the events before this one in the log have raised.
    Accepted {
        kind: Kind,
        note: Text,
    },
    /// A link: one page of this object's lines, as the provider's API lists them.
    Page {
        kind: Kind,
        /// The last line of the page before.
        after: Option<Id>,
        lines: Lines,
    },

    // The rest are the observations of format 1. Only `compat` looks inside them.
    #[doc(hidden)]
    #[deprecated = "use `Observed`"]
    Payment(compat::Snapshot<compat::details::Payment>),
    #[doc(hidden)]
    #[deprecated = "use `Observed`"]
    Charge {
        payment_id: Option<Id>,
        snapshot: compat::Snapshot<compat::details::Payment>,
    },
    #[doc(hidden)]
    #[deprecated = "use `Observed`"]
    Refund {
        of: Option<Parent>,
        may_be_hold: bool,
        #[serde(default, skip_serializing_if = "compat::is_false")]
        may_be_dispute: bool,
        snapshot: compat::Snapshot<compat::details::Refund>,
    },
    #[doc(hidden)]
    #[deprecated = "use `Observed`"]
    Dispute {
        of: Option<Parent>,
        snapshot: compat::Snapshot<compat::details::Dispute>,
    },
    #[doc(hidden)]
    #[deprecated = "use `Observed`"]
    Subscription(compat::Snapshot<compat::details::Subscription>),
    #[doc(hidden)]
    #[deprecated = "use `Observed`"]
    Invoice(compat::Snapshot<compat::details::Invoice>),
    #[doc(hidden)]
    #[deprecated = "use `Observed`"]
    Checkout(compat::Snapshot<compat::details::Checkout>),
}

#[non_exhaustive]
pub struct Shared<'a> {
    pub occasion: &'a mut Occasion,
    pub common: &'a mut Common,
    pub currency: Option<&'a Currency>,
}

impl Statement {
    /// The columns of `object`, as a link. Its state is not used.
    pub fn supplement(object: impl Into<Image>, reference: Option<Text>) -> Self {
        Self::Supplement { values: object.into().values, reference }
    }
}

impl From<Observation> for Statement {
    fn from(observation: Observation) -> Self {
        Self::Observed(Arc::new(observation))
    }
}

impl Fact {
    pub const FORMAT: i16 = 2;

    /// What it says of its object, in whichever format it was written. `None` for a link.
    pub fn observation(&self) -> Option<Arc<Observation>> {
        match &self.says {
            Statement::Observed(observation) => Some(observation.clone()),
            other => compat::observation_in(other).map(Arc::new),
        }
    }

    /// For a decoder, which makes only facts of today's format.
    pub fn observation_mut(&mut self) -> Option<&mut Observation> {
        if let Statement::Observed(observation) = &mut self.says { Some(Arc::make_mut(observation)) } else { None }
    }

    /// The links that carry `reference` from an object to the peers that it names, as from a checkout to its payment.
    pub fn links_from(object: &Observation, reference: &Text, at: Time) -> Vec<Self> {
        let mut links = Vec::new();
        for (column, value) in object.now.values.iter() {
            if let (Some(Link::Peer(kind)), Some(ColumnValue::Id(id))) = (column.link, value) {
                let says = Statement::Reference { kind, reference: reference.clone() };
                links.push(Self { id: id.clone(), at, sequence: None, says });
            }
        }
        links
    }

    /// The object that this fact is about. Charges share the ids of payments.
    pub fn key(&self) -> Key {
        let kind = match &self.says {
            Statement::Observed(observation) => observation.now.kind(),
            Statement::Reference { kind, .. } | Statement::Accepted { kind, .. } | Statement::Page { kind, .. } => {
                *kind
            }
            Statement::Supplement { values, .. } => values.kind(),
            Statement::InvoicePayment { .. } => Kind::Invoice,
            other => compat::kind_in(other),
        };
        Key { kind, id: self.id.clone() }
    }

    /// The payment or charge that the object belongs to.
    pub fn parent_id(&self) -> Option<&Id> {
        match &self.says {
            Statement::Observed(observation) => observation.parent.as_ref().map(Parent::id),
            other => compat::parent_id_in(other),
        }
    }

    /// The object and its parent. Facts that share a key are one aggregate, and are folded together.
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        [self.key()].into_iter().chain(self.parent_id().map(Key::payment))
    }

    pub fn customer_id(&self) -> Option<&Id> {
        match &self.says {
            Statement::Observed(observation) => {
                observation.now.values.find(|column| column.link == Some(Link::Customer))
            }
            other => compat::customer_id_in(other),
        }
    }

    /// What every observation has, whatever its kind. `None` for a link.
    pub fn shared(&mut self) -> Option<Shared<'_>> {
        match &mut self.says {
            Statement::Observed(observation) => {
                let Observation { occasion, common, now, .. } = Arc::make_mut(observation);
                Some(Shared { occasion, common, currency: now.values.currency() })
            }
            other => compat::shared_in(other),
        }
    }

    /// The connected account that the object is in.
    pub fn account(&self) -> Option<&Id> {
        match &self.says {
            Statement::Observed(observation) => observation.common.account.as_ref(),
            other => compat::account_in(other),
        }
    }

    pub fn is_link(&self) -> bool {
        use Statement::{Accepted, InvoicePayment, Page, Reference, Supplement};
        matches!(
            self.says,
            Reference { .. } | InvoicePayment { .. } | Supplement { .. } | Accepted { .. } | Page { .. }
        )
    }
}
