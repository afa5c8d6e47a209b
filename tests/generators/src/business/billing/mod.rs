//! One subscription through the year: what the customer does, and what Stripe does in turn.

mod changes;
mod renewal;
mod signup;

use serde_json::{Value, json};

use super::{
    dispute::{Verdict, chargeback},
    invoice::Invoice,
    line::Line,
    payment::Payment,
    stripe::Stripe,
    subscription::Subscription,
    truth::Timeline,
};
use crate::calendar::{END, HOUR, Period, midnight};

pub use changes::Proration;
pub use renewal::Dunning;
pub use signup::Signup;

pub struct Billing<'a> {
    stripe: &'a mut Stripe,
    subscription: Subscription,
    /// The subscription as its last event had it.
    told: Value,
    /// The current period ends this many periods after the anchor, so that a short month does not shift the next.
    periods: i64,
    /// False in a trial, and from a pause until a period is billed again.
    is_billed: bool,
    /// Invoice items for the next invoice, oldest first.
    pending: Vec<Line>,
    /// The lines that billed the current seats, if any have.
    debits: Option<Value>,
    last_payment: Option<Payment>,
    timeline: Timeline,
}

impl Billing<'_> {
    /// Lets between `low` and `high` days pass, with the renewals that fall in them.
    pub fn wait(mut self, low: i64, high: i64) -> Self {
        let until = self.stripe.in_days(low, high);
        while self.is_live() && midnight(self.subscription.period.end) <= until {
            self = self.renew();
        }
        // A renewal on the last day goes first, so that nobody acts while an invoice is a draft.
        self.stripe.now = until.max(self.stripe.now + 60);
        self
    }

    /// Renews until a period has begun in `month` or later.
    pub fn renew_into(mut self, month: i64) -> Self {
        while self.is_live() && self.subscription.period.start < Period::month(month).start {
            self = self.renew();
        }
        self
    }

    /// Refunds a percentage of what is left of the last payment.
    pub fn refund(mut self, low: i64, high: i64) -> Self {
        let percent = self.stripe.dice.between(low, high);
        if let Some(payment) = &mut self.last_payment {
            payment.refund(self.stripe, percent);
        }
        self
    }

    /// Disputes the last payment. The subscription goes on meanwhile.
    pub fn dispute(mut self, verdict: Verdict) -> Self {
        let now = self.stripe.now;
        if let Some(payment) = self.last_payment.take() {
            chargeback(self.stripe, &payment, verdict);
        }
        self.stripe.now = now;
        self
    }

    /// Renews to the end of the story.
    pub fn finish(mut self) {
        while self.is_live() && self.subscription.period.end + HOUR < END {
            self = self.renew();
        }
        self.stripe.truth.timelines.push(self.timeline);
    }

    fn is_live(&self) -> bool {
        self.subscription.ended_at.is_none()
    }

    /// Notes the MRR from now on, and sends the subscription's event.
    fn announce(&mut self, event_type: &str) {
        let mrr = if self.is_billed && self.is_live() { self.subscription.monthly_value() } else { 0 };
        self.timeline.steps.push((self.stripe.now, mrr));
        let object = self.subscription.to_json(self.stripe.version);
        match event_type {
            "customer.subscription.updated" => self.stripe.emit_change(event_type, &self.told, &object),
            _ => self.stripe.emit(event_type, &object),
        }
        self.told = object;
    }

    fn announce_update(&mut self) {
        self.announce("customer.subscription.updated");
    }

    fn end(&mut self, reason: &'static str) {
        self.subscription.status = "canceled";
        self.subscription.ended_at = Some(self.stripe.now);
        self.subscription.canceled_at.get_or_insert(self.stripe.now);
        self.subscription.cancellation_reason = Some(reason);
        self.announce("customer.subscription.deleted");
    }

    /// The pending invoice items, newest first, and then the lines of the subscription's items.
    fn draft(&mut self, billing_reason: &str, period: Period, item_lines: Vec<Line>) -> Invoice {
        let id = self.stripe.dice.id("in");
        let seats = Some(&self.subscription.licensed.id);
        let mut debits: Vec<_> = item_lines.iter().filter(|line| line.subscription_item.as_ref() == seats).collect();
        if debits.is_empty() {
            debits.extend(self.pending.last());
        }
        let debits: Vec<_> = debits.iter().map(|line| &line.id).collect();
        self.debits = Some(json!({"invoice": id, "invoice_line_items": debits}));
        self.subscription.latest_invoice = id;
        let lines = self.pending.drain(..).rev().chain(item_lines).collect();
        Invoice::draft(self.stripe, &self.subscription, billing_reason, period, lines)
    }

    /// The invoice of a request is final before its first event.
    fn invoice_now(&mut self, billing_reason: &str, event_type: &str, item_lines: Vec<Line>) {
        let mut invoice = self.draft(billing_reason, Period::instant(self.stripe.now), item_lines);
        invoice.finalize(self.stripe, &mut self.subscription.customer);
        self.announce(event_type);
        invoice.emit(self.stripe, "invoice.created");
        invoice.emit(self.stripe, "invoice.finalized");
        self.collect(invoice);
    }

    fn collect(&mut self, mut invoice: Invoice) {
        invoice.pay(self.stripe);
        self.last_payment = invoice.payment;
    }

    fn seat_lines(&mut self) -> Vec<Line> {
        let Subscription { licensed, seats, period, .. } = &self.subscription;
        Line::recurring(&mut self.stripe.dice, licensed, *seats, *period)
    }

    fn usage_lines(&mut self, usage: i64, period: Period) -> Vec<Line> {
        let metered = self.subscription.metered.iter();
        metered.flat_map(|item| Line::recurring(&mut self.stripe.dice, item, usage, period)).collect()
    }
}
