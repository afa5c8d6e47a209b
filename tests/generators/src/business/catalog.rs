//! Currencies, prices, discounts and tax rates.

use serde_json::{Value, json};

use crate::{
    calendar::{START, add_months},
    dice::Dice,
    json::with,
    stripe::ApiVersion,
};

/// `amount * numerator / denominator` to the nearest minor unit, a half going away from zero.
pub fn share(amount: i64, numerator: i64, denominator: i64) -> i64 {
    amount.signum() * ((2 * amount.abs() * numerator + denominator) / (2 * denominator))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Currency {
    Eur,
    Usd,
}

impl Currency {
    pub const ALL: [Self; 2] = [Self::Eur, Self::Usd];

    /// As Stripe has it.
    pub fn code(self) -> &'static str {
        match self {
            Self::Eur => "eur",
            Self::Usd => "usd",
        }
    }

    pub fn upper_case(self) -> &'static str {
        match self {
            Self::Eur => "EUR",
            Self::Usd => "USD",
        }
    }

    pub fn in_words(self, amount: i64) -> String {
        let symbol = if self == Self::Eur { '€' } else { '$' };
        format!("{symbol}{}.{:02}", amount / 100, amount % 100)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scheme {
    PerSeat,
    /// The unit amount is that of the first tier.
    Graduated,
    Metered,
    OneTime,
}

/// The seats below each graduated tier, the most that it holds, and its percentage of the first tier's unit amount.
const TIERS: [(i64, i64, i64); 3] = [(0, 5, 100), (5, 10, 80), (15, i64::MAX, 55)];

/// The part of a quantity that has one unit amount.
pub struct Tier {
    pub quantity: i64,
    pub unit_amount: i64,
}

#[derive(Clone)]
pub struct Price {
    pub id: String,
    pub product: String,
    pub name: &'static str,
    pub currency: Currency,
    pub scheme: Scheme,
    pub unit_amount: i64,
    /// The length of a period: 1 or 12.
    pub months: i64,
}

impl Price {
    /// A monthly price, unless it is for one time.
    pub fn draw(dice: &mut Dice, name: &'static str, currency: Currency, scheme: Scheme) -> Self {
        let unit_amount = match scheme {
            Scheme::PerSeat | Scheme::Graduated => dice.pick(&[900, 1250, 1499, 1999, 2500, 3333, 4900]),
            Scheme::Metered => dice.between(2, 9),
            Scheme::OneTime => dice.pick(&[2500, 4999, 15_000]),
        };
        Self { id: dice.id("price"), product: dice.id("prod"), name, currency, scheme, unit_amount, months: 1 }
    }

    /// A year for the price of ten months, which seldom divides by twelve.
    pub fn annual(&self, dice: &mut Dice) -> Self {
        Self { id: dice.id("price"), unit_amount: self.unit_amount * 10, months: 12, ..self.clone() }
    }

    pub fn interval(&self) -> &'static str {
        if self.months == 12 { "year" } else { "month" }
    }

    /// The tiers that `quantity` reaches. Any other price has one.
    pub fn tiers(&self, quantity: i64) -> Vec<Tier> {
        if self.scheme != Scheme::Graduated {
            return vec![Tier { quantity, unit_amount: self.unit_amount }];
        }
        let tiers = TIERS.into_iter().map(|(below, most, percent)| Tier {
            quantity: (quantity - below).min(most),
            unit_amount: share(self.unit_amount, percent, 100),
        });
        tiers.filter(|tier| tier.quantity > 0).collect()
    }

    pub fn cost(&self, quantity: i64) -> i64 {
        self.tiers(quantity).iter().map(|tier| tier.quantity * tier.unit_amount).sum()
    }

    /// Events never show the tiers, which have to be expanded.
    pub fn shown_amount(&self) -> Option<i64> {
        (self.scheme != Scheme::Graduated).then_some(self.unit_amount)
    }

    pub fn to_json(&self, version: ApiVersion) -> Value {
        let (amount, recurring) = (self.shown_amount(), self.recurring(version));
        let fields = json!({
            "object": "price", "type": if recurring.is_some() { "recurring" } else { "one_time" },
            "recurring": recurring, "tax_behavior": "unspecified", "transform_quantity": null,
            "unit_amount": amount, "unit_amount_decimal": amount.map(|amount| amount.to_string()),
        });
        with(self.shared_fields(), fields)
    }

    /// The older form of a recurring price, which Stripe sends beside it.
    pub fn to_plan(&self, version: ApiVersion) -> Option<Value> {
        let amount = self.shown_amount();
        let fields = json!({
            "object": "plan", "amount": amount, "amount_decimal": amount.map(|amount| amount.to_string()),
            "transform_usage": null,
        });
        Some(with(with(self.shared_fields(), self.recurring(version)?), fields))
    }

    fn shared_fields(&self) -> Value {
        let is_tiered = self.scheme == Scheme::Graduated;
        json!({
            "id": self.id, "active": true, "billing_scheme": if is_tiered { "tiered" } else { "per_unit" },
            "tiers_mode": is_tiered.then_some("graduated"), "currency": self.currency.code(),
            "product": self.product, "nickname": null, "metadata": {}, "created": START, "livemode": true,
        })
    }

    fn recurring(&self, version: ApiVersion) -> Option<Value> {
        let (usage_type, meter) = match self.scheme {
            Scheme::OneTime => return None,
            Scheme::Metered => ("metered", Some(self.product.replacen("prod", "mtr", 1))),
            Scheme::PerSeat | Scheme::Graduated => ("licensed", None),
        };
        let fields =
            json!({"interval": self.interval(), "interval_count": 1, "usage_type": usage_type, "meter": meter});
        Some(match version {
            ApiVersion::Of2020 | ApiVersion::Acacia => with(fields, json!({"aggregate_usage": null})),
            ApiVersion::Basil => fields,
        })
    }
}

#[derive(Clone, Copy)]
pub enum Off {
    Percent(i64),
    Amount(i64),
}

/// A coupon on a subscription.
#[derive(Clone)]
pub struct Discount {
    pub id: String,
    pub coupon: String,
    pub off: Off,
    pub start: i64,
    /// None for ever.
    pub months: Option<i64>,
}

impl Discount {
    pub fn end(&self) -> Option<i64> {
        self.months.map(|months| add_months(self.start, months))
    }

    /// What it takes off `amount`.
    pub fn on(&self, amount: i64) -> i64 {
        match self.off {
            Off::Percent(percent) => share(amount, percent, 100),
            Off::Amount(off) => off.min(amount),
        }
    }

    /// Only events from before basil hold the object. Later ones have its id alone.
    pub fn to_json(&self, customer: &str, subscription: &str, currency: Currency) -> Value {
        let (percent_off, amount_off) = match self.off {
            Off::Percent(percent) => (Some(percent as f64), None),
            Off::Amount(amount) => (None, Some(amount)),
        };
        let coupon = json!({
            "id": self.coupon, "object": "coupon", "percent_off": percent_off, "amount_off": amount_off,
            "currency": amount_off.map(|_| currency.code()), "duration_in_months": self.months,
            "duration": if self.months.is_some() { "repeating" } else { "forever" }, "valid": true, "livemode": true,
        });
        json!({
            "id": self.id, "object": "discount", "coupon": coupon, "customer": customer, "subscription": subscription,
            "subscription_item": null, "start": self.start, "end": self.end(),
        })
    }
}

#[derive(Clone)]
pub struct TaxRate {
    pub id: String,
    pub basis_points: i64,
    pub inclusive: bool,
}

impl TaxRate {
    /// The tax on a discounted amount, or within it.
    pub fn on(&self, amount: i64) -> i64 {
        share(amount, self.basis_points, 10_000 + if self.inclusive { self.basis_points } else { 0 })
    }

    pub fn within(&self, amount: i64) -> i64 {
        if self.inclusive { self.on(amount) } else { 0 }
    }

    pub fn to_json(&self) -> Value {
        json!({
            "id": self.id, "object": "tax_rate", "active": true, "display_name": "Tax", "inclusive": self.inclusive,
            "percentage": self.basis_points as f64 / 100.0, "livemode": true,
        })
    }

    /// An entry in the taxes of a line or of an invoice.
    pub fn levied(&self, amount: i64, taxable_amount: i64, version: ApiVersion) -> Value {
        let fields = match version {
            ApiVersion::Of2020 | ApiVersion::Acacia => {
                json!({"inclusive": self.inclusive, "tax_rate": self.id, "taxability_reason": null})
            }
            ApiVersion::Basil => json!({
                "tax_behavior": if self.inclusive { "inclusive" } else { "exclusive" }, "type": "tax_rate_details",
                "tax_rate_details": {"tax_rate": self.id}, "taxability_reason": "not_available",
            }),
        };
        with(fields, json!({"amount": amount, "taxable_amount": taxable_amount}))
    }
}
