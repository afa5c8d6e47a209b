//! `hookfold report`

mod formats;
mod period;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use hookfold_projections::{Report, ReportScope, Uncounted};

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
        let unknown = uncounted.warning(args.report(name));
        has_unknown |= unknown.is_some();
        for warning in table.warnings().into_iter().chain(unknown) {
            remark!("{warning}");
        }
    }
    if is_empty && !has_unknown {
        remark!("Nothing to report. Check the period, the source and the account. Rows in test mode are not counted.");
    }
    if let Some(warning) = database.warning_of_doubt(args.source.as_deref()).await? {
        remark!("{warning}");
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
