//! A subscription's MRR over time: its latest price, weighed against whatever stops it or leaves it unknown.

use std::collections::{BTreeMap, HashSet};

use chrono::TimeDelta;
use serde::Serialize;

use super::{
    cycle::Instant,
    prices::{Price, prices},
    rows::Billing,
};
use crate::Time;

const DAY: TimeDelta = TimeDelta::days(1);
/// Once the next invoice is so late, the amount is no longer known.
const LATE: TimeDelta = TimeDelta::days(7);
/// An invoice and the subscription's event of the same change are closer than this.
const SAME_CHANGE: TimeDelta = TimeDelta::hours(1);
const FOR_EVER: Instant = Instant::MAX_UTC;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Span {
    pub since: Instant,
    /// `None` for the latest.
    pub until: Option<Instant>,
    /// `None` if it is unknown.
    pub mrr: Option<i64>,
    /// It is 0 only because of a discount.
    pub is_waived: bool,
    /// When the last known amount lapses, unless an invoice comes first. Only the last two spans have it, and the very
    /// last counts only once that time has come.
    pub lapses_at: Option<Instant>,
}

/// Something that may change the amount.
#[derive(Clone, Copy)]
enum Turn {
    Priced(Price),
    /// It is unknown until the next period.
    Unknown,
    /// A renewal is void, or bills only usage.
    NothingBilled,
    StoppedUntil(Instant),
    /// The subscription exists, or runs again.
    Seen,
}

/// The latest of each kind of turn.
#[derive(Default)]
struct Standing {
    price: Option<Price>,
    unknown_at: Option<Instant>,
    nothing_billed_at: Option<Instant>,
    stopped_until: Option<Instant>,
}

pub fn spans(billing: &Billing) -> Vec<Span> {
    let mut turns = BTreeMap::<_, Vec<_>>::new();
    for (at, turn) in if billing.is_over_limit() { turns_past_limit(billing) } else { turns_of(billing) } {
        turns.entry(at).or_default().push(turn);
    }

    let mut spans = Vec::new();
    let mut standing = Standing::default();
    let mut turns = turns.into_iter().peekable();
    while let Some((since, now)) = turns.next() {
        now.into_iter().for_each(|turn| standing.take(turn, since));
        let (mrr, is_waived) = standing.mrr_at(since);
        let known = Span { since, until: None, mrr, is_waived, lapses_at: None };
        let unknown_from = |since| Span { since, mrr: None, is_waived: false, ..known };
        match (standing.lapses_at(since).filter(|_| mrr.is_some()), turns.peek()) {
            (Some(lapses_at), Some((next, _))) if lapses_at < *next => {
                append(&mut spans, if lapses_at > since { known } else { unknown_from(since) });
                append(&mut spans, unknown_from(lapses_at));
            }
            (Some(at), None) => {
                append(&mut spans, known);
                append(&mut spans, unknown_from(at));
                spans.iter_mut().rev().take(2).for_each(|span| span.lapses_at = Some(at));
            }
            _ => append(&mut spans, known),
        }
    }
    spans
}

/// Most renewals change nothing.
fn append(spans: &mut Vec<Span>, next: Span) {
    match spans.last_mut() {
        Some(last) if (last.mrr, last.is_waived) == (next.mrr, next.is_waived) => return,
        Some(last) => last.until = Some(next.since),
        None => {}
    }
    spans.push(next);
}

impl Standing {
    fn take(&mut self, turn: Turn, at: Instant) {
        match turn {
            Turn::Priced(price) => {
                self.price = Some(price);
                // A later proration of the same period adds to an amount that is unknown.
                if price.monthly.is_none() && price.since == price.start {
                    self.unknown_at = Some(at);
                }
            }
            Turn::Unknown => self.unknown_at = Some(at),
            Turn::NothingBilled => self.nothing_billed_at = Some(at),
            Turn::StoppedUntil(until) => self.stopped_until = self.stopped_until.max(Some(until)),
            Turn::Seen => {}
        }
    }

    /// With whether it is waived.
    fn mrr_at(&self, now: Instant) -> (Option<i64>, bool) {
        if self.stopped_until > Some(now) || self.is_nothing_billed() && self.unknown_at < self.nothing_billed_at {
            return (Some(0), false);
        }
        match self.price {
            None => (None, false),
            Some(price) if self.unknown_at >= Some(price.start) => (None, false),
            // It returns with the next invoice.
            Some(_) if self.outlasting_stop().is_some() => (Some(0), false),
            Some(price) => (price.monthly.and_then(|monthly| monthly.try_into().ok()), price.is_waived),
        }
    }

    /// `None` if no invoice is awaited.
    fn lapses_at(&self, now: Instant) -> Option<Instant> {
        let price = self.price.filter(|_| self.stopped_until <= Some(now) && !self.is_nothing_billed())?;
        let end = price.end?;
        let due_at = self.outlasting_stop().map_or(end, |until| until + (end - price.start));
        Some(Time::try_from(due_at + LATE).ok()?.get().max(now))
    }

    /// For the time after the period that was last billed.
    fn is_nothing_billed(&self) -> bool {
        let is_over = |at, price: Price| price.end.is_some_and(|end| at >= end - DAY);
        self.nothing_billed_at.is_some_and(|at| self.price.is_none_or(|price| is_over(at, price)))
    }

    /// The end of a stop that lasted past the period that was billed.
    fn outlasting_stop(&self) -> Option<Instant> {
        let end = self.price?.end?;
        self.stopped_until.filter(|until| *until >= end)
    }
}

fn turns_of(billing: &Billing) -> Vec<(Instant, Turn)> {
    let mut prices = prices(billing);
    let mut turns = turns_of_invoices(billing, &prices);

    let states = Vec::from_iter(billing.history.iter().filter(|listed| listed.state.is_some()));
    let runs = Vec::from_iter(states.chunk_by(|a, b| a.state == b.state).filter_map(<[_]>::first));
    let mut was_running = false;
    for (index, run) in runs.iter().enumerate() {
        let until = runs.get(index + 1).map_or(FOR_EVER, |next| next.since);
        let is_free_time = was_running && run.is_trial() && give_free_time(&mut prices, run.since, until);
        turns.push((run.since, if run.is_running() || is_free_time { Turn::Seen } else { Turn::StoppedUntil(until) }));
        was_running = run.is_running();
    }
    for pause in &billing.pauses {
        turns.push((pause.paused_at, Turn::StoppedUntil(pause.resumed_at.unwrap_or(FOR_EVER))));
        turns.extend(pause.resumed_at.map(|at| (at, Turn::Seen)));
    }
    turns.extend(billing.ended_at().map(|at| (at, Turn::StoppedUntil(FOR_EVER))));
    // It may be older than its first event.
    let created_at = billing.subscription.as_ref().and_then(|subscription| subscription.created_at);
    let is_older = |at: &Instant| billing.history.first().is_some_and(|first| *at < first.since - DAY);
    turns.extend(created_at.filter(is_older).map(|at| (at, Turn::Seen)));

    turns.extend(prices.into_iter().map(|price| (price.since, Turn::Priced(price))));
    turns
}

/// A trial that follows paid time is a gift, and no churn: the price before it stands. False if there was none.
fn give_free_time(prices: &mut Vec<Price>, from: Instant, until: Instant) -> bool {
    let is_of_trial = |price: &Price| (from - SAME_CHANGE..until).contains(&price.since) && price.monthly == Some(0);
    let is_before = |price: &&mut Price| price.since <= from && !is_of_trial(price);
    let Some(paid) = prices.iter_mut().rfind(is_before).filter(|price| price.monthly != Some(0)) else { return false };
    paid.end = (until != FOR_EVER).then(|| paid.end.map_or(until, |end| end.max(until)));
    prices.retain(|price| !is_of_trial(price));
    true
}

/// Those of the invoices that give no price.
fn turns_of_invoices(billing: &Billing, prices: &[Price]) -> Vec<(Instant, Turn)> {
    let mut turns = Vec::new();
    let mut with_price = HashSet::new();
    for (invoice_id, period) in &billing.periods {
        let Some(invoice) = billing.invoices.get(invoice_id).filter(|invoice| invoice.is_issued()) else { continue };
        let is_ahead = period.period_end.is_none_or(|end| end.get() > invoice.made_at());
        if !period.proration || invoice.is_first() || is_ahead {
            with_price.insert(invoice_id);
        }
        // Such as a change that is charged in full. The period that the invoice begins is meant too.
        if period.billed().is_none() {
            let next = prices.get(prices.partition_point(|price| price.since < invoice.made_at()));
            let begun_at =
                next.map(|price| price.since).filter(|at| *at < invoice.made_at() + DAY && invoice.begins_period());
            turns.push((begun_at.unwrap_or(invoice.made_at()), Turn::Unknown));
        }
    }
    for (id, invoice) in billing.own_invoices() {
        if invoice.lines_complete != Some(true) {
            if invoice.is_issued() {
                turns.push((invoice.made_at(), Turn::Unknown));
                turns.extend(unbilled_change(billing, prices, invoice.made_at()).map(|at| (at, Turn::Unknown)));
            }
        } else if invoice.begins_period() && (invoice.is_issued() || invoice.is_void()) && !with_price.contains(id) {
            turns.extend(invoice.created_at.map(|at| (at, Turn::NothingBilled)));
        }
    }
    turns
}

/// An invoice without lines may hold the proration of an earlier change. This is the first time, since the last
/// price, at which the list price changed or is unknown.
fn unbilled_change(billing: &Billing, prices: &[Price], made_at: Instant) -> Option<Instant> {
    let last = prices.get(prices.partition_point(|price| price.since < made_at).checked_sub(1)?)?;
    let known = billing.history.partition_point(|listed| listed.since <= last.since + SAME_CHANGE);
    let then = known.checked_sub(1).and_then(|index| billing.history.get(index)?.monthly_amount);
    if then.is_none() {
        return Some(last.since);
    }
    let mut later = billing.history.iter().skip(known).take_while(|listed| listed.since < made_at);
    later.find(|listed| listed.monthly_amount != then).map(|listed| listed.since)
}

fn turns_past_limit(billing: &Billing) -> Vec<(Instant, Turn)> {
    let of_invoices = billing.invoices.values().map(|invoice| invoice.made_at());
    let first = billing.history.iter().map(|listed| listed.since).chain(of_invoices).min();
    let ended = billing.ended_at().map(|at| (at, Turn::StoppedUntil(FOR_EVER)));
    first.map(|at| (at, Turn::Unknown)).into_iter().chain(ended).collect()
}
