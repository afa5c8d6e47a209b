//! The lines of a transaction. `details.line_items` has their amounts, and `items` their prices.

use std::collections::{HashMap, HashSet};

use chrono::{DateTime, Months, TimeDelta, Utc};
use hookfold_machines::{Amount, Id, Line, Lines, Text, Time};
use serde::{Deserialize, de::IgnoredAny};

use super::period::Period;
use crate::money::QuotedSigned;

pub(super) const KEPT: &str = "
    line_items id price_id quantity totals subtotal discount tax proration rate billing_period items price product_id
    billing_cycle interval frequency trial_period";

#[derive(Deserialize)]
pub(super) struct Price {
    id: Option<Id>,
    product_id: Option<Id>,
    pub billing_cycle: Option<Cycle>,
    trial_period: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub(super) struct Cycle {
    interval: Option<Text>,
    frequency: Option<u32>,
}

#[derive(Deserialize)]
pub(super) struct LineItem {
    id: Option<Id>,
    price_id: Option<Id>,
    /// Negative in a credit, as the totals are.
    quantity: Option<i64>,
    totals: Totals,
    proration: Option<Proration>,
}

/// Even if the price includes tax, `subtotal` does not.
#[derive(Deserialize)]
struct Totals {
    subtotal: QuotedSigned,
    discount: Option<QuotedSigned>,
    tax: Option<QuotedSigned>,
}

#[derive(Deserialize)]
struct Proration {
    rate: Text,
    billing_period: Period,
}

/// What a transaction tells of all its lines.
pub(super) struct Bill<'a> {
    pub origin: &'a str,
    pub period: Period,
    pub created_at: Option<Time>,
}

impl Bill<'_> {
    /// If one's price is not listed, they are incomplete, so that those of an earlier event do not pass for them.
    pub fn lines<'a>(&self, items: &[LineItem], prices: impl Iterator<Item = &'a Price>) -> Lines {
        let prices: HashMap<_, _> = prices.filter_map(|price| Some((price.id.as_ref()?, price))).collect();
        let read = |item: &LineItem| Some(self.line(item, prices.get(item.price_id.as_ref()?)?));
        match items.iter().map(read).collect() {
            Some(lines) => Lines::all(self.with_credits_first(with_each_price_once(lines))),
            None => Lines::some(Vec::new()),
        }
    }

    fn line(&self, item: &LineItem, price: &Price) -> Line {
        let mut line = Line { recurring: Some(false), ..Line::default() };
        if price.billing_cycle.is_some() && !self.bills_no_period(price) {
            let period = if self.is_at_full_price(item) && self.begins_period(price) {
                Some(self.period)
            } else {
                line.proration = item.proration.is_some();
                item.proration.as_ref().map(|proration| proration.billing_period)
            };
            // Without a period, it is a change that is charged in full. That does not tell the subscription's new price.
            line.recurring = Some(true);
            line.period_start = period.and_then(|period| period.starts_at);
            line.period_end = period.and_then(|period| period.ends_at);
        }
        line.id = item.id.clone();
        line.product_id = price.product_id.clone();
        line.price_id = item.price_id.clone();
        line.quantity = item.quantity.and_then(|quantity| Amount::try_from(quantity.checked_abs()?).ok());
        line.amount = Some(item.totals.subtotal.0);
        line.discount = item.totals.discount.map(|discount| discount.0);
        line.tax = item.totals.tax.map(|tax| tax.0);
        line
    }

    /// A trial and a change of payment method list the recurring prices, and do not charge them.
    fn bills_no_period(&self, price: &Price) -> bool {
        match self.origin {
            "web" | "api" => price.trial_period.is_some(),
            "subscription_payment_method_change" | "subscription_charge" => true,
            _ => false,
        }
    }

    /// A renewal's lines may have a proration too, at a rate of 1.
    fn is_at_full_price(&self, item: &LineItem) -> bool {
        let is_whole = |Proration { rate, billing_period }: &Proration| {
            rate.as_str().parse() == Ok(1.0) && billing_period.ends_at == self.period.ends_at
        };
        item.quantity.is_none_or(|quantity| quantity >= 0) && item.proration.as_ref().is_none_or(is_whole)
    }

    /// An update bills only what it changes, unless it starts a new cycle, as a switch from monthly to yearly does.
    fn begins_period(&self, price: &Price) -> bool {
        matches!(self.origin, "web" | "api" | "subscription_recurring")
            || self.is_one_cycle_from_now(price) == Some(true)
    }

    fn is_one_cycle_from_now(&self, price: &Price) -> Option<bool> {
        let cycle = price.billing_cycle.as_ref()?;
        let (start, end) = (self.period.starts_at?.get(), self.period.ends_at?.get());
        let starts_now = (self.created_at?.get() - start).abs() < TimeDelta::hours(1);
        Some(starts_now && (cycle.after(start)? - end).abs() < TimeDelta::seconds(1))
    }

    /// Paddle dates the credit for the old cycle some milliseconds into the new one. As the later of the two, it would
    /// pass for the subscription's last word, and leave it with no price.
    fn with_credits_first(&self, mut lines: Vec<Line>) -> Vec<Line> {
        let has_new_period = lines.iter().any(|line| line.recurring == Some(true) && !line.proration);
        if has_new_period && self.period.starts_at.is_some() {
            for line in lines.iter_mut().filter(|line| line.proration && line.period_end != self.period.ends_at) {
                line.period_start = line.period_start.min(self.period.starts_at);
            }
        }
        lines
    }
}

/// A subscription has each price once. So a second line at the full price is a change that waited for this bill, and
/// nothing says which of the two is the renewal.
fn with_each_price_once(mut lines: Vec<Line>) -> Vec<Line> {
    let mut seen = HashSet::new();
    for line in lines.iter_mut().filter(|line| line.period_start.is_some() && !line.proration) {
        if !seen.insert(line.price_id.clone()) {
            (line.period_start, line.period_end) = (None, None);
        }
    }
    lines
}

impl Cycle {
    fn after(&self, start: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let frequency = self.frequency?;
        match self.interval.as_ref()?.as_str() {
            "day" => start.checked_add_signed(TimeDelta::try_days(frequency.into())?),
            "week" => start.checked_add_signed(TimeDelta::try_weeks(frequency.into())?),
            "month" => start.checked_add_months(Months::new(frequency)),
            "year" => start.checked_add_months(Months::new(frequency.checked_mul(12)?)),
            _ => None,
        }
    }
}
