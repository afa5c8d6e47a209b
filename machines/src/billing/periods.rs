//! What one invoice bills for each period of each subscription.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::cycle::Instant;
use crate::{Id, Line, Time};

/// The recurring lines of one invoice that have the same subscription and period.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct InvoicePeriod {
    pub subscription_id: Id,
    pub period_start: Option<Time>,
    pub period_end: Option<Time>,
    pub proration: bool,
    /// After discounts, and without tax. `None` if a line has no amount, or the sum is too large.
    pub net: Option<i64>,
    /// Before discounts.
    pub gross: Option<i64>,
    pub lines: u32,
    /// One of them is negative.
    pub has_credit: bool,
}

impl InvoicePeriod {
    /// `lines` are all of an invoice's, with their shares of its discount and its tax.
    pub fn all_of<'a>(lines: impl IntoIterator<Item = &'a Line>) -> Vec<Self> {
        let mut periods = BTreeMap::new();
        for line in lines.into_iter().filter(|line| line.recurring == Some(true)) {
            let Line { period_start, period_end, proration, .. } = *line;
            let Some(subscription_id) = &line.subscription_id else { continue };
            let period =
                periods.entry((subscription_id, period_start, period_end, proration)).or_insert_with(|| Self {
                    subscription_id: subscription_id.clone(),
                    period_start,
                    period_end,
                    proration,
                    net: Some(0),
                    gross: Some(0),
                    lines: 0,
                    has_credit: false,
                });
            period.net = add(period.net, net_of(line));
            period.gross = add(period.gross, line.amount);
            period.lines += 1;
            period.has_credit |= line.amount.is_some_and(i64::is_negative);
        }
        periods.into_values().collect()
    }

    /// Its start, end, net and gross. `None` unless all are known, and it lasts some time.
    pub(super) fn billed(&self) -> Option<(Instant, Instant, i64, i64)> {
        let (start, end) = (self.period_start?.get(), self.period_end?.get());
        (start < end).then_some((start, end, self.net?, self.gross?))
    }
}

fn net_of(line: &Line) -> Option<i64> {
    line.amount?.checked_sub(line.discount.unwrap_or(0))?.checked_sub(line.tax_included.unwrap_or(0))
}

fn add(sum: Option<i64>, amount: Option<i64>) -> Option<i64> {
    sum?.checked_add(amount?)
}
