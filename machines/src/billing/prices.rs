//! What a subscription costs a month from each of its bills on.
//!
//! Invariant: no price is a guess. Scaled up to its whole period, a proration's rounding grows too. So it only says
//! within what range the price is, and something else must confirm it.

use std::collections::{BTreeMap, HashMap};

use chrono::TimeDelta;

use super::{
    bills::{Bill, Bills, Period},
    cycle::{Cycle, Instant, rounded},
    rows::Billing,
};

/// Providers count the time before a signup month by month, and months differ in length by up to a tenth.
const BACKDATING_ERROR: f64 = 0.1;
/// So many list prices on each side of a change are tried.
const NEAREST: usize = 3;

#[derive(Debug, Clone, Copy)]
pub(super) struct Price {
    pub since: Instant,
    /// Of the period that it is for. The end is `None` if the next one follows at once.
    pub start: Instant,
    pub end: Option<Instant>,
    /// `None` if it is unknown.
    pub monthly: Option<i128>,
    /// A discount takes all of it.
    pub is_waived: bool,
}

/// In the order in which they take effect.
pub(super) fn prices(billing: &Billing) -> Vec<Price> {
    let Bills { periods, prorations } = Bills::of(billing);
    let book = PriceBook {
        billing,
        by_start: periods.iter().map(|period| (period.bill.start, period)).collect(),
        by_end: periods.iter().map(|period| ((period.bill.end, period.bill.start), period)).collect(),
    };
    let mut prices = Vec::from_iter(periods.iter().map(|period| book.price_of(period)));
    let mut estimates = HashMap::new();
    for proration in &prorations {
        let base = book.last_ending_at(proration.end, proration.start);
        let of_period = (proration.end, base.map(|base| base.bill.start));
        let estimate = estimates.entry(of_period).or_insert_with(|| book.estimate_before(proration, base));
        if let Some(estimate) = estimate {
            estimate.add(proration);
        }
        let monthly = estimate.as_ref().and_then(|estimate| book.confirm(estimate, proration));
        prices.push(Price {
            since: proration.start,
            start: estimate.as_ref().map_or(proration.start, |estimate| estimate.start.min(proration.start)),
            end: Some(proration.end),
            monthly,
            is_waived: monthly == Some(0) && base.is_some_and(|base| is_waived(&base.bill)),
        });
    }
    // The sort is stable, so a change follows the period that it changes.
    prices.sort_by_key(|price| (price.since, price.start));
    prices
}

fn is_waived(bill: &Bill) -> bool {
    bill.gross > 0 && bill.net <= 0
}

/// The price for a whole period, by its bill and its prorations so far.
struct Estimate {
    start: Instant,
    end: Instant,
    cycle: Cycle,
    amount: f64,
    /// The most that `amount` can be off.
    error: f64,
    /// A bill with the discount that it is likely to have.
    like: Option<Bill>,
}

impl Estimate {
    fn from_nothing(start: Instant, end: Instant, cycle: Cycle) -> Self {
        Self { start, end, cycle, amount: 0.0, error: 0.0, like: None }
    }

    fn add(&mut self, proration: &Bill) {
        let scale = (self.end - self.start).as_seconds_f64() / (proration.end - proration.start).as_seconds_f64();
        self.amount += proration.net as f64 * scale;
        // Each line is rounded, and so is its discount or its tax.
        let roundings = if proration.net == proration.gross { 1.0 } else { 2.0 };
        self.error += 0.5 * roundings * f64::from(proration.lines) * scale;
        if proration.start < self.start {
            self.error += BACKDATING_ERROR * self.amount.abs();
        }
    }

    /// The price that it is compared with was rounded too, and a provider may round each part down.
    fn allows(&self, monthly: i128) -> bool {
        (monthly as f64 * self.cycle.months() - self.amount).abs() <= 2.0 * self.error + self.cycle.months() / 2.0
    }
}

struct PriceBook<'a> {
    billing: &'a Billing,
    by_start: BTreeMap<Instant, &'a Period>,
    by_end: BTreeMap<(Instant, Instant), &'a Period>,
}

impl PriceBook<'_> {
    fn price_of(&self, period: &Period) -> Price {
        let Period { bill, cycle, .. } = *period;
        let is_backdated = bill.signed_up_at.is_some_and(|at| bill.start < at - TimeDelta::days(1));
        let monthly = match cycle {
            _ if period.is_one_of_several => None,
            // Its days may stand for some months and a part of one.
            Cycle::Days(_) if is_backdated => {
                let (amount, nothing) = (bill.net as f64, Estimate::from_nothing(bill.start, bill.end, cycle));
                self.confirm(&Estimate { amount, error: BACKDATING_ERROR * amount, like: Some(bill), ..nothing }, &bill)
            }
            _ => Some(cycle.monthly(bill.net)),
        };
        let end = (!period.is_renewed).then_some(bill.end);
        Price { since: bill.start, start: bill.start, end, monthly, is_waived: is_waived(&bill) }
    }

    fn last_ending_at(&self, end: Instant, begun_by: Instant) -> Option<&Period> {
        self.by_end.range((end, Instant::MIN_UTC)..=(end, begun_by)).next_back().map(|(_, period)| *period)
    }

    fn renewal_of(&self, bill: &Bill) -> Option<&Period> {
        self.by_start.get(&bill.end).copied().filter(|period| !period.is_one_of_several)
    }

    /// What the first proration of a period adds to. `base` is that period's own bill.
    fn estimate_before(&self, proration: &Bill, base: Option<&Period>) -> Option<Estimate> {
        if let Some(Period { bill, cycle, is_one_of_several, .. }) = base.copied() {
            let nothing = Estimate::from_nothing(bill.start, bill.end, cycle);
            return (!is_one_of_several).then_some(Estimate { amount: bill.net as f64, like: Some(bill), ..nothing });
        }
        // A first period that is short, or backdated, is a proration alone.
        if proration.signed_up_at.is_some() {
            let listed = || Cycle::of(self.billing.subscription.as_ref()?.first_item.as_ref()?);
            let cycle = self.renewal_of(proration).map(|renewal| renewal.cycle).or_else(listed)?;
            return Some(Estimate::from_nothing(cycle.before(proration.end), proration.end, cycle));
        }
        // So is a last one, where the subscription ends before a whole period would.
        let previous = self.last_ending_at(proration.start, proration.start).filter(|it| !it.is_one_of_several)?;
        let whole = Estimate::from_nothing(proration.start, previous.cycle.after(proration.start), previous.cycle);
        (proration.net > 0 && proration.end < whole.end).then_some(Estimate { like: Some(previous.bill), ..whole })
    }

    /// The first that the estimate allows of: the next invoice's price, the price before, and a list price with the
    /// same discount. Else the estimate itself, if it is as close as rounding is.
    fn confirm(&self, estimate: &Estimate, bill: &Bill) -> Option<i128> {
        let renewed = self.renewal_of(bill).map(|renewal| renewal.cycle.monthly(renewal.bill.net));
        let before = estimate.like.filter(|like| like.end == bill.start).map(|like| estimate.cycle.monthly(like.net));
        let discounted = |listed: i128| match estimate.like.filter(|like| like.gross > 0 && like.net > 0) {
            Some(like) => [
                rounded(listed.saturating_mul(like.net), like.gross),
                listed - estimate.cycle.monthly(like.gross - like.net),
            ],
            None => [listed; 2],
        };
        let listed = self.list_prices_near(bill.start).into_iter().flat_map(discounted);
        let confirmed = renewed.into_iter().chain(before).chain(listed).find(|monthly| estimate.allows(*monthly));

        let months = estimate.cycle.months();
        let is_close = estimate.error / months <= 1.0 && estimate.amount.abs() < 1e15;
        confirmed.or(is_close.then(|| (estimate.amount / months).round() as i128)).map(|monthly| monthly.max(0))
    }

    /// The nearest in time comes first.
    fn list_prices_near(&self, at: Instant) -> Vec<i128> {
        let history = &self.billing.history;
        let earlier = history.partition_point(|listed| listed.since < at);
        let mut near = Vec::from_iter(history.iter().skip(earlier.saturating_sub(NEAREST)).take(2 * NEAREST));
        near.sort_by_key(|listed| (listed.since - at).abs());
        near.into_iter().filter_map(|listed| listed.monthly_amount).map(i128::from).collect()
    }
}
