use hookfold_machines::{Amount, Currency, Id, Metadata, Statement, Text, Time, View, details, lifecycle::RefundState};
use serde::Deserialize;

use super::object::{Context, Link, Object, parent};
use crate::{DecodeError, Meaning};

pub(super) fn decode(event: &Context) -> Result<Meaning, DecodeError> {
    let refund: Refund = event.parse()?;
    let of = parent(refund.payment_intent.id(), refund.charge.id());
    let says = Statement::Refund {
        of,
        may_be_hold: event.holds_are_refunds,
        may_be_dispute: false,
        snapshot: event.snapshot(&refund)?,
    };
    let id = refund.id.ok_or_else(|| DecodeError::missing("data.object.id"))?;
    Ok(Meaning::Facts(vec![event.fact(id, says)]))
}

#[derive(Deserialize)]
pub(super) struct Refund {
    /// The refunds inside the oldest charges have none.
    pub id: Option<Id>,
    status: Option<Text>,
    currency: Option<Currency>,
    amount: Option<Amount>,
    #[serde(default)]
    payment_intent: Link,
    #[serde(default)]
    charge: Link,
    metadata: Option<Metadata>,
    created: Option<Time>,
}

impl Object for Refund {
    type Details = details::Refund;

    const STEPS: &[&str] = &["refund.failed"];

    fn view(&self, _: &str) -> Result<View<details::Refund>, DecodeError> {
        let input = match self.status.as_ref().map(Text::as_str) {
            Some("pending" | "requires_action") => Some(RefundState::Pending),
            // Before refunds had a status, they could only succeed.
            Some("succeeded") | None => Some(RefundState::Succeeded),
            Some("failed") => Some(RefundState::Failed),
            Some("canceled") => Some(RefundState::Canceled),
            Some(_) => None,
        };
        let details = details::Refund { currency: self.currency.clone(), amount: self.amount };
        Ok(View { input, provider_status: self.status.clone(), details })
    }

    fn metadata(&self) -> Option<&Metadata> {
        self.metadata.as_ref()
    }

    fn created(&self) -> Option<Time> {
        self.created
    }
}
