//! Subscriptions, the agreements that came before them, and invoices.

use chrono::TimeDelta;
use hookfold_machines::{
    Amount, Fact, Id, Text, Time,
    evidence::Reversal,
    kind,
    lifecycle::{InvoiceState, SubscriptionState},
};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    money::Money,
    resource::Resource,
    tables::{INVOICE, SUBSCRIPTION},
};
use crate::{DecodeError, json, money::Quoted};

pub(super) const KEPT: &str = "
    id status amount plan_id quantity subscriber payer_id billing_info next_billing_time agreement_details
    next_billing_date status_update_time start_time invoice total_amount payments transactions transaction_id payment_id
    paid_amount paypal cycle_executions tenure_type cycles_completed failed_payments_count last_payment payer
    payer_info number detail invoice_number other";

#[derive(Deserialize)]
struct Subscription {
    id: Id,
    plan_id: Option<Id>,
    quantity: Option<Quoted>,
    subscriber: Option<Subscriber>,
    /// In an agreement.
    payer: Option<Payer>,
    billing_info: Option<Billing>,
    agreement_details: Option<Billing>,
    start_time: Option<Time>,
    status_update_time: Option<Time>,
}

#[derive(Deserialize)]
struct Subscriber {
    payer_id: Option<Id>,
}

#[derive(Deserialize)]
struct Payer {
    payer_info: Option<Subscriber>,
}

#[derive(Default, Deserialize)]
struct Billing {
    next_billing_time: Option<Time>,
    /// In an agreement.
    next_billing_date: Option<Time>,
    cycle_executions: Option<Vec<Cycles>>,
    /// In a row. A payment that succeeds resets it.
    failed_payments_count: Option<Amount>,
    last_payment: Option<LastPayment>,
}

#[derive(Deserialize)]
struct Cycles {
    tenure_type: Text,
    /// A cycle counts from its start.
    cycles_completed: Amount,
}

#[derive(Deserialize)]
struct LastPayment {
    amount: Option<Money>,
}

impl Billing {
    /// Until a trial's first cycle has begun, PayPal names its start as the next billing, and corrects that with no event.
    fn trial_end(&self, start: Time) -> Option<Time> {
        let has_begun = self.cycle_executions.iter().flatten().any(|cycles| cycles.cycles_completed > Amount::ZERO);
        let shortest = if has_begun { TimeDelta::seconds(1) } else { TimeDelta::days(1) };
        self.next_billing().filter(|next| next.get() - start.get() >= shortest)
    }

    fn next_billing(&self) -> Option<Time> {
        self.next_billing_time.or(self.next_billing_date)
    }

    fn is_in_free_trial(&self) -> bool {
        let cycles = self.cycle_executions.as_deref().unwrap_or_default();
        let is_trial = |cycles: &Cycles| cycles.tenure_type.as_str() == "TRIAL";
        let (_, paid) = Money::read(self.last_payment.as_ref().and_then(|payment| payment.amount.as_ref()));
        let has_paid = paid > Some(Amount::ZERO);
        !has_paid
            && cycles.iter().any(is_trial)
            && cycles.iter().all(|it| is_trial(it) || it.cycles_completed == Amount::ZERO)
    }
}

pub(super) fn subscription(resource: &Resource) -> Result<Vec<Fact>, DecodeError> {
    let subscription: Subscription = resource.parse()?;
    let billing = subscription.billing_info.or(subscription.agreement_details).unwrap_or_default();
    // An activation may still show the failures that had suspended it.
    let is_owing = billing.failed_payments_count > Some(Amount::ZERO) && !resource.event_type.ends_with("ACTIVATED");
    let state = match SUBSCRIPTION.get(&resource.status_name()) {
        Some(SubscriptionState::Active) if is_owing => Some(SubscriptionState::PastDue),
        Some(SubscriptionState::Active) if billing.is_in_free_trial() => Some(SubscriptionState::Trialing),
        state => state,
    };
    let has_ended = matches!(state, Some(SubscriptionState::Canceled | SubscriptionState::Expired));
    let subscriber = subscription.subscriber.or(subscription.payer.and_then(|payer| payer.payer_info));
    let is_in_trial = state == Some(SubscriptionState::Trialing);
    let trial_end = billing.trial_end(subscription.start_time.unwrap_or(resource.stamp.at)).filter(|_| is_in_trial);
    let columns = kind::Subscription::new(state, resource.status.as_ref())
        .customer_id(subscriber.and_then(|subscriber| subscriber.payer_id))
        .plan_id(subscription.plan_id)
        .quantity(subscription.quantity.map(|it| it.0))
        .current_period_end(if is_in_trial { trial_end } else { billing.next_billing() })
        .trial_end(trial_end)
        .ended_at(if has_ended { subscription.status_update_time } else { None });
    Ok(vec![resource.stamp.fact(subscription.id, resource.stamp.observe(columns))])
}

#[derive(Deserialize)]
struct Nested<'a> {
    #[serde(borrow)]
    invoice: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Invoice {
    id: Id,
    status: Text,
    /// The second generation has it under `detail`.
    number: Option<Text>,
    detail: Option<Detail>,
    amount: Option<Money>,
    total_amount: Option<Money>,
    paid_amount: Option<PaidBy>,
    payments: Option<Payments>,
}

#[derive(Deserialize)]
struct Detail {
    invoice_number: Option<Text>,
}

#[derive(Default, Deserialize)]
struct PaidBy {
    paypal: Option<Money>,
    /// Such as cash, recorded by hand.
    other: Option<Money>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "readable payments were expected")]
enum Payments {
    First(Vec<Paid>),
    Second {
        paid_amount: Option<Money>,
        #[serde(default)]
        transactions: Vec<Paid>,
    },
}

#[derive(Deserialize)]
struct Paid {
    payment_id: Option<Id>,
    transaction_id: Option<Id>,
}

pub(super) fn invoice(resource: &Resource) -> Result<Vec<Fact>, DecodeError> {
    let invoice: Invoice = match resource.parse::<Nested>()?.invoice {
        Some(nested) => json::parse(nested.get(), "resource.invoice")?,
        None => resource.parse()?,
    };
    let (parts_paid, payments) = match invoice.payments {
        Some(Payments::Second { paid_amount, transactions }) => ([paid_amount, None], transactions),
        Some(Payments::First(payments)) => {
            let PaidBy { paypal, other } = invoice.paid_amount.unwrap_or_default();
            ([paypal, other], payments)
        }
        None => ([None, None], Vec::new()),
    };
    let mut amount_paid = None;
    for part in &parts_paid {
        if let (_, Some(amount)) = Money::read(part.as_ref()) {
            amount_paid = Amount::try_from(amount_paid.map_or(0, i128::from) + i128::from(amount)).ok();
        }
    }
    let (currency, amount_due) = Money::read(invoice.amount.or(invoice.total_amount).as_ref());
    let was_never_paid =
        invoice.status.as_str().ends_with("REFUNDED") && amount_paid.is_some() && amount_paid < amount_due;
    let state = if was_never_paid { Some(InvoiceState::Open) } else { INVOICE.get(invoice.status.as_str()) };
    let columns = kind::Invoice::new(state, Some(&invoice.status))
        .payment_ids(Some(payments.into_iter().filter_map(|paid| paid.payment_id.or(paid.transaction_id)).collect()))
        .currency(currency)
        .amount_due(amount_due)
        .amount_paid(amount_paid)
        // A payment that was recorded by hand can be deleted.
        .reversal(Some(Reversal::Reopened));
    let mut observation = resource.stamp.observe(columns);
    let number = invoice.detail.and_then(|detail| detail.invoice_number).or(invoice.number);
    observation.common.reference = observation.common.reference.or(number);
    Ok(vec![resource.stamp.fact(invoice.id, observation)])
}
