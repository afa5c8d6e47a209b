//! A month's money and billed MRR, for each source, account and currency. The figures are those of `hookfold report`.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::extract::State;
use chrono::{Datelike, Months, NaiveDate};
use hookfold_projections::{Database, Error, Report, ReportScope, ReportTable};
use itertools::Itertools;
use maud::{Markup, html};
use serde::Deserialize;
use tokio::{time::timeout, try_join};

use super::{
    bars::unknown,
    money_charts::{MONTHS, Rows, money_by_day, mrr_by_month},
    page::{Page, table, titled, with_code, with_query},
    payouts,
};
use crate::{
    admin::Admin,
    problem::{Params, Problem},
};

const MAX_FIGURES: usize = 200;
const MAX_CHARTS: usize = 12;
/// Some reports read whole tables. This leaves the rest of the page time to be shown without them.
const PATIENCE: Duration = Duration::from_millis(3500);

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Narrowing {
    month: String,
    source: String,
    account: String,
    currency: String,
}

/// The account, the source and the currency. So one's own money comes first.
type Owner<'a> = (Option<&'a str>, Option<&'a str>, Option<&'a str>);

/// Each is `None` if it took too long.
struct Reports {
    money: Option<ReportTable>,
    days: Option<ReportTable>,
    /// Of the twelve months up to this one.
    mrr: Option<ReportTable>,
    payouts: Option<ReportTable>,
    warnings: Option<Vec<String>>,
}

/// One owner's rows of each.
#[derive(Default)]
struct Section<'a> {
    /// Several only if its amounts have had different decimals.
    money: Vec<&'a [Option<String>]>,
    days: Rows<'a>,
    months: Rows<'a>,
}

pub(super) async fn page(State(admin): State<Arc<Admin>>, Params(narrowing): Params<Narrowing>) -> Page {
    let database = admin.engine().database().clone();
    let (zone, today) = database.zone_and_today().await?;
    let month = unless_blank(&narrowing.month).unwrap_or_else(|| today.format("%Y-%m").to_string());
    let (first_day, last_day) = days_of(&month).ok_or_else(|| Problem::bad("month", "write it like 2026-03"))?;
    let month = first_day.format("%Y-%m").to_string();
    let first_month = first_day - Months::new(MONTHS - 1);
    let scope = ReportScope {
        first_day: Some(first_day),
        last_day: Some(last_day),
        source: unless_blank(&narrowing.source),
        account: unless_blank(&narrowing.account),
        payout_id: None,
    };
    let reports = Reports::read(&database, &scope, first_month).await?;
    let mut sections = reports.sections();
    if let Some(wanted) = unless_blank(&narrowing.currency) {
        sections.retain(|(.., currency), _| currency.is_some_and(|currency| currency.eq_ignore_ascii_case(&wanted)));
    }

    let content = html! {
        h1 { "Money " span.hint { "in " (first_day.format("%B %Y")) } }
        form.filters autocomplete="off" {
            label { "month" input type="month" name="month" value=(month); }
            label { "source" input name="source" value=(narrowing.source); }
            label { "account" input name="account" value=(narrowing.account); }
            label { "currency" input name="currency" value=(narrowing.currency); }
            button { "Show" }
        }
        @if let Some(payouts) = &reports.payouts { (payouts::unbalanced(payouts)) }
        @for warning in reports.all_warnings(&month) { p.notice { (with_code(&warning)) } }
        @if !sections.is_empty() { (figures(&sections, &reports, &month)) }
        @else if reports.is_whole() { p.notice { "No live money in this month. Rows in test mode are not counted." } }
        p.hint {
            "Days and months are counted in " (zone) ". Net is gross less refunds and disputes, before fees. "
            code { "hookfold report --month " (month) } " prints the same figures, and more."
        }
        @for (owner, section) in sections.iter().take(MAX_CHARTS) {
            h2 { (name_of(owner)) }
            .columns {
                @if let Some(days) = reports.days.as_ref().filter(|_| !section.days.is_empty()) {
                    (money_by_day(days, &section.days, first_day, last_day))
                }
                @if let Some(mrr) = reports.mrr.as_ref().filter(|_| !section.months.is_empty()) {
                    (mrr_by_month(mrr, &section.months, first_month))
                }
            }
        }
        @if sections.len() > MAX_CHARTS { p.hint { "For other charts, follow a link among the figures." } }
    };
    titled("Money", content)
}

fn unless_blank(text: &str) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

/// The bounds keep the arithmetic on days from overflowing.
fn days_of(month: &str) -> Option<(NaiveDate, NaiveDate)> {
    let first: NaiveDate =
        format!("{month}-01").parse().ok().filter(|day: &NaiveDate| (1970..=9999).contains(&day.year()))?;
    Some((first, (first + Months::new(1)).pred_opt()?))
}

async fn in_time<T>(work: impl Future<Output = Result<T, Error>>) -> Result<Option<T>, Error> {
    timeout(PATIENCE, work).await.ok().transpose()
}

impl Reports {
    async fn read(database: &Database, scope: &ReportScope, first_month: NaiveDate) -> Result<Self, Error> {
        let of_year = ReportScope { first_day: Some(first_month), ..scope.clone() };
        let warnings = async {
            let source = scope.source.as_deref();
            let (uncounted, doubt) = try_join!(database.uncounted(source), database.warning_of_doubt(source))?;
            let unknown = [Report::MoneyByMonth, Report::Mrr].map(|report| uncounted.warning(report));
            Ok(unknown.into_iter().chain([doubt]).flatten().collect())
        };
        let (money, days, mrr, payouts, warnings) = try_join!(
            in_time(database.report(Report::MoneyByMonth, scope)),
            in_time(database.report(Report::NetByDay, scope)),
            in_time(database.report(Report::Mrr, &of_year)),
            in_time(database.report(Report::Payouts, scope)),
            in_time(warnings),
        )?;
        Ok(Self { money, days, mrr, payouts, warnings })
    }

    fn is_whole(&self) -> bool {
        [&self.money, &self.days, &self.mrr, &self.payouts].into_iter().all(Option::is_some) && self.warnings.is_some()
    }

    fn all_warnings(&self, month: &str) -> Vec<String> {
        let of_month = |mrr: &ReportTable| {
            let rows = mrr.rows.iter().filter(|row| mrr.cell(row, "month") == Some(month)).cloned().collect();
            ReportTable { columns: mrr.columns.clone(), rows }
        };
        let mrr = self.mrr.as_ref().map(of_month);
        let of_tables = [&self.money, &mrr, &self.payouts].into_iter().flatten().flat_map(ReportTable::warnings);
        let late = "Some figures or warnings are missing, since they take too long for a page. Run `hookfold report`.";
        let late = (!self.is_whole()).then(|| late.into());
        late.into_iter().chain(of_tables).chain(self.warnings.iter().flatten().cloned()).collect()
    }

    fn sections(&self) -> BTreeMap<Owner<'_>, Section<'_>> {
        let mut sections = BTreeMap::<_, Section>::new();
        for (owner, _, row) in rows_of(self.money.as_ref(), "month") {
            sections.entry(owner).or_default().money.push(row);
        }
        for (owner, day, row) in rows_of(self.days.as_ref(), "day") {
            sections.entry(owner).or_default().days.insert(day, row);
        }
        for (owner, month, row) in rows_of(self.mrr.as_ref(), "month") {
            sections.entry(owner).or_default().months.insert(month, row);
        }
        sections
    }
}

/// Each with its owner, and its day or month.
fn rows_of<'a>(table: Option<&'a ReportTable>, period: &str) -> Vec<(Owner<'a>, &'a str, &'a [Option<String>])> {
    let Some(table) = table else { return Vec::new() };
    let keyed = |row: &'a Vec<_>| {
        let [account, source, currency, period] =
            ["account", "source", "currency", period].map(|it| table.cell(row, it));
        Some(((account, source, currency), period?, row.as_slice()))
    };
    table.rows.iter().filter_map(keyed).collect()
}

fn name_of((account, source, currency): &Owner) -> Markup {
    html! {
        (currency.unwrap_or("No currency"))
        span.hint { " · " (source.unwrap_or_default()) @if let Some(account) = account { " · " (account) } }
    }
}

fn figures(sections: &BTreeMap<Owner, Section>, reports: &Reports, month: &str) -> Markup {
    const MONEY: [(&str, &str); 5] =
        [("gross", "captured"), ("refunds", "refunded"), ("disputes", "disputed"), ("net", "net"), ("fees", "fees")];
    let rows = html! {
        @for (owner @ (account, source, currency), section) in sections.iter().take(MAX_FIGURES) {
            @let narrowing = [("month", Some(month)), ("source", *source), ("account", *account), ("currency", *currency)];
            tr {
                th.lead scope="row" {
                    a href=(with_query("/money", narrowing.into_iter().filter_map(|(name, value)| Some((name, value?))))) { (name_of(owner)) }
                }
                @for (label, column) in MONEY { td data-label=(label) { (figure(reports.money.as_ref(), &section.money, column)) } }
                td data-label="MRR" { (figure(reports.mrr.as_ref(), section.months.get(month).copied().as_slice(), "mrr")) }
            }
        }
    };
    let labels = ["currency"].into_iter().chain(MONEY.map(|(label, _)| label)).chain(["MRR"]).collect_vec();
    html! {
        (table("Figures", &labels, rows))
        @if sections.len() > MAX_FIGURES {
            p.hint { (MAX_FIGURES) " of " (sections.len()) " are shown. Name a source, an account or a currency to see others." }
        }
    }
}

fn figure(report: Option<&ReportTable>, rows: &[&[Option<String>]], column: &str) -> Markup {
    let Some(report) = report else { return html! { span.warn { "unknown" } } };
    html! {
        @if rows.is_empty() { span.hint { "none" } }
        @for (index, row) in rows.iter().enumerate() {
            @if index > 0 { " + " }
            @match report.cell(row, column) {
                Some(amount) => span.figure { (amount) },
                None => span.warn { (unknown(report.cell(row, &format!("known_{column}")).unwrap_or("0"))) },
            }
        }
    }
}
