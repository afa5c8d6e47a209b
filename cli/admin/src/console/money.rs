//! Money by day and billed MRR by month, for each source, account and currency.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::extract::State;
use chrono::{Datelike, Days, Months, NaiveDate};
use hookfold_machines::Kind;
use hookfold_projections::{Report, ReportScope, ReportTable};
use maud::{Markup, html};
use serde::Deserialize;
use tokio::{time::timeout, try_join};

use super::{
    bars::{self, Bar},
    page::{Page, titled, with_code},
    values::link,
};
use crate::{
    admin::Admin,
    problem::{Params, Problem},
};

const DAYS: u64 = 92;
const MONTHS: u32 = 12;
const MAX_SECTIONS: usize = 12;
const MAX_PAYOUTS: usize = 10;
/// MRR reads every subscription. This leaves the rest of the page time to be shown without it.
const MRR_PATIENCE: Duration = Duration::from_millis(3500);

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Narrowing {
    source: String,
    account: String,
    until: String,
}

/// The account, the source and the currency. So one's own money comes first.
type Owner<'a> = (Option<&'a str>, Option<&'a str>, Option<&'a str>);

/// One owner's rows, by their day or month.
type Rows<'a> = BTreeMap<&'a str, &'a [Option<String>]>;

pub(super) async fn page(State(admin): State<Arc<Admin>>, Params(narrowing): Params<Narrowing>) -> Page {
    let database = admin.engine().database().clone();
    let last_day = match narrowing.until.trim() {
        "" => database.today().await?,
        text => day_in(text).ok_or_else(|| Problem::bad("until", "write it like 2026-03-31"))?,
    };
    let first_day = last_day - Days::new(DAYS - 1);
    let first_month = last_day - Days::new(last_day.day0().into()) - Months::new(MONTHS - 1);
    let scope_from = |first_day| {
        let unless_blank = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let mut scope = ReportScope::default();
        (scope.first_day, scope.last_day) = (Some(first_day), Some(last_day));
        (scope.source, scope.account) = (unless_blank(&narrowing.source), unless_blank(&narrowing.account));
        scope
    };
    let (of_days, of_months) = (scope_from(first_day), scope_from(first_month));
    let (money, mrr, payouts) = try_join!(
        database.report(Report::NetByDay, &of_days),
        async { timeout(MRR_PATIENCE, database.report(Report::Mrr, &of_months)).await.ok().transpose() },
        database.report(Report::Payouts, &of_days),
    )?;

    let mut sections = BTreeMap::<Owner, (Rows, Rows)>::new();
    for row in &money.rows {
        sections.entry(owner_of(&money, row)).or_default().0.extend(money.cell(row, "day").map(|day| (day, &**row)));
    }
    for (mrr, row) in mrr.iter().flat_map(|mrr| mrr.rows.iter().map(move |row| (mrr, row))) {
        sections.entry(owner_of(mrr, row)).or_default().1.extend(mrr.cell(row, "month").map(|month| (month, &**row)));
    }
    let content = html! {
        h1 { "Money" }
        form.filters autocomplete="off" {
            label { "source" input name="source" value=(narrowing.source); }
            label { "account" input name="account" value=(narrowing.account); }
            label { "until" input type="date" name="until" value=(last_day); }
            button { "Show" }
        }
        (unbalanced(&payouts))
        @if mrr.is_none() { p.notice { (with_code("MRR takes too long to work out for a page. Run `hookfold report mrr`.")) } }
        @if sections.is_empty() { p.notice { "No live money in this period. Rows in test mode are not counted." } }
        @for ((account, source, currency), (days, months)) in sections.iter().take(MAX_SECTIONS) {
            h2 {
                (currency.unwrap_or("No currency"))
                span.hint { " · " (source.unwrap_or_default()) @if let Some(account) = account { " · " (account) } }
            }
            .columns {
                @if days.is_empty() { p.hint { "No money has moved in the " (DAYS) " days until " (last_day) "." } }
                @else { (money_by_day(&money, days, first_day)) }
                @if let Some(mrr) = mrr.as_ref().filter(|_| !months.is_empty()) { (mrr_by_month(mrr, months, first_month)) }
            }
        }
        @if sections.len() > MAX_SECTIONS {
            p.hint { (MAX_SECTIONS) " of " (sections.len()) " are shown. Name a source or an account to see others." }
        }
        p.hint { (with_code("`hookfold report` prints these figures, and more, as a table or as CSV.")) }
    };
    titled("Money", content)
}

/// The bounds keep the arithmetic on days from overflowing.
fn day_in(text: &str) -> Option<NaiveDate> {
    text.parse().ok().filter(|day: &NaiveDate| (1970..=9999).contains(&day.year()))
}

fn owner_of<'a>(table: &ReportTable, row: &'a [Option<String>]) -> Owner<'a> {
    (table.cell(row, "account"), table.cell(row, "source"), table.cell(row, "currency"))
}

fn money_by_day(table: &ReportTable, rows: &Rows, first_day: NaiveDate) -> Markup {
    let bar = |day: NaiveDate| {
        let label = day.to_string();
        let net = rows.get(label.as_str()).and_then(|row| table.cell(row, "net"));
        Bar { label, amount: net.unwrap_or("0").into(), is_partial: false }
    };
    let days = first_day.iter_days().take(DAYS as usize);
    bars::draw("Captured less refunded and disputed, by day", &Vec::from_iter(days.map(bar)))
}

fn mrr_by_month(table: &ReportTable, rows: &Rows, first_month: NaiveDate) -> Markup {
    let bar = |months: u32| {
        let label = (first_month + Months::new(months)).format("%Y-%m").to_string();
        let row = rows.get(label.as_str());
        let known = row.and_then(|row| table.cell(row, "known_mrr")).unwrap_or("0");
        Bar { amount: known.into(), is_partial: row.is_some_and(|row| table.cell(row, "mrr").is_none()), label }
    };
    let bars = Vec::from_iter((0..MONTHS).map(bar));
    let title = match bars.last() {
        Some(last) if !last.is_partial => format!("Billed MRR by month, lately {}", last.amount),
        _ => "Billed MRR by month".into(),
    };
    html! {
        div {
            (bars::draw(&title, &bars))
            @if bars.iter().any(|bar| bar.is_partial) {
                p.hint { "The MRR of some subscriptions is unknown. A hollow bar is only the part that is known." }
            }
        }
    }
}

/// For the report on one payout.
pub(super) fn sum_of_entries(payout: &ReportTable) -> Markup {
    html! {
        @for row in &payout.rows {
            @let cell = |column| payout.cell(row, column).unwrap_or("unknown");
            @match cell("adds_up") {
                "true" => p.notice.fine {
                    "Its " (cell("entries")) " entries add up to it: " (cell("gross")) " " (cell("currency")) ", less fees of " (cell("fees")) "."
                },
                "false" => (unbalanced(payout)),
                _ => p.hint { "It cannot be checked, since its entries or their amounts are missing." },
            }
        }
    }
}

/// A notice for each payout whose entries do not add up to it.
fn unbalanced(payouts: &ReportTable) -> Markup {
    let rows = Vec::from_iter(payouts.rows.iter().filter(|row| payouts.cell(row, "adds_up") == Some("false")));
    html! {
        @for row in rows.iter().take(MAX_PAYOUTS) {
            @let cell = |column| payouts.cell(row, column).unwrap_or_default();
            p.notice {
                "The entries of the payout " (link(Kind::PAYOUT, cell("source"), cell("id"))) " do not add up to it. "
                @match cell("difference") {
                    "" => "Some are in another currency.",
                    difference => { (difference) " " (cell("currency")) " is not explained." }
                }
            }
        }
        @if rows.len() > MAX_PAYOUTS { p.hint { (with_code("There are more. `hookfold report payouts` lists all.")) } }
    }
}
