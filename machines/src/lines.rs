//! The lines of an invoice or a checkout.

use serde::{Deserialize, Serialize};

use crate::{
    Amount, Id, Row, Time,
    kind::{Invoice, whole},
};

/// Amounts are in minor units, as billed. The line adds `amount - discount + tax - tax_included` to the total.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Line {
    pub id: Option<Id>,
    pub product_id: Option<Id>,
    pub price_id: Option<Id>,
    pub subscription_id: Option<Id>,
    #[serde(deserialize_with = "whole::count")]
    pub quantity: Option<Amount>,
    /// Before discounts. A credit is negative.
    #[serde(deserialize_with = "whole::signed")]
    pub amount: Option<i64>,
    /// Without it, the line gets its share of the invoice's discount. So it is with `tax`.
    #[serde(deserialize_with = "whole::signed")]
    pub discount: Option<i64>,
    #[serde(deserialize_with = "whole::signed")]
    pub tax: Option<i64>,
    /// The part of `tax` that is in `amount` already.
    #[serde(deserialize_with = "whole::signed")]
    pub tax_included: Option<i64>,
    pub period_start: Option<Time>,
    pub period_end: Option<Time>,
    /// Without it, a line recurs if it bills a subscription for a period that is not over.
    pub recurring: Option<bool>,
    /// It charges or credits the rest of a period.
    pub proration: bool,
}

/// The lines that an event lists, or one page of those that were fetched.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lines {
    pub listed: Vec<Line>,
    pub has_more: bool,
}

impl Lines {
    /// Of one invoice or checkout. Stripe allows 250 items on an invoice.
    pub const MAX: usize = 5000;
    /// Their name in a [`crate::Gap`].
    pub const FIELD: &str = "lines";

    pub fn all(listed: Vec<Line>) -> Self {
        Self { listed, has_more: false }
    }

    /// More lines follow the last of these.
    pub fn some(listed: Vec<Line>) -> Self {
        Self { listed, has_more: true }
    }

    /// The lines, with what only their invoice can tell.
    pub(crate) fn within(self, invoice: &Row) -> Vec<Line> {
        let Self { mut listed, has_more } = self;
        listed.iter_mut().for_each(|line| line.place_in(invoice));
        if !has_more {
            let total = |field| invoice.values.get(field).copied();
            let discountable = |line: &Line| line.amount.unwrap_or(0).max(0);
            share_out(total(Invoice::DISCOUNT), &mut listed, |line| &mut line.discount, discountable);
            let taxable = |line: &Line| line.amount.unwrap_or(0).saturating_sub(line.discount.unwrap_or(0));
            share_out(total(Invoice::TAX), &mut listed, |line| &mut line.tax, taxable);
        }
        listed
    }
}

impl Line {
    fn place_in(&mut self, invoice: &Row) {
        let subscription_id = self.subscription_id.as_ref().or(invoice.values.get(Invoice::SUBSCRIPTION_ID)).cloned();
        let has_period = self.period_start.zip(self.period_end).is_some_and(|(start, end)| start < end);
        // Usage is billed once its period is over. A proration may wait for the next invoice.
        let is_usage = !self.proration && self.period_end <= invoice.common.created_at;
        if *self.recurring.get_or_insert(subscription_id.is_some() && has_period && !is_usage) {
            self.subscription_id = subscription_id;
        }
        if self.tax.is_some() || invoice.values.get(Invoice::TAX).is_some() {
            self.tax_included.get_or_insert(0);
        }
    }
}

/// Gives the lines that lack a part what is left of `total`, by their weights. The parts add up to it exactly.
fn share_out(
    total: Option<i64>,
    lines: &mut [Line],
    part_of: fn(&mut Line) -> &mut Option<i64>,
    weight_of: impl Fn(&Line) -> i64,
) {
    let Some(mut left) = total.map(i128::from) else { return };
    let mut lacking = Vec::new();
    for line in lines {
        let weight = i128::from(weight_of(line));
        match part_of(line) {
            Some(stated) => left -= i128::from(*stated),
            part => lacking.push((part, weight)),
        }
    }
    let mut weight_left: i128 = lacking.iter().map(|(_, weight)| weight).sum();
    for (part, weight) in lacking {
        let share = left.saturating_mul(weight).checked_div(weight_left).unwrap_or(0);
        *part = share.try_into().ok();
        left = left.saturating_sub(share);
        weight_left -= weight;
    }
}
