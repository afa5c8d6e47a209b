use hookfold_machines::{
    Amount, Currency, Fact, Id, Metadata, Occasion, Statement, Text, Time, View, details::Checkout,
    lifecycle::CheckoutState,
};
use serde::Deserialize;

use super::object::{Context, Link, Object};
use crate::{DecodeError, Meaning};

pub(super) fn decode(event: &Context) -> Result<Meaning, DecodeError> {
    let session: Session = event.parse()?;
    let mut snapshot = event.snapshot(&session)?;
    // A session whose payment failed still looks like this, so only its own events may speak for it.
    if snapshot.occasion == Occasion::Fetched && snapshot.now.input == Some(CheckoutState::Completed) {
        snapshot.occasion = Occasion::Copy;
    }
    let reference = session.client_reference_id.filter(|reference| !reference.as_str().is_empty());
    let links = Fact::reference_links(&snapshot.now.details, reference.as_ref(), event.at);
    snapshot.common.reference = reference.or(snapshot.common.reference);
    Ok(Meaning::Facts([event.fact(session.id, Statement::Checkout(snapshot))].into_iter().chain(links).collect()))
}

#[derive(Deserialize)]
struct Session {
    id: Id,
    /// Missing before November 2021.
    status: Option<Text>,
    payment_status: Option<Text>,
    client_reference_id: Option<Text>,
    currency: Option<Currency>,
    amount_total: Option<Amount>,
    #[serde(default)]
    customer: Link,
    #[serde(default)]
    payment_intent: Link,
    #[serde(default)]
    subscription: Link,
    metadata: Option<Metadata>,
    created: Option<Time>,
}

impl Object for Session {
    type Details = Checkout;

    const STEPS: &[&str] = &[
        "checkout.session.completed",
        "checkout.session.async_payment_succeeded",
        "checkout.session.async_payment_failed",
        "checkout.session.expired",
    ];

    fn view(&self, event_type: &str) -> Result<View<Checkout>, DecodeError> {
        let status = match (&self.status, event_type) {
            (Some(status), _) => status.as_str(),
            (None, "checkout.session.expired") => "expired",
            (None, _) => "complete",
        };
        let input = match (status, self.payment_status.as_ref().map(Text::as_str)) {
            ("open", _) => Some(CheckoutState::Open),
            ("expired", _) => Some(CheckoutState::Expired),
            // A session whose payment failed still says `complete` and `unpaid`.
            ("complete", _) if event_type == "checkout.session.async_payment_failed" => Some(CheckoutState::Failed),
            ("complete", Some("unpaid")) => Some(CheckoutState::Completed),
            // Before there was a `payment_status`, a session was only complete once it was paid.
            ("complete", Some("paid" | "no_payment_required") | None) => Some(CheckoutState::Paid),
            _ => None,
        };
        let details = Checkout {
            customer_id: self.customer.id(),
            payment_id: self.payment_intent.id(),
            subscription_id: self.subscription.id(),
            currency: self.currency.clone(),
            amount: self.amount_total,
        };
        Ok(View { input, provider_status: self.status.clone(), details })
    }

    fn metadata(&self) -> Option<&Metadata> {
        self.metadata.as_ref()
    }

    fn created(&self) -> Option<Time> {
        self.created
    }
}
