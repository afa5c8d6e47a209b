//! An observation of format 1, and how [`Fact`] reads one without converting it.

use serde::{Deserialize, Serialize};

use super::details::{Checkout, Details, InputOf};
use crate::{Common, Coverage, Fact, Id, Kind, Occasion, Parent, Shared, Statement, Text, Time};

#[deprecated = "use `Observation`"]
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

#[deprecated = "use `Image`"]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct View<D: Details> {
    /// `None` if the provider's status is one that we do not know.
    pub input: Option<InputOf<D>>,
    pub provider_status: Option<Text>,
    pub details: D,
}

impl Fact {
    #[doc(hidden)]
    #[deprecated = "use `Fact::links_from`"]
    pub fn reference_links(checkout: &Checkout, reference: Option<&Text>, at: Time) -> Vec<Self> {
        let link = |(kind, id): (Kind, &Option<Id>)| {
            let says = Statement::Reference { kind, reference: reference?.clone() };
            Some(Self { id: id.clone()?, at, sequence: None, says })
        };
        let targets = [(Kind::Payment, &checkout.payment_id), (Kind::Subscription, &checkout.subscription_id)];
        targets.into_iter().filter_map(link).collect()
    }
}

pub(crate) fn is_false(flag: &bool) -> bool {
    !flag
}

pub(crate) fn kind_in(statement: &Statement) -> Kind {
    match statement {
        Statement::Observed(observation) => observation.now.kind(),
        Statement::Reference { kind, .. } | Statement::Accepted { kind, .. } | Statement::Page { kind, .. } => *kind,
        Statement::Supplement { values, .. } => values.kind(),
        Statement::Payment(_) | Statement::Charge { .. } => Kind::Payment,
        Statement::Refund { .. } => Kind::Refund,
        Statement::Dispute { .. } => Kind::Dispute,
        Statement::Subscription(_) => Kind::Subscription,
        Statement::Invoice(_) | Statement::InvoicePayment { .. } => Kind::Invoice,
        Statement::Checkout(_) => Kind::Checkout,
    }
}

pub(crate) fn parent_id_in(statement: &Statement) -> Option<&Id> {
    match statement {
        Statement::Charge { payment_id, .. } => payment_id.as_ref(),
        Statement::Refund { of, .. } | Statement::Dispute { of, .. } => of.as_ref().map(Parent::id),
        _ => None,
    }
}

pub(crate) fn customer_id_in(statement: &Statement) -> Option<&Id> {
    match statement {
        Statement::Payment(snapshot) | Statement::Charge { snapshot, .. } => snapshot.now.details.customer_id.as_ref(),
        Statement::Subscription(snapshot) => snapshot.now.details.customer_id.as_ref(),
        Statement::Invoice(snapshot) => snapshot.now.details.customer_id.as_ref(),
        Statement::Checkout(snapshot) => snapshot.now.details.customer_id.as_ref(),
        _ => None,
    }
}

/// Evaluates `$result` for the snapshot in a statement, whatever its kind.
macro_rules! with_snapshot {
    ($statement:expr, |$snapshot:ident| $result:expr) => {
        match $statement {
            Statement::Payment($snapshot) | Statement::Charge { snapshot: $snapshot, .. } => $result,
            Statement::Refund { snapshot: $snapshot, .. } => $result,
            Statement::Dispute { snapshot: $snapshot, .. } => $result,
            Statement::Subscription($snapshot) => $result,
            Statement::Invoice($snapshot) => $result,
            Statement::Checkout($snapshot) => $result,
            _ => None,
        }
    };
}

pub(crate) fn account_in(statement: &Statement) -> Option<&Id> {
    with_snapshot!(statement, |snapshot| snapshot.common.account.as_ref())
}

pub(crate) fn shared_in(statement: &mut Statement) -> Option<Shared<'_>> {
    with_snapshot!(statement, |snapshot| Some(Shared {
        occasion: &mut snapshot.occasion,
        common: &mut snapshot.common,
        currency: snapshot.now.details.currency.as_ref(),
    }))
}
