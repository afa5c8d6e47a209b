//! One currency's money by day and billed MRR by month, drawn and as figures.

use std::collections::BTreeMap;

use chrono::{Months, NaiveDate};
use hookfold_projections::ReportTable;
use maud::{Markup, html};

use super::bars::{self, Bar};

pub(super) const MONTHS: u32 = 12;

/// One currency's rows of a report, by their day or month.
pub(super) type Rows<'a> = BTreeMap<&'a str, &'a [Option<String>]>;

pub(super) fn money_by_day(table: &ReportTable, rows: &Rows, first_day: NaiveDate, last_day: NaiveDate) -> Markup {
    let bar = |day: NaiveDate| {
        let label = day.to_string();
        let net = rows.get(label.as_str()).map_or(Some("0"), |row| table.cell(row, "net"));
        Bar { label, amount: net.unwrap_or("0").into(), is_partial: net.is_none() }
    };
    let days = first_day.iter_days().take_while(|day| *day <= last_day);
    with_figures("Net by day", &Vec::from_iter(days.map(bar)))
}

pub(super) fn mrr_by_month(table: &ReportTable, rows: &Rows, first_month: NaiveDate) -> Markup {
    let bar = |months: u32| {
        let label = (first_month + Months::new(months)).format("%Y-%m").to_string();
        let row = rows.get(label.as_str());
        let known = row.and_then(|row| table.cell(row, "known_mrr")).unwrap_or("0");
        Bar { amount: known.into(), is_partial: row.is_some_and(|row| table.cell(row, "mrr").is_none()), label }
    };
    with_figures("Billed MRR by month", &Vec::from_iter((0..MONTHS).map(bar)))
}

fn with_figures(title: &str, bars: &[Bar]) -> Markup {
    html! {
        div {
            (bars::draw(title, bars))
            @if bars.iter().any(|bar| bar.is_partial) { p.hint { "A question mark is unknown. Its hollow bar is the part that is known." } }
            details {
                summary { "As figures" }
                dl { @for bar in bars { dt { (bar.label) } dd.figure { (bar.figure()) } } }
            }
        }
    }
}
