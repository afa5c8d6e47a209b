//! Whether payouts' entries add up to them.

use hookfold_machines::{Kind, counted};
use hookfold_projections::ReportTable;
use maud::{Markup, html};

use super::{page::with_code, values::link};

const MAX_PAYOUTS: usize = 10;

/// For the report on one payout.
pub(super) fn sum_of_entries(payout: &ReportTable) -> Markup {
    html! {
        @for row in &payout.rows {
            @let cell = |column| payout.cell(row, column).unwrap_or("unknown");
            @match cell("adds_up") {
                "true" => p.notice.fine {
                    "It is the sum of " (counted(cell("entries"), "entry")) ": " (cell("gross")) " " (cell("currency")) ", less fees of " (cell("fees")) "."
                },
                "false" => (unbalanced(payout)),
                _ => p.hint { "It cannot be checked, since its entries or their amounts are missing." },
            }
        }
    }
}

/// A notice for each payout whose entries do not add up to it.
pub(super) fn unbalanced(payouts: &ReportTable) -> Markup {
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
