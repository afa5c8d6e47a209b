//! Invoices, and the InvoicePayments that link them to payments from basil on.

use hookfold_machines::{
    Amount, Currency, Id, Image, Lines, Metadata, Statement, Text, Time, kind, lifecycle::InvoiceState,
};
use serde::Deserialize;

use super::{
    api::INVOICE_LINES,
    lines::{self, Part},
    object::{Context, Link, List, Object, Said},
    tables::INVOICE,
};
use crate::{DecodeError, Meaning};

pub(super) const KEPT: &str = "
    id created status paid forgiven currency amount_due amount_paid customer invoice charge payment_intent
    subscription payment payments billing_reason attempt_count next_payment_attempt status_transitions paid_at
    period_start period_end date parent subscription_details subtotal total tax total_taxes total_tax_amounts
    total_discount_amounts customer_address country";

const LINES: &str = "lines";

pub(super) fn decode(event: &Context) -> Result<Said, DecodeError> {
    let invoice: Invoice = event.parse()?;
    let lines = event.object.get(LINES).map(lines::of_invoice).transpose()?;
    // A draft's lines can still change, so its pages might not fit together.
    let is_draft = invoice.status.as_ref().is_some_and(|status| matches!(status.as_str(), "draft" | "deleted"));
    let lacks_lines = !is_draft && lines.as_ref().is_some_and(|lines| lines.has_more);
    let list = lacks_lines.then(|| event.list(INVOICE_LINES, &invoice.id));
    let mut says = event.observe(&invoice)?;
    says.now.values.set(kind::Invoice::SUBTOTAL, invoice.subtotal(lines.as_ref(), event));
    let says = says.with_lines(lines);
    let mut facts = vec![event.fact(invoice.id.clone(), says)];

    // No payment names its subscription.
    if let Some(subscription_id) = invoice.subscription_id() {
        let payment = kind::Payment::new(None, None).subscription_id(Some(subscription_id));
        let link = |payment_id| event.fact(payment_id, Statement::supplement(payment.clone(), None));
        facts.extend(invoice.payment_ids().into_iter().map(link));
    }
    Ok(Said { meaning: Meaning::Facts(facts), list })
}

pub(super) fn payment(event: &Context) -> Result<Meaning, DecodeError> {
    let link: InvoicePayment = event.parse()?;
    let invoice_id = link.invoice.id().ok_or_else(|| DecodeError::missing("data.object.invoice"))?;
    Ok(match link.payment.id() {
        Some(payment_id) => Meaning::Facts(vec![event.fact(invoice_id, Statement::InvoicePayment { payment_id })]),
        // It was paid outside Stripe.
        None => Meaning::UNTRACKED,
    })
}

#[derive(Deserialize)]
struct InvoicePayment {
    #[serde(default)]
    invoice: Link,
    payment: Payment,
}

#[derive(Deserialize)]
struct Payment {
    #[serde(default)]
    payment_intent: Link,
    #[serde(default)]
    charge: Link,
}

impl Payment {
    fn id(&self) -> Option<Id> {
        self.payment_intent.id().or(self.charge.id())
    }
}

#[derive(Deserialize)]
struct Invoice {
    id: Id,
    /// Before late 2018 there are only the two flags.
    status: Option<Text>,
    paid: Option<bool>,
    forgiven: Option<bool>,
    currency: Option<Currency>,
    amount_due: Option<Amount>,
    amount_paid: Option<Amount>,
    billing_reason: Option<Text>,
    attempt_count: Option<Amount>,
    next_payment_attempt: Option<Time>,
    status_transitions: Option<StatusTransitions>,
    period_start: Option<Time>,
    period_end: Option<Time>,
    #[serde(default)]
    customer: Link,
    /// Basil replaced these three with `parent` and `payments`.
    #[serde(default)]
    subscription: Link,
    #[serde(default)]
    payment_intent: Link,
    #[serde(default)]
    charge: Link,
    parent: Option<InvoiceParent>,
    payments: Option<List<InvoicePayment>>,
    metadata: Option<Metadata>,
    created: Option<Time>,
    date: Option<Time>,
    subtotal: Option<i64>,
    total: Option<i64>,
    amount_shipping: Option<i64>,
    /// Missing before mid-2020.
    total_discount_amounts: Option<Vec<Part>>,
    /// The total tax has had these three forms, in this order.
    tax: Option<i64>,
    total_tax_amounts: Option<Vec<Part>>,
    total_taxes: Option<Vec<Part>>,
    customer_address: Option<Address>,
}

#[derive(Deserialize)]
struct Address {
    country: Option<Text>,
}

#[derive(Deserialize)]
struct StatusTransitions {
    paid_at: Option<Time>,
}

#[derive(Deserialize)]
struct InvoiceParent {
    subscription_details: Option<SubscriptionDetails>,
}

#[derive(Deserialize)]
struct SubscriptionDetails {
    #[serde(default)]
    subscription: Link,
}

impl Invoice {
    fn subscription_id(&self) -> Option<Id> {
        self.subscription.id().or_else(|| self.parent.as_ref()?.subscription_details.as_ref()?.subscription.id())
    }

    fn taxes(&self) -> &[Part] {
        Part::either(&self.total_taxes, &self.total_tax_amounts).unwrap_or_default()
    }

    /// An invoice with no tax has a null or an empty list. But so has one that release 0.1.0 reduced, without its lines.
    fn tax(&self, context: &Context) -> Option<i64> {
        match self.taxes() {
            [] => self.tax.or(context.object.get(LINES).map(|_| 0)),
            taxes => Part::sum(taxes),
        }
    }

    fn discount(&self, context: &Context) -> Option<i64> {
        if let Some(discounts) = &self.total_discount_amounts {
            return Part::sum(discounts);
        }
        self.subtotal?.checked_add(self.added_tax(context)?)?.checked_sub(self.total?)
    }

    fn added_tax(&self, context: &Context) -> Option<i64> {
        self.tax(context)?.checked_sub(Part::sum_included(self.taxes())?)
    }

    /// Before all discounts. Stripe's own is after those on single items, which its list of discounts has too.
    fn subtotal(&self, lines: Option<&Lines>, context: &Context) -> Option<i64> {
        let stated = self.subtotal?;
        let discount = self.total_discount_amounts.as_deref().and_then(Part::sum).unwrap_or(0).max(0);
        let gross = match lines.filter(|lines| !lines.has_more && !lines.listed.is_empty()) {
            Some(lines) => lines.listed.iter().try_fold(0_i64, |sum, line| sum.checked_add(line.amount?)),
            None => self.total.and_then(|total| {
                total
                    .checked_add(discount)?
                    .checked_sub(self.added_tax(context).unwrap_or(0))?
                    .checked_sub(self.amount_shipping.unwrap_or(0))
            }),
        };
        Some(gross.map_or(stated, |gross| gross.clamp(stated, stated.saturating_add(discount))))
    }

    fn payment_ids(&self) -> Vec<Id> {
        let listed = self.payments.iter().flat_map(|list| &list.data).filter_map(|link| link.payment.id());
        listed.chain(self.payment_intent.id().or(self.charge.id())).collect()
    }
}

impl Object for Invoice {
    fn image(&self, event_type: &str, context: &Context) -> Result<Image, DecodeError> {
        let input = match self.status.as_ref().map(Text::as_str) {
            // A deleted invoice still says `draft`.
            Some("draft" | "deleted") | None if event_type == "invoice.deleted" => Some(InvoiceState::Deleted),
            Some(status) => INVOICE.get(status),
            None if self.paid == Some(true) => Some(InvoiceState::Paid),
            None if self.forgiven == Some(true) => Some(InvoiceState::Uncollectible),
            None => self.paid.map(|_| InvoiceState::Open),
        };
        let has_failed =
            event_type == "invoice.payment_failed" || self.attempt_count.is_some_and(|count| count.get() > 1);
        let invoice = kind::Invoice::new(input, self.status.as_ref())
            .customer_id(self.customer.id())
            .subscription_id(self.subscription_id())
            .payment_ids(Some(self.payment_ids()))
            .currency(self.currency.clone())
            .amount_due(self.amount_due)
            .amount_paid(self.amount_paid)
            .billing_reason(self.billing_reason.clone())
            .attempt_count(self.attempt_count)
            .next_attempt_at(self.next_payment_attempt)
            .paid_at(self.status_transitions.as_ref().and_then(|times| times.paid_at))
            .period_start(self.period_start)
            .period_end(self.period_end)
            .discount(self.discount(context))
            .tax(self.tax(context))
            .total(self.total)
            .country(self.customer_address.as_ref().and_then(|address| address.country.clone()))
            .payment_failed(has_failed.then_some(true));
        Ok(invoice.into())
    }

    fn metadata(&self) -> Option<&Metadata> {
        self.metadata.as_ref()
    }

    fn created(&self) -> Option<Time> {
        self.created.or(self.date)
    }
}
