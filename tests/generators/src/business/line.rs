//! The line items of invoices.

use serde_json::{Value, json};

use super::{
    catalog::{Off, Price, Scheme, share},
    subscription::{Item, Subscription},
};
use crate::{
    calendar::{Period, add_months, in_words},
    dice::Dice,
    json::with,
    stripe::ApiVersion,
};

#[derive(Clone)]
pub struct Line {
    pub id: String,
    pub amount: i64,
    /// Its part of the invoice's discount.
    pub discount: i64,
    pub proration: bool,
    pub subscription_item: Option<String>,
    invoice_item: Option<String>,
    /// For unused time, the lines that had billed it.
    credited_items: Option<Value>,
    description: String,
    price: Price,
    quantity: i64,
    period: Period,
}

impl Line {
    fn new(dice: &mut Dice, price: &Price, quantity: i64, period: Period) -> Self {
        Self {
            id: dice.id("il"),
            amount: 0,
            discount: 0,
            proration: false,
            subscription_item: None,
            invoice_item: None,
            credited_items: None,
            description: price.name.into(),
            price: price.clone(),
            quantity,
            period,
        }
    }

    fn of_item(dice: &mut Dice, item: &Item, quantity: i64, period: Period) -> Self {
        Self { subscription_item: Some(item.id.clone()), ..Self::new(dice, &item.price, quantity, period) }
    }

    pub fn one_off(dice: &mut Dice, price: &Price, now: i64) -> Self {
        let line = Self::new(dice, price, 1, Period::instant(now));
        Self { amount: price.unit_amount, invoice_item: Some(dice.id("ii")), ..line }
    }

    /// A whole period of an item. Stripe gives each graduated tier its own line, with the seats in that tier.
    pub fn recurring(dice: &mut Dice, item: &Item, quantity: i64, period: Period) -> Vec<Self> {
        let Price { name, currency, scheme, .. } = item.price;
        let lines = (1..).zip(item.price.tiers(quantity)).map(|(number, tier)| {
            let label = if scheme == Scheme::Graduated { format!("Tier {number} ") } else { String::new() };
            let rate = format!("{} / {}", currency.in_words(tier.unit_amount), item.price.interval());
            Self {
                amount: tier.quantity * tier.unit_amount,
                description: format!("{} × {name} ({label}at {rate})", tier.quantity),
                ..Self::of_item(dice, item, tier.quantity, period)
            }
        });
        lines.collect()
    }

    pub fn trial(dice: &mut Dice, subscription: &Subscription) -> Self {
        let Subscription { licensed, seats, period, .. } = subscription;
        let description = format!("Trial period for {}", licensed.price.name);
        Self { description, ..Self::of_item(dice, licensed, *seats, *period) }
    }

    /// The time before the billing cycle anchor, as a part of the whole period that would end there.
    pub fn up_to_anchor(dice: &mut Dice, subscription: &Subscription) -> Self {
        let Period { start, end } = subscription.period;
        let whole = Period { start: add_months(end, -subscription.licensed.price.months), end };
        let line = Self::prorated(dice, subscription, start, whole);
        let description = format!("Time on {} from {} until {}", line.description, in_words(start), in_words(end));
        Self { description, ..line }
    }

    /// The debit for the rest of the period, on the terms after a change.
    pub fn remaining_time(dice: &mut Dice, subscription: &Subscription, now: i64) -> Self {
        let line = Self::prorated(dice, subscription, now, subscription.period);
        Self { description: format!("Remaining time on {} after {}", line.description, in_words(now)), ..line }
    }

    /// The credit for the rest of the period, on the terms before a change.
    pub fn unused_time(dice: &mut Dice, subscription: &Subscription, now: i64, credited_items: Option<Value>) -> Self {
        let line = Self::prorated(dice, subscription, now, subscription.period);
        let description = format!("Unused time on {} after {}", line.description, in_words(now));
        Self { amount: -line.amount, description, credited_items, ..line }
    }

    /// A proration has the discount inside its amount, and one line for all tiers.
    fn prorated(dice: &mut Dice, subscription: &Subscription, start: i64, whole: Period) -> Self {
        let Subscription { licensed, seats, discount, .. } = subscription;
        let period = Period { start, end: whole.end };
        let off = match discount.as_ref().map(|discount| discount.off) {
            Some(Off::Percent(percent)) => format!(" (with {percent}.0% off)"),
            Some(Off::Amount(amount)) => format!(" (with {} off)", licensed.price.currency.in_words(amount)),
            None => String::new(),
        };
        Self {
            amount: share(subscription.cost(), period.seconds(), whole.seconds()),
            proration: true,
            invoice_item: Some(dice.id("ii")),
            description: format!("{seats} × {}{off}", licensed.price.name),
            ..Self::of_item(dice, licensed, *seats, period)
        }
    }

    pub fn sums(&self, subscription: &Subscription) -> Sums {
        let (rate, discounted) = (subscription.tax_rate.as_ref(), self.amount - self.discount);
        Sums {
            amount: self.amount,
            discount: self.discount,
            tax: rate.map_or(0, |rate| rate.on(discounted)),
            inclusive_tax: rate.map_or(0, |rate| rate.within(discounted)),
        }
    }

    pub fn to_json(&self, subscription: &Subscription, version: ApiVersion) -> Value {
        let sums = self.sums(subscription);
        let shared = json!({
            "id": self.id, "object": "line_item", "invoice": subscription.latest_invoice, "amount": self.amount,
            "currency": self.price.currency.code(), "description": self.description, "quantity": self.quantity,
            "period": {"start": self.period.start, "end": self.period.end}, "discountable": !self.proration,
            "discounts": [], "discount_amounts": sums.discount_amounts(subscription),
            "pretax_credit_amounts": sums.pretax_credit_amounts(subscription), "metadata": {}, "livemode": true,
        });
        let origin = json!({
            "subscription": subscription.id, "invoice_item": self.invoice_item, "proration": self.proration,
            "proration_details": {"credited_items": self.credited_items},
        });
        let origin = match &self.subscription_item {
            Some(item) => with(origin, json!({"subscription_item": item})),
            None => origin,
        };
        let fields = match version {
            ApiVersion::Of2020 | ApiVersion::Acacia => with(origin, self.acacia_fields(&sums, subscription)),
            ApiVersion::Basil => self.basil_fields(&sums, subscription, origin),
        };
        with(shared, fields)
    }

    fn acacia_fields(&self, sums: &Sums, subscription: &Subscription) -> Value {
        json!({
            "type": if self.invoice_item.is_some() { "invoiceitem" } else { "subscription" },
            "price": self.price.to_json(ApiVersion::Acacia), "plan": self.price.to_plan(ApiVersion::Acacia),
            "amount_excluding_tax": sums.amount - sums.inclusive_tax,
            "tax_amounts": sums.taxes(subscription, ApiVersion::Acacia), "tax_rates": [],
        })
    }

    fn basil_fields(&self, sums: &Sums, subscription: &Subscription, origin: Value) -> Value {
        let (parent_type, of_subscription_item, of_invoice_item) = match self.subscription_item {
            Some(_) => ("subscription_item_details", Some(origin), None),
            None => ("invoice_item_details", None, Some(origin)),
        };
        let unit_amount = self.price.shown_amount().filter(|_| !self.proration);
        json!({
            "parent": {
                "type": parent_type, "subscription_item_details": of_subscription_item,
                "invoice_item_details": of_invoice_item,
            },
            "pricing": {
                "type": "price_details", "price_details": {"price": self.price.id, "product": self.price.product},
                "unit_amount_decimal": unit_amount.map(|amount| amount.to_string()),
            },
            "taxes": sums.taxes(subscription, ApiVersion::Basil),
        })
    }
}

/// The money of one line, or of all an invoice's lines.
#[derive(Default)]
pub struct Sums {
    pub amount: i64,
    pub discount: i64,
    pub tax: i64,
    /// The part of the tax that is within the amount.
    pub inclusive_tax: i64,
}

impl Sums {
    pub fn plus(self, other: Self) -> Self {
        Self {
            amount: self.amount + other.amount,
            discount: self.discount + other.discount,
            tax: self.tax + other.tax,
            inclusive_tax: self.inclusive_tax + other.inclusive_tax,
        }
    }

    pub fn excluding_tax(&self) -> i64 {
        self.amount - self.discount - self.inclusive_tax
    }

    pub fn discount_amounts(&self, subscription: &Subscription) -> Vec<Value> {
        subscription.discount.iter().map(|discount| json!({"amount": self.discount, "discount": discount.id})).collect()
    }

    pub fn pretax_credit_amounts(&self, subscription: &Subscription) -> Vec<Value> {
        let discounts = self.discount_amounts(subscription).into_iter();
        discounts.map(|discount| with(discount, json!({"type": "discount"}))).collect()
    }

    pub fn taxes(&self, subscription: &Subscription, version: ApiVersion) -> Vec<Value> {
        subscription.tax_rate.iter().map(|rate| rate.levied(self.tax, self.excluding_tax(), version)).collect()
    }
}
