//! An invoice, from its draft to its end.

use serde_json::{Value, json};

use super::{
    catalog::{Discount, share},
    customer::Customer,
    line::{Line, Sums},
    payment::Payment,
    stripe::Stripe,
    subscription::{Pause, Subscription},
};
use crate::{
    calendar::{HOUR, Period},
    json::{PAGE, first_page, with},
    stripe::ApiVersion,
};

/// Stripe leaves anything smaller on the customer's balance.
const MINIMUM_CHARGE: i64 = 50;

pub struct Invoice {
    pub created: i64,
    /// From its finalization on, if anything is due.
    pub payment: Option<Payment>,
    id: String,
    /// The fields that never change.
    fixed: Value,
    status: &'static str,
    number: Option<String>,
    amount_due: i64,
    ending_balance: i64,
    auto_advance: bool,
    attempt_count: i64,
    next_payment_attempt: Option<i64>,
    finalized_at: Option<i64>,
    /// When it was paid, voided or marked uncollectible.
    closed_at: Option<i64>,
}

impl Invoice {
    /// The subscription's latest invoice. Its own period is the one in which its invoice items were gathered.
    pub fn draft(
        stripe: &mut Stripe,
        subscription: &Subscription,
        billing_reason: &str,
        period: Period,
        mut lines: Vec<Line>,
    ) -> Self {
        let Subscription { latest_invoice: id, customer, .. } = subscription;
        if let Some(discount) = &subscription.discount {
            spread(discount, &mut lines);
        }
        let sums = lines.iter().map(|line| line.sums(subscription)).fold(Sums::default(), Sums::plus);
        let lines: Vec<_> = lines.iter().map(|line| line.to_json(subscription, stripe.version)).collect();
        let total = sums.excluding_tax() + sums.tax;
        let fields = json!({
            "id": id, "object": "invoice", "billing_reason": billing_reason, "created": stripe.now, "due_date": null,
            "customer_name": customer.name, "customer_email": customer.email, "customer_address": customer.address,
            "period_start": period.start, "period_end": period.end, "starting_balance": customer.balance,
            "lines": first_page(&lines, format!("/v1/invoices/{id}/lines")),
            "subtotal": sums.amount, "subtotal_excluding_tax": sums.amount - sums.inclusive_tax,
            "total": total, "total_excluding_tax": sums.excluding_tax(),
            "total_discount_amounts": sums.discount_amounts(subscription),
            "total_pretax_credit_amounts": sums.pretax_credit_amounts(subscription),
        });
        let fields = with(fields, versioned_fields(subscription, &sums, stripe.version));
        if lines.len() > PAGE {
            stripe.year.invoice_lines.insert(id.clone(), lines);
        }
        let owed = total + customer.balance;
        let amount_due = if owed < MINIMUM_CHARGE { 0 } else { owed };
        let auto_advance = subscription.pause != Some(Pause::KeepAsDraft);
        Self {
            created: stripe.now,
            payment: None,
            id: id.clone(),
            fixed: with(subscription.terms(stripe.version), fields),
            status: "draft",
            number: None,
            amount_due,
            ending_balance: owed - amount_due,
            auto_advance,
            attempt_count: 0,
            next_payment_attempt: subscription.pause.is_none().then_some(stripe.now + HOUR),
            finalized_at: None,
            closed_at: None,
        }
    }

    /// With nothing due, the invoice is paid at once.
    pub fn finalize(&mut self, stripe: &mut Stripe, customer: &mut Customer) {
        self.status = "open";
        self.number = Some(customer.next_invoice_number());
        self.finalized_at = Some(stripe.now);
        self.next_payment_attempt = self.next_payment_attempt.and(Some(stripe.now));
        customer.balance = self.ending_balance;
        match self.amount_due {
            0 => self.close(stripe, "paid"),
            amount => self.payment = Some(Payment::new(stripe, customer, &self.id, amount)),
        }
    }

    pub fn decline(&mut self, stripe: &mut Stripe, next_payment_attempt: Option<i64>) {
        if let Some(payment) = &mut self.payment {
            payment.decline(stripe);
        }
        self.attempt_count += 1;
        self.next_payment_attempt = next_payment_attempt;
        self.auto_advance = next_payment_attempt.is_some();
        self.emit(stripe, "invoice.payment_failed");
    }

    pub fn pay(&mut self, stripe: &mut Stripe) {
        if let Some(payment) = &mut self.payment {
            payment.succeed(stripe);
            self.attempt_count += 1;
            self.close(stripe, "paid");
        }
        self.emit(stripe, "invoice.paid");
        if let Some(payment) = &self.payment {
            let link = json!({
                "id": stripe.dice.id("inpay"), "object": "invoice_payment", "status": "paid", "invoice": self.id,
                "amount_requested": self.amount_due, "amount_paid": self.amount_due, "is_default": true,
                "currency": payment.currency.code(), "created": self.finalized_at, "livemode": true,
                "payment": {"type": "payment_intent", "payment_intent": payment.id},
                "status_transitions": {"canceled_at": null, "paid_at": self.closed_at},
            });
            stripe.emit_since_basil("invoice_payment.paid", &link);
        }
    }

    pub fn void(&mut self, stripe: &mut Stripe) {
        self.close(stripe, "void");
        self.emit(stripe, "invoice.voided");
    }

    pub fn mark_uncollectible(&mut self, stripe: &mut Stripe) {
        self.close(stripe, "uncollectible");
        self.emit(stripe, "invoice.marked_uncollectible");
    }

    fn close(&mut self, stripe: &Stripe, status: &'static str) {
        self.status = status;
        self.closed_at = Some(stripe.now);
        self.auto_advance = false;
        self.next_payment_attempt = None;
    }

    pub fn emit(&self, stripe: &mut Stripe, event_type: &str) {
        stripe.emit(event_type, &self.to_json(stripe.version));
    }

    fn to_json(&self, version: ApiVersion) -> Value {
        let is_paid = self.status == "paid";
        let amount_paid = if is_paid { self.amount_due } else { 0 };
        let became = |status| self.closed_at.filter(|_| self.status == status);
        let fields = json!({
            "status": self.status, "number": self.number, "amount_due": self.amount_due, "amount_paid": amount_paid,
            "amount_remaining": self.amount_due - amount_paid, "auto_advance": self.auto_advance,
            "ending_balance": self.finalized_at.map(|_| self.ending_balance), "effective_at": self.finalized_at,
            "attempted": is_paid || self.attempt_count > 0, "attempt_count": self.attempt_count,
            "next_payment_attempt": self.next_payment_attempt,
            "status_transitions": {
                "finalized_at": self.finalized_at, "paid_at": became("paid"), "voided_at": became("void"),
                "marked_uncollectible_at": became("uncollectible"),
            },
        });
        let (invoice, payment) = (with(self.fixed.clone(), fields), self.payment.as_ref());
        match version {
            ApiVersion::Of2020 | ApiVersion::Acacia => {
                let links = json!({
                    "paid": is_paid, "payment_intent": payment.map(|payment| &payment.id),
                    "charge": payment.and_then(|payment| payment.latest_charge.as_ref()),
                });
                with(invoice, links)
            }
            ApiVersion::Basil => invoice,
        }
    }
}

/// Shares the discount among the discountable lines by their amounts, so that the parts add up to it.
fn spread(discount: &Discount, lines: &mut [Line]) {
    let mut amount_left = lines.iter().filter(|line| !line.proration).map(|line| line.amount).sum();
    let mut discount_left = discount.on(amount_left);
    for line in lines.iter_mut().filter(|line| !line.proration && line.amount > 0) {
        line.discount = share(discount_left, line.amount, amount_left);
        discount_left -= line.discount;
        amount_left -= line.amount;
    }
}

fn versioned_fields(subscription: &Subscription, sums: &Sums, version: ApiVersion) -> Value {
    let taxes = sums.taxes(subscription, version);
    match version {
        ApiVersion::Of2020 | ApiVersion::Acacia => json!({
            "subscription": subscription.id, "subscription_details": {"metadata": {}}, "paid_out_of_band": false,
            "tax": subscription.tax_rate.as_ref().map(|_| sums.tax), "total_tax_amounts": taxes,
        }),
        ApiVersion::Basil => json!({
            "parent": {
                "type": "subscription_details", "quote_details": null,
                "subscription_details": {"subscription": subscription.id, "metadata": {}},
            },
            "total_taxes": taxes, "amount_overpaid": 0,
        }),
    }
}
