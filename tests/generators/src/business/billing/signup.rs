//! The terms of a new subscription, and its first invoice.

use serde_json::Value;

use super::Billing;
use crate::{
    business::{
        catalog::{Currency, Discount, Off, Price, Scheme, TaxRate},
        customer::Customer,
        line::Line,
        stripe::Stripe,
        subscription::{Item, Subscription},
        truth::Timeline,
    },
    calendar::{DAY, Period, add_months},
};

/// Unless told otherwise: monthly, by the seat, from a day in the first four months.
pub struct Signup<'a> {
    stripe: &'a mut Stripe,
    currency: Currency,
    months: (i64, i64),
    days: (i64, i64),
    price: Price,
    seats: i64,
    coupon: Option<(Off, Option<i64>)>,
    tax_rate: Option<TaxRate>,
    opening: Opening,
    has_card: bool,
    has_usage: bool,
    has_setup_fee: bool,
}

/// The first period.
#[derive(Clone, Copy, PartialEq)]
enum Opening {
    Whole,
    Trial,
    UpToAnchor,
}

impl<'a> Signup<'a> {
    pub fn new(stripe: &'a mut Stripe, currency: Currency) -> Self {
        Self {
            currency,
            months: (1, 4),
            days: (1, 28),
            price: Price::draw(&mut stripe.dice, "Team", currency, Scheme::PerSeat),
            seats: stripe.dice.between(6, 14),
            coupon: None,
            tax_rate: None,
            opening: Opening::Whole,
            has_card: true,
            has_usage: false,
            has_setup_fee: false,
            stripe,
        }
    }

    pub fn in_months(self, first: i64, last: i64) -> Self {
        Self { months: (first, last), ..self }
    }

    pub fn on_days(self, first: i64, last: i64) -> Self {
        Self { days: (first, last), ..self }
    }

    pub fn at_unit_amount(mut self, unit_amount: i64) -> Self {
        self.price.unit_amount = unit_amount;
        self
    }

    pub fn tiered(mut self) -> Self {
        self.price.name = "Business";
        self.price.scheme = Scheme::Graduated;
        self
    }

    pub fn annual(mut self) -> Self {
        self.price = self.price.annual(&mut self.stripe.dice);
        self
    }

    pub fn percent_off(self, months: Option<i64>) -> Self {
        let percent = self.stripe.dice.pick(&[10, 15, 20, 25, 33]);
        Self { coupon: Some((Off::Percent(percent), months)), ..self }
    }

    pub fn amount_off(self, months: Option<i64>) -> Self {
        let amount = self.stripe.dice.pick(&[500, 1000, 1750]);
        Self { coupon: Some((Off::Amount(amount), months)), ..self }
    }

    pub fn free(self, months: Option<i64>) -> Self {
        Self { coupon: Some((Off::Percent(100), months)), ..self }
    }

    pub fn exclusive_tax(self) -> Self {
        self.taxed(false)
    }

    pub fn inclusive_tax(self) -> Self {
        self.taxed(true)
    }

    fn taxed(self, inclusive: bool) -> Self {
        let basis_points = if self.currency == Currency::Eur { 1900 } else { 825 };
        Self { tax_rate: Some(TaxRate { id: self.stripe.dice.id("txr"), basis_points, inclusive }), ..self }
    }

    pub fn trial(self) -> Self {
        Self { opening: Opening::Trial, ..self }
    }

    pub fn without_card(self) -> Self {
        Self { has_card: false, ..self }
    }

    pub fn anchored_on_the_first(self) -> Self {
        Self { opening: Opening::UpToAnchor, days: (3, 27), ..self }
    }

    pub fn metered(self) -> Self {
        Self { has_usage: true, ..self }
    }

    pub fn setup_fee(self) -> Self {
        Self { has_setup_fee: true, ..self }
    }

    pub fn start(mut self) -> Billing<'a> {
        let subscription = self.subscribe();
        let (period, status) = (subscription.period, subscription.status);
        self.stripe.now = period.start;
        let mut billing = Billing {
            stripe: self.stripe,
            subscription,
            told: Value::Null,
            periods: i64::from(self.opening == Opening::Whole),
            is_billed: status == "active",
            pending: Vec::new(),
            debits: None,
            last_payment: None,
            timeline: Timeline { currency: self.currency, steps: Vec::new() },
        };
        if self.has_setup_fee {
            billing.add_item("Set-up fee");
        }
        // Usage is billed in arrears, so its first line is empty.
        let mut lines = billing.usage_lines(0, period);
        match self.opening {
            Opening::Whole => lines.extend(billing.seat_lines()),
            Opening::Trial => lines.push(Line::trial(&mut billing.stripe.dice, &billing.subscription)),
            Opening::UpToAnchor => lines.push(Line::up_to_anchor(&mut billing.stripe.dice, &billing.subscription)),
        }
        billing.invoice_now("subscription_create", "customer.subscription.created", lines);
        billing
    }

    fn subscribe(&mut self) -> Subscription {
        let dice = &mut self.stripe.dice;
        let month = Period::month(dice.between(self.months.0, self.months.1));
        let day = month.start + (dice.between(self.days.0, self.days.1) - 1) * DAY;
        let start = dice.daytime(day);
        let end = match self.opening {
            Opening::Whole => add_months(start, self.price.months),
            Opening::Trial => start + dice.pick(&[14, 30]) * DAY,
            Opening::UpToAnchor => dice.daytime(month.end),
        };
        let (period, is_trial) = (Period { start, end }, self.opening == Opening::Trial);
        Subscription {
            id: dice.id("sub"),
            customer: Customer::draw(dice, self.currency),
            created: start,
            status: if is_trial { "trialing" } else { "active" },
            licensed: Item { id: dice.id("si"), price: self.price.clone() },
            seats: self.seats,
            metered: self.has_usage.then(|| Item {
                id: dice.id("si"),
                price: Price::draw(dice, "API calls", self.currency, Scheme::Metered),
            }),
            discount: self.coupon.map(|(off, months)| Discount {
                id: dice.id("di"),
                coupon: dice.id("coupon"),
                off,
                start,
                months,
            }),
            tax_rate: self.tax_rate.clone(),
            anchor: if self.opening == Opening::Whole { start } else { end },
            period,
            trial: is_trial.then_some(period),
            payment_method: self.has_card.then(|| dice.id("pm")),
            pause: None,
            cancel_at_period_end: false,
            canceled_at: None,
            cancellation_reason: None,
            ended_at: None,
            latest_invoice: String::new(),
        }
    }
}
