//! What Stripe does when a period ends.

use super::Billing;
use crate::{
    business::{invoice::Invoice, subscription::Pause, truth::FailedInvoice},
    calendar::{DAY, HOUR, Period, add_months},
};

/// The days before each retry of a failed payment. All of them fit in the shortest period.
const RETRIES: [i64; 3] = [5, 5, 7];

/// How a failed renewal ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Dunning {
    Recovered,
    /// The subscription is canceled, and the invoice stays open.
    LeftOpen,
    /// The subscription is canceled, and the invoice is marked uncollectible.
    WrittenOff,
}

impl Billing<'_> {
    pub fn renew(mut self) -> Self {
        if let Some(mut invoice) = self.next_period() {
            match self.subscription.pause {
                None => self.collect(invoice),
                Some(Pause::Void) => invoice.void(self.stripe),
                Some(Pause::MarkUncollectible) => invoice.mark_uncollectible(self.stripe),
                Some(Pause::KeepAsDraft) => {}
            }
        }
        self
    }

    pub fn fail_renewal(mut self, dunning: Dunning) -> Self {
        let Some(mut invoice) = self.next_period() else { return self };
        let (currency, is_recovered) = (self.subscription.customer.currency, dunning == Dunning::Recovered);
        self.stripe.truth.failed_invoices.push(FailedInvoice { currency, created: invoice.created, is_recovered });

        let retries = if is_recovered { self.stripe.dice.between(1, 3) as usize } else { RETRIES.len() };
        for days in RETRIES.into_iter().take(retries) {
            let retry = self.stripe.now + days * DAY;
            invoice.decline(self.stripe, Some(retry));
            if self.subscription.status != "past_due" {
                self.subscription.status = "past_due";
                self.announce_update();
            }
            self.stripe.now = retry;
        }

        if is_recovered {
            self.collect(invoice);
            self.subscription.status = "active";
            self.announce_update();
            return self;
        }
        invoice.decline(self.stripe, None);
        self.end("payment_failed");
        if dunning == Dunning::WrittenOff {
            invoice.mark_uncollectible(self.stripe);
        }
        self
    }

    /// The new period's invoice, ready to collect, unless the subscription ends instead.
    fn next_period(&mut self) -> Option<Invoice> {
        let past = self.subscription.period;
        if self.subscription.status == "trialing" {
            self.stripe.now = past.end - 3 * DAY;
            self.announce("customer.subscription.trial_will_end");
        }
        self.stripe.now = past.end;
        if self.subscription.cancel_at_period_end || self.subscription.payment_method.is_none() {
            self.end("cancellation_requested");
            return None;
        }

        self.periods += 1;
        let subscription = &mut self.subscription;
        let end = add_months(subscription.anchor, self.periods * subscription.licensed.price.months);
        subscription.period = Period { start: past.end, end };
        subscription.status = "active";
        subscription.discount.take_if(|discount| discount.end().is_some_and(|end| end <= past.end));
        self.is_billed = subscription.pause.is_none();

        // Stripe comes to a renewal a little after it is due.
        self.stripe.now += self.stripe.dice.between(1, 180);
        let usage = self.stripe.dice.between(100, 5000);
        let lines = [self.usage_lines(usage, past), self.seat_lines()].concat();
        let mut invoice = self.draft("subscription_cycle", past, lines);
        self.announce_update();
        invoice.emit(self.stripe, "invoice.created");
        if self.subscription.pause != Some(Pause::KeepAsDraft) {
            self.stripe.now += HOUR;
            invoice.finalize(self.stripe, &mut self.subscription.customer);
            invoice.emit(self.stripe, "invoice.finalized");
        }
        Some(invoice)
    }
}
