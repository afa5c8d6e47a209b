//! Adds up what all of a subscription's invoices bill for each period.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use chrono::TimeDelta;

use super::{
    cycle::{Cycle, Instant},
    rows::Billing,
};

const DAY: TimeDelta = TimeDelta::days(1);

#[derive(Clone, Copy)]
pub(super) struct Bill {
    pub start: Instant,
    pub end: Instant,
    pub net: i128,
    pub gross: i128,
    pub lines: u32,
    /// When the subscription's first invoice was made, if that is among its invoices.
    pub signed_up_at: Option<Instant>,
}

/// A bill at the full price.
#[derive(Clone, Copy)]
pub(super) struct Period {
    pub bill: Bill,
    pub cycle: Cycle,
    /// Items that renew at different intervals are on different invoices, and no one of those tells the whole.
    pub is_one_of_several: bool,
    /// The next one begins as it ends.
    pub is_renewed: bool,
}

/// Each list is in the order of its starts.
pub(super) struct Bills {
    pub periods: Vec<Period>,
    pub prorations: Vec<Bill>,
}

impl Bills {
    pub fn of(billing: &Billing) -> Self {
        let switches = switches(billing);
        let mut prorations = sums(billing, true);
        prorations.retain(|proration| switches.get(&proration.end) != Some(&proration.start));

        let ends_at = |bill: &Bill| switches.get(&bill.end).copied().unwrap_or(bill.end);
        let mut whole = sums(billing, false);
        whole.retain(|bill| ends_at(bill) > bill.start);
        let mut periods = Vec::new();
        let mut latest_end = Instant::MIN_UTC;
        for (index, &bill) in whole.iter().enumerate() {
            let (previous, next) = (index.checked_sub(1).and_then(|index| whole.get(index)), whole.get(index + 1));
            latest_end = latest_end.max(ends_at(&bill));
            periods.push(Period {
                bill,
                cycle: cycle_of(&bill, previous.into_iter().chain(next)),
                is_one_of_several: latest_end > bill.end + DAY
                    || next.is_some_and(|next| next.end < ends_at(&bill) - DAY),
                is_renewed: next.is_some_and(|next| next.start == bill.end),
            });
        }
        Self { periods, prorations }
    }
}

/// A plan of four weeks or 30 days now and then falls on a calendar month. The same bill beside it tells.
fn cycle_of<'a>(bill: &Bill, neighbours: impl Iterator<Item = &'a Bill>) -> Cycle {
    let same = neighbours.filter(|other| other.end - other.start == bill.end - bill.start && other.net == bill.net);
    let by_days =
        same.map(|other| Cycle::between(other.start, other.end)).find(|cycle| matches!(cycle, Cycle::Days(_)));
    by_days.unwrap_or_else(|| Cycle::between(bill.start, bill.end))
}

/// A written-off invoice counts, unless it was made during a pause or another bills its period.
fn sums(billing: &Billing, proration: bool) -> Vec<Bill> {
    let was_paused = |at| {
        let begun = billing.pauses.partition_point(|pause| pause.paused_at <= at);
        begun
            .checked_sub(1)
            .and_then(|last| billing.pauses.get(last))
            .is_some_and(|it| it.resumed_at.is_none_or(|end| at < end))
    };
    let mut sums = BTreeMap::new();
    for (invoice_id, period) in billing.periods.iter().filter(|(_, period)| period.proration == proration) {
        let Some(invoice) = billing.invoices.get(invoice_id).filter(|invoice| invoice.is_issued()) else { continue };
        let Some((start, end, net, gross)) = period.billed() else { continue };
        if invoice.is_written_off() && was_paused(start) {
            continue;
        }
        let nothing = Bill { start, end, net: 0, gross: 0, lines: 0, signed_up_at: None };
        let bill = sums.entry((start, Reverse(end), invoice.is_written_off())).or_insert(nothing);
        bill.net += i128::from(net);
        bill.gross += i128::from(gross);
        bill.lines += period.lines;
        bill.signed_up_at = bill.signed_up_at.or(invoice.is_first().then(|| invoice.made_at()));
    }
    let mut bills = Vec::from_iter(sums.into_values());
    bills.dedup_by_key(|bill| (bill.start, bill.end));
    bills
}

/// An invoice may credit the rest of one period just as another begins, as from monthly to yearly. By the end that
/// the first period was billed for, this gives when it really ended.
fn switches(billing: &Billing) -> BTreeMap<Instant, Instant> {
    let issued = billing.periods.iter().filter(|(id, _)| billing.invoices.get(id).is_some_and(|it| it.is_issued()));
    let dated = issued.filter_map(|(id, period)| Some((id, period, period.billed()?)));
    let mut ends = BTreeMap::<_, BTreeSet<_>>::new();
    for (invoice_id, _, (start, end, ..)) in dated.clone().filter(|(_, period, _)| !period.proration) {
        ends.entry((invoice_id, start)).or_default().insert(end);
    }
    let mut switches = BTreeMap::new();
    for (invoice_id, _, (start, end, ..)) in dated.filter(|(_, period, _)| period.proration && period.has_credit) {
        if ends.get(&(invoice_id, start)).is_some_and(|ends| ends.iter().any(|other| *other != end)) {
            switches.entry(end).and_modify(|at| *at = start.min(*at)).or_insert(start);
        }
    }
    switches
}
