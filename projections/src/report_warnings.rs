//! What a report's figures leave out, in words. The command line and the console say the same.

use hookfold_machines::counted;
use itertools::Itertools;

use crate::{Database, Error, Report, ReportTable, Uncounted, money::Tag};

impl Uncounted {
    /// `None` if the report lacks no row.
    pub fn warning(&self, report: Report) -> Option<String> {
        let counts = match report {
            Report::Mrr => vec![(self.subscriptions, "running subscription")],
            Report::Payouts | Report::Recovery => Vec::new(),
            _ => vec![(self.payments, "captured payment"), (self.refunds, "refund"), (self.disputes, "lost dispute")],
        };
        let unknown = counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, what)| counted(count, what));
        let unknown = Some(unknown.collect_vec()).filter(|unknown| !unknown.is_empty())?.join(" and ");
        Some(format!(
            "The amounts of {unknown} are unknown, so no figure counts them. \
             An API key, where the provider has one, fetches them."
        ))
    }
}

impl ReportTable {
    pub fn warnings(&self) -> Vec<String> {
        let cells = |column| self.rows.iter().filter_map(move |row| self.cell(row, column));
        let mut warnings = Vec::new();
        if cells("payments_without_fee").any(|count| count != "0") {
            let fees = "Some fees are not known yet, so `fees` is unknown there. \
                        Stripe tells them only to an API key, with each payout.";
            warnings.push(fees.into());
        }
        if cells("unknown_subscriptions").any(|count| count != "0") {
            let mrr = "For some subscriptions `mrr` is unknown, most often because an invoice or its lines are missing. \
                       The view billed_amounts names them, and `hookfold backfill` fetches invoices.";
            warnings.push(mrr.into());
        }
        let unchecked = cells("entries").count().saturating_sub(cells("adds_up").count());
        if unchecked > 0 {
            warnings.push(format!(
                "{} cannot be checked, since entries or amounts are missing. \
                 `hookfold dead-letters list` shows any fetch that has failed.",
                counted(unchecked, "payout")
            ));
        }
        let unbalanced = cells("adds_up").filter(|adds_up| *adds_up == "false").count();
        if unbalanced > 0 {
            let payouts = counted(unbalanced, "payout");
            warnings
                .push(format!("The entries of {payouts} do not add up. Compare them with the provider's own report."));
        }
        warnings
    }
}

impl Database {
    /// `None` if no live row of the built-in tables is in doubt, in one source or in all.
    pub async fn warning_of_doubt(&self, source: Option<&str>) -> Result<Option<String>, Error> {
        let tag = Tag::new();
        let sql =
            format!("{tag} select to_json(count(*)) from $schema.rows_in_doubt where source = coalesce($1, source)");
        let count: u64 = self.all_as_report(tag, self.select(&sql).bind(source)).await?.pop().unwrap_or_default();
        let rows = counted(count, "row");
        Ok((count > 0).then(|| format!("The figures take {rows} in doubt at face value. See the view rows_in_doubt.")))
    }
}
