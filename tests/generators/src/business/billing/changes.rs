//! What a customer or the merchant changes within a period.

use super::Billing;
use crate::{
    business::{
        catalog::{Price, Scheme},
        line::Line,
        subscription::Pause,
    },
    calendar::{Period, add_months},
};

/// Stripe's `proration_behavior`.
#[derive(Clone, Copy)]
pub enum Proration {
    AlwaysInvoice,
    CreateProrations,
}

impl Billing<'_> {
    pub fn add_seats(self, proration: Proration) -> Self {
        let seats = self.subscription.seats + self.stripe.dice.between(2, 10);
        self.set_seats(seats, proration)
    }

    /// At least half of them stay.
    pub fn remove_seats(self, proration: Proration) -> Self {
        let seats = self.subscription.seats - self.stripe.dice.between(1, self.subscription.seats / 2);
        self.set_seats(seats, proration)
    }

    fn set_seats(mut self, seats: i64, proration: Proration) -> Self {
        self.credit_unused_time();
        self.subscription.seats = seats;
        self.pending.push(Line::remaining_time(&mut self.stripe.dice, &self.subscription, self.stripe.now));
        match proration {
            Proration::AlwaysInvoice => self.invoice_update(Vec::new()),
            Proration::CreateProrations => self.announce_update(),
        }
        self
    }

    /// A new interval moves the anchor to now, and is invoiced at once.
    pub fn switch_to_annual(mut self) -> Self {
        self.credit_unused_time();
        let (subscription, now) = (&mut self.subscription, self.stripe.now);
        subscription.licensed.price = subscription.licensed.price.annual(&mut self.stripe.dice);
        subscription.anchor = now;
        subscription.period = Period { start: now, end: add_months(now, 12) };
        self.periods = 1;
        let lines = self.seat_lines();
        self.invoice_update(lines);
        self
    }

    /// Enough invoice items to push everything else off the first page of the next invoice.
    pub fn add_many_items(mut self) -> Self {
        for _ in 0..self.stripe.dice.between(10, 14) {
            self.add_item("Training session");
            self.stripe.now += 1;
        }
        self
    }

    pub(super) fn add_item(&mut self, name: &'static str) {
        let price = Price::draw(&mut self.stripe.dice, name, self.subscription.customer.currency, Scheme::OneTime);
        self.pending.push(Line::one_off(&mut self.stripe.dice, &price, self.stripe.now));
    }

    pub fn pause(mut self, pause: Pause) -> Self {
        self.subscription.pause = Some(pause);
        self.is_billed = false;
        self.announce_update();
        self
    }

    /// The current period stays unbilled.
    pub fn resume(mut self) -> Self {
        self.subscription.pause = None;
        self.announce_update();
        self
    }

    /// Without a credit for the unused time, as is Stripe's default.
    pub fn cancel_now(mut self) -> Self {
        self.end("cancellation_requested");
        self
    }

    pub fn cancel_at_period_end(mut self) -> Self {
        self.subscription.cancel_at_period_end = true;
        self.subscription.canceled_at = Some(self.stripe.now);
        self.subscription.cancellation_reason = Some("cancellation_requested");
        self.announce_update();
        self
    }

    fn credit_unused_time(&mut self) {
        let line = Line::unused_time(&mut self.stripe.dice, &self.subscription, self.stripe.now, self.debits.take());
        self.pending.push(line);
    }

    fn invoice_update(&mut self, item_lines: Vec<Line>) {
        self.invoice_now("subscription_update", "customer.subscription.updated", item_lines);
    }
}
