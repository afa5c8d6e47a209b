//! Each story is of one subscription, in days from 1 January 2026.

use chrono::{DateTime, TimeDelta};
use serde_json::{Value, from_str, json};

use super::{Billing, InvoicePeriod, cycle::Instant, spans};
use crate::Line;

/// The days on which February to May begin, and the next year.
const FEB: i64 = 31;
const MAR: i64 = 59;
const APR: i64 = 90;
const MAY: i64 = 120;
const YEAR: i64 = 365;

fn day(number: i64) -> Instant {
    DateTime::from_timestamp(1_767_225_600, 0).unwrap() + TimeDelta::days(number)
}

fn line(amount: i64, first_day: i64, end_day: i64) -> Value {
    json!({"amount": amount, "period_start": day(first_day), "period_end": day(end_day)})
}

fn with(mut line: Value, name: &str, value: impl Into<Value>) -> Value {
    line[name] = value.into();
    line
}

fn proration(amount: i64, first_day: i64, end_day: i64) -> Value {
    with(line(amount, first_day, end_day), "proration", true)
}

fn periods_of(lines: &[Value]) -> Vec<InvoicePeriod> {
    let parse = |line: &Value| {
        let line = with(line.clone(), "subscription_id", "sub");
        let line: Line = from_str(&line.to_string()).unwrap();
        Line { recurring: line.recurring.or(Some(true)), ..line }
    };
    InvoicePeriod::all_of(&Vec::from_iter(lines.iter().map(parse)))
}

#[derive(Default)]
struct Story {
    history: Vec<Value>,
    pauses: Vec<Value>,
    invoices: serde_json::Map<String, Value>,
    periods: Vec<Value>,
}

impl Story {
    fn state(mut self, on: i64, state: &str, list_price: impl Into<Option<i64>>) -> Self {
        self.history.push(json!({"state": state, "monthly_amount": list_price.into(), "since": day(on)}));
        self
    }

    fn pause(mut self, from: i64, until: i64) -> Self {
        self.pauses.push(json!({"paused_at": day(from), "resumed_at": day(until)}));
        self
    }

    /// With no lines, they are unknown.
    fn invoice(mut self, on: i64, state: &str, reason: &str, lines: &[Value]) -> Self {
        let id = format!("in_{}", self.invoices.len());
        self.periods.extend(periods_of(lines).into_iter().map(|period| json!([id, period])));
        let invoice = json!({
            "subscription_id": "sub", "state": state, "billing_reason": format!("subscription_{reason}"),
            "lines_complete": !lines.is_empty(), "created_at": day(on), "updated_at": day(on),
        });
        self.invoices.insert(id, invoice);
        self
    }

    fn paid(self, on: i64, reason: &str, lines: &[Value]) -> Self {
        self.invoice(on, "paid", reason, lines)
    }

    fn renewal(self, amount: i64, first_day: i64, end_day: i64) -> Self {
        self.paid(first_day, "cycle", &[line(amount, first_day, end_day)])
    }

    fn billing(self) -> Billing {
        let Self { history, pauses, invoices, periods } = self;
        let rows = json!({
            "source": "shop", "subscription_id": "sub", "history": history, "pauses": pauses, "invoices": invoices,
            "periods": periods,
        });
        from_str(&rows.to_string()).unwrap()
    }

    /// At the ends of January to April, with `?` for unknown and `w` for waived.
    #[track_caller]
    fn gives(self, expected: &str) {
        let spans = spans(&self.billing());
        let mrr_before = |month| match spans.iter().rfind(|span| span.since < day(month)) {
            Some(span) if span.is_waived => "w".into(),
            span => span.map_or(Some(0), |span| span.mrr).map_or("?".into(), |mrr| mrr.to_string()),
        };
        assert_eq!([FEB, MAR, APR, MAY].map(mrr_before).join(" "), expected, "{spans:#?}");
    }
}

fn story() -> Story {
    Story::default()
}

fn january() -> Story {
    story().renewal(10_000, 0, FEB)
}

#[test]
fn an_invoice_s_recurring_lines_are_summed_by_period_after_discounts_and_without_tax() {
    let seats = with(with(line(1000, 0, FEB), "discount", 100), "tax_included", 50);
    let setup = with(line(900, 0, FEB), "recurring", false);
    let periods = periods_of(&[seats, line(200, 0, FEB), setup, proration(-30, 9, FEB), proration(70, 9, FEB)]);
    let sums = Vec::from_iter(periods.iter().map(|it| (it.proration, it.net, it.gross, it.lines, it.has_credit)));
    assert_eq!(sums, [(false, Some(1050), Some(1200), 2, false), (true, Some(40), Some(40), 2, true)]);
    assert_eq!(periods_of(&[line(i64::MAX, 0, FEB), line(1, 0, FEB)])[0].net, None);
}

#[test]
fn a_period_is_brought_to_a_month() {
    story().renewal(1200, 0, YEAR).gives("100 100 100 100");
    story().renewal(700, 24, 31).gives("3033 ? ? ?");
    story().renewal(i64::MAX - 7, 0, FEB).gives("9223372036854775800 ? ? ?");
    // The second of these four weeks falls on February.
    (0..5)
        .fold(story(), |story, number| story.renewal(1200, 3 + 28 * number, FEB + 28 * number))
        .gives("1300 1300 1300 1300");
}

#[test]
fn a_renewal_that_is_missing_is_unknown_and_one_that_bills_nothing_is_zero() {
    january().gives("10000 ? ? ?");
    january().invoice(FEB, "void", "cycle", &[line(100, FEB, MAR)]).gives("10000 0 0 0");
    january().paid(FEB, "cycle", &[with(line(7, 0, FEB), "recurring", false)]).gives("10000 0 0 0");
    story().state(0, "trialing", None).renewal(0, 0, 14).state(14, "active", None).gives("0 ? ? ?");
}

#[test]
fn a_written_off_invoice_counts_unless_it_is_issued_again_or_was_paused() {
    let written_off = || story().invoice(0, "uncollectible", "cycle", &[line(600, 0, YEAR)]);
    written_off().gives("50 50 50 50");
    written_off().paid(5, "cycle", &[line(1200, 0, YEAR)]).gives("100 100 100 100");
    let paused = january().pause(20, 50).invoice(FEB, "uncollectible", "cycle", &[line(10_000, FEB, MAR)]);
    paused.renewal(10_000, MAR, APR).gives("0 0 10000 ?");
}

#[test]
fn overlapping_periods_are_unknown_and_a_switch_to_yearly_is_not() {
    story().paid(0, "cycle", &[line(100, 0, FEB), line(1200, 0, YEAR)]).renewal(100, FEB, MAR).gives("? ? ? ?");
    january().paid(9, "update", &[proration(-7097, 9, FEB), line(960, 9, YEAR + 9)]).gives("80 80 80 80");
}

#[test]
fn a_proration_s_price_is_confirmed_or_unknown_and_never_rounded_to_a_likely_one() {
    // From 100.00 to 199.99, a day before the end. The lines would be the same for 200.00.
    let changed = |story: Story| story.paid(30, "update", &[proration(-323, 30, FEB), proration(645, 30, FEB)]);
    changed(january()).gives("? ? ? ?");
    changed(january()).renewal(19_999, FEB, MAR).gives("19999 19999 ? ?");
    changed(january()).state(0, "active", 10_000).state(30, "active", 19_999).gives("19999 ? ? ?");
    // At half the period, one line is off by a cent at most.
    january()
        .renewal(100, FEB, MAR)
        .paid(45, "update", &[proration(50, 45, MAR)])
        .renewal(100, MAR, APR)
        .gives("10000 200 100 ?");
}

#[test]
fn a_list_price_confirms_a_proration_with_the_same_discount() {
    let first = story().state(0, "active", 10_000).paid(0, "create", &[with(line(10_000, 0, FEB), "discount", 1000)]);
    first
        .state(30, "active", 16_000)
        .paid(30, "update", &[proration(-290, 30, FEB), proration(465, 30, FEB)])
        .gives("14400 ? ? ?");
}

#[test]
fn an_invoice_without_lines_leaves_an_earlier_change_unknown() {
    let listed = || january().state(0, "active", 10_000);
    listed().paid(FEB, "cycle", &[]).renewal(600, MAR, APR).gives("10000 ? 600 ?");
    listed().state(20, "active", 600).paid(FEB, "cycle", &[]).renewal(600, MAR, APR).gives("? ? 600 ?");
    january().paid(FEB, "cycle", &[]).gives("? ? ? ?");
}

#[test]
fn a_backdated_start_has_the_true_price_or_an_unknown_one() {
    // From 15 January: 17 of 31 days, and all of February.
    for first in [proration(15_484, 14, MAR), line(15_484, 14, MAR)] {
        let backdated = || story().paid(40, "create", std::slice::from_ref(&first));
        backdated().gives("? ? ? ?");
        backdated().renewal(10_000, MAR, APR).gives("10000 10000 10000 ?");
    }
}

#[test]
fn a_recurring_line_without_a_period_leaves_that_period_unknown() {
    let in_full = json!({"amount": 5000});
    january().paid(20, "update", std::slice::from_ref(&in_full)).renewal(15_000, FEB, MAR).gives("? 15000 ? ?");
    january().paid(FEB, "cycle", &[line(15_000, FEB, MAR), in_full]).renewal(15_000, MAR, APR).gives("10000 ? 15000 ?");
}

#[test]
fn a_free_month_is_no_churn() {
    let trial = || january().state(0, "active", 10_000).state(20, "trialing", 10_000);
    trial()
        .paid(20, "update", &[line(0, 20, APR)])
        .state(APR, "active", 10_000)
        .renewal(10_000, APR, MAY)
        .gives("10000 10000 10000 10000");
    trial().state(70, "canceled", 10_000).gives("10000 10000 0 0");
    let by_coupon = with(line(10_000, FEB, MAR), "discount", 10_000);
    january().paid(FEB, "cycle", &[by_coupon]).renewal(10_000, MAR, APR).gives("10000 w 10000 ?");
}

#[test]
fn a_prorated_last_instalment_is_no_contraction() {
    let last = january().renewal(10_000, FEB, MAR).paid(MAR, "cycle", &[proration(9677, MAR, APR - 1)]);
    last.state(0, "active", None).state(APR + 1, "canceled", None).gives("10000 10000 10000 0");
}

#[test]
fn renewals_that_change_nothing_are_one_span_and_the_last_one_lapses() {
    let spans = spans(&january().renewal(10_000, FEB, MAR).renewal(10_000, MAR, APR).billing());
    let lapse = Some(day(APR + 7));
    let found = Vec::from_iter(spans.iter().map(|span| (span.since, span.until, span.mrr, span.lapses_at)));
    assert_eq!(found, [(day(0), lapse, Some(10_000), lapse), (day(APR + 7), None, None, lapse)]);
}

#[test]
fn past_the_limit_it_is_unknown() {
    let daily = |days: usize| (0..days as i64).fold(story(), |story, number| story.renewal(12, number, number + 1));
    daily(Billing::MAX_ROWS).gives("365 365 365 365");
    daily(Billing::MAX_ROWS + 1).gives("? ? ? ?");
}
