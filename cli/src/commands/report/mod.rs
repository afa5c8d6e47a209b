//! `hookfold report`

mod formats;
mod period;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use hookfold_projections::{Report, ReportScope, ReportTable, Uncounted};

use crate::{
    config::Config,
    output::{remark, say},
};
use formats::Dialect;
use period::Period;

#[derive(clap::Args)]
pub struct Args {
    /// Which report [default: all but movements]
    name: Option<Name>,
    /// Only this month, such as 2026-03, or this year
    #[arg(long, conflicts_with_all = ["from", "to"])]
    month: Option<Period>,
    /// From this day, month or year on
    #[arg(long, value_name = "DATE")]
    from: Option<Period>,
    /// Up to and including this day, month or year
    #[arg(long, value_name = "DATE")]
    to: Option<Period>,
    /// Give money for each day, and not for each month
    #[arg(long)]
    by_day: bool,
    /// Only this source
    #[arg(long)]
    source: Option<String>,
    /// Only this connected account
    #[arg(long)]
    account: Option<String>,
    /// Leave out connected accounts
    #[arg(long, conflicts_with = "account")]
    own_account: bool,
    /// Read the copy that `rebuild --into` made there
    #[arg(long = "in", value_name = "SCHEMA|URL")]
    copy: Option<String>,
    /// Print each row as a line of JSON
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Print one report as CSV, for a spreadsheet
    #[arg(long)]
    csv: bool,
    /// With --csv, write 49,00 and put semicolons between the cells
    #[arg(long, requires = "csv")]
    decimal_comma: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Name {
    /// What was captured, refunded and disputed, and the fees
    Money,
    /// Billed MRR, and how it moved
    Mrr,
    /// Each payout, and whether its entries add up to it
    Payouts,
    /// Invoices with a failed payment, and what became of them
    Recovery,
    /// Each sum of money that moved, with its payment's reference
    Movements,
}

pub async fn run(args: &Args, config: &Config) -> Result<()> {
    ensure!(
        args.name.is_some() || !args.csv,
        "a CSV file holds one report; name it, as in `hookfold report money --csv`"
    );
    let scope = args.scope()?;
    let database = args.copy.as_deref().map_or_else(|| config.database(), |target| config.database_at(target))?;
    database.check_schema().await.with_context(|| format!("cannot read the schema {}", database.schema()))?;

    let names = args.name.map_or(vec![Name::Money, Name::Mrr, Name::Payouts, Name::Recovery], |name| vec![name]);
    let uncounted = match names.as_slice() {
        [Name::Payouts | Name::Recovery] => Uncounted::default(),
        _ => database.uncounted(args.source.as_deref()).await?,
    };
    let mut is_empty = true;
    let mut has_unknown = false;
    for name in names {
        let table = database.report(args.report(name), &scope).await?;
        let title = name.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
        if args.csv {
            formats::csv(&table, if args.decimal_comma { Dialect::DecimalComma } else { Dialect::DecimalPoint })?;
        } else if args.json {
            formats::json(&title, &table)?;
        } else if !table.rows.is_empty() {
            say!("{}{title}", if is_empty { "" } else { "\n" })?;
            formats::table(&table)?;
        }
        is_empty &= table.rows.is_empty();
        tell_of_gaps(&table);
        has_unknown |= tell_of_unknown(name, &uncounted);
    }
    if is_empty && !has_unknown {
        remark!("Nothing to report. Check the period, the source and the account. Rows in test mode are not counted.");
    }
    let in_doubt = database.live_rows_in_doubt(args.source.as_deref()).await?;
    if in_doubt > 0 {
        remark!("{in_doubt} row(s) are in doubt, and are counted as they stand. The view rows_in_doubt lists them.");
    }
    Ok(())
}

impl Args {
    fn scope(&self) -> Result<ReportScope> {
        let scope = ReportScope {
            first_day: self.month.or(self.from).map(|period| period.first_day),
            last_day: self.month.or(self.to).map(|period| period.last_day),
            source: self.source.clone(),
            account: if self.own_account { Some(String::new()) } else { self.account.clone() },
            ..ReportScope::default()
        };
        let is_reversed = scope.first_day.zip(scope.last_day).is_some_and(|(first, last)| first > last);
        ensure!(!is_reversed, "--from is after --to; swap them");
        Ok(scope)
    }

    fn report(&self, name: Name) -> Report {
        match name {
            Name::Money if self.by_day => Report::MoneyByDay,
            Name::Money => Report::MoneyByMonth,
            Name::Mrr => Report::Mrr,
            Name::Payouts => Report::Payouts,
            Name::Recovery => Report::Recovery,
            Name::Movements => Report::Movements,
        }
    }
}

/// False if the report lacks no row.
fn tell_of_unknown(name: Name, uncounted: &Uncounted) -> bool {
    let counts = match name {
        Name::Money | Name::Movements => vec![
            (uncounted.payments, "captured payment(s)"),
            (uncounted.refunds, "refund(s)"),
            (uncounted.disputes, "lost dispute(s)"),
        ],
        Name::Mrr => vec![(uncounted.subscriptions, "running subscription(s)")],
        Name::Payouts | Name::Recovery => Vec::new(),
    };
    let unknown = Vec::from_iter(
        counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")),
    );
    if !unknown.is_empty() {
        remark!(
            "The amounts of {} are unknown, so no figure counts them. An API key, where the provider has one, fetches them.",
            unknown.join(" and ")
        );
    }
    !unknown.is_empty()
}

fn tell_of_gaps(table: &ReportTable) {
    let cells = |column| table.rows.iter().filter_map(move |row| table.cell(row, column));
    if cells("payments_without_fee").any(|count| count != "0") {
        remark!(
            "Some fees are not known yet, so `fees` is unknown there. Stripe tells them only to an API key, with each payout."
        );
    }
    if cells("unknown_subscriptions").any(|count| count != "0") {
        remark!(
            "For some subscriptions `mrr` is unknown, most often because an invoice or its lines are missing. \
             The view billed_amounts names them, and `hookfold backfill` fetches invoices."
        );
    }
    let unchecked = cells("entries").count() - cells("adds_up").count();
    if unchecked > 0 {
        remark!(
            "{unchecked} payout(s) cannot be checked, since their entries or amounts are missing. \
             `hookfold dead-letters list` shows any fetch that has failed."
        );
    }
    let unbalanced = cells("adds_up").filter(|adds_up| *adds_up == "false").count();
    if unbalanced > 0 {
        remark!("The entries of {unbalanced} payout(s) do not add up. Compare them with the provider's own report.");
    }
}
