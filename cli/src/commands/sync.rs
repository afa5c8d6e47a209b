//! `hookfold backfill` and `hookfold reconcile`

use std::{cell::Cell, collections::BTreeMap};

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Utc};
use hookfold_engine::{ApiAccess, Backfill, Reconcile, Swept};
use hookfold_machines::counted;
use hookfold_projections::Difference;
use hookfold_providers::Api;
use indicatif::{ProgressBar, ProgressFinish};
use itertools::Itertools;

use super::differences;
use crate::{
    config::Config,
    output::{printable, remark, say},
    telemetry, time,
};

#[derive(clap::Args)]
pub struct Scope {
    /// A source that has an API key
    #[arg(long)]
    source: String,
    /// Leave out connected accounts
    #[arg(long)]
    own_account: bool,
    /// Leave out these lists, such as checkout/sessions
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    skip: Vec<String>,
    /// Only what has happened from this time on, such as 2027-01-05 or 3d
    #[arg(long, value_name = "TIME", value_parser = time::parse_or_ago)]
    since: Option<DateTime<Utc>>,
}

#[derive(clap::Args)]
pub struct BackfillArgs {
    #[command(flatten)]
    scope: Scope,
    /// Only the events that the provider still has, as after an outage
    #[arg(long)]
    events_only: bool,
    /// Start from the beginning, even if a run was interrupted
    #[arg(long)]
    restart: bool,
}

#[derive(clap::Args)]
pub struct ReconcileArgs {
    #[command(flatten)]
    scope: Scope,
    /// Append the provider's objects for the rows that differ
    #[arg(long)]
    fix: bool,
    /// Print each difference as a line of JSON
    #[arg(long)]
    json: bool,
}

pub async fn backfill(args: &BackfillArgs, config: &Config) -> Result<()> {
    let access = args.scope.access(config)?;
    config.source_for_history(&args.scope.source)?;
    let scope = args.scope.for_engine(&access, config)?;
    let api = access.api;
    ensure!(
        !args.events_only || api.keeps_events_for().is_some(),
        "{:?} has no list of events; leave out --events-only",
        api.provider()
    );
    let oldest = api.keeps_events_for().map(|kept| Utc::now() - kept);
    if let Some(oldest) = oldest.filter(|oldest| scope.since.is_some_and(|since| since < *oldest)) {
        remark!(
            "{:?} has no events from before {}. Only objects can tell of that time.",
            api.provider(),
            oldest.format("%F")
        );
    }
    let how = Backfill { objects: !args.events_only, restart: args.restart };
    let pages = Pages::new();
    let appended = config.operator().await?.backfill(&access, how, &scope, |page| pages.show(&page)).await;
    let next = if scope.since.is_some() { "is safe to run again" } else { "will resume from here when run again" };
    let appended = appended.with_context(|| format!("the backfill stopped, and {next}"))?;
    let (read, new) = (pages.finish(), appended.values().sum::<u64>());
    say!("Read {read} events and objects, and appended {new} to the log. The engine folds them as it runs.")?;
    Ok(appended.iter().try_for_each(|(name, count)| say!("{count:>8} {}", printable(name)))?)
}

pub async fn reconcile(args: &ReconcileArgs, config: &Config) -> Result<()> {
    let access = args.scope.access(config)?;
    if args.fix {
        config.source_for_history(&args.scope.source)?;
    }
    let scope = args.scope.for_engine(&access, config)?;
    let how = if args.fix { Reconcile::Fix } else { Reconcile::Compare };
    let pages = Pages::new();
    let mut tables = BTreeMap::<_, u64>::new();
    let print = |difference: Difference| {
        *tables.entry(difference.entity.kind.table()).or_default() += 1;
        pages.spinner.suspend(|| differences::print(&difference, args.json))
    };
    config.operator().await?.reconcile(&access, how, &scope, |page| pages.show(&page), print).await?;
    let read = pages.finish();
    let count: u64 = tables.values().sum();
    let tables = tables.iter().map(|(table, count)| format!("{count} in {table}")).join(", ");
    ensure!(
        args.fix || count == 0,
        "{} in {read} objects: {tables}; add --fix to take the provider's word",
        counted(count, "difference")
    );
    match count {
        0 => remark!("Compared {read} objects, and found no difference."),
        _ => remark!("Compared {read} objects, and fixed {}: {tables}.", counted(count, "difference")),
    }
    Ok(())
}

impl Scope {
    fn access(&self, config: &Config) -> Result<ApiAccess> {
        // Retries are worth seeing.
        telemetry::start_logs("warn", config.telemetry.log_format);
        let provider = config.source(&self.source)?.1.provider;
        ensure!(
            provider.api().is_some(),
            "hookfold cannot list {provider:?}'s objects; bring its events with `hookfold log import`"
        );
        config.api_access(&self.source)
    }

    fn for_engine(&self, access: &ApiAccess, config: &Config) -> Result<hookfold_engine::Scope> {
        let api = access.api;
        let lists =
            [&[Api::EVENTS, Api::ACCOUNTS], api.lists(), api.lists_of_balance(), api.lists_on_request()].concat();
        for name in &self.skip {
            ensure!(lists.contains(&name.as_str()), "--skip: there is no list `{name}`; use: {}", lists.join(", "));
        }
        ensure!(self.since < Some(Utc::now()), "--since is in the future; give a time that has passed, such as 3d");
        let accounts = config.accounts_to_fetch(access, self.own_account)?;
        Ok(hookfold_engine::Scope { accounts, skip: self.skip.clone(), since: self.since })
    }
}

/// Providers do not say how much is to come, so this only counts.
struct Pages {
    spinner: ProgressBar,
    read: Cell<usize>,
}

impl Pages {
    fn new() -> Self {
        Self { spinner: ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear), read: Cell::new(0) }
    }

    fn show(&self, Swept { account, list, count }: &Swept) {
        self.read.update(|read| read + count);
        let of = account.map(|id| format!(" of {}", printable(id.as_str()))).unwrap_or_default();
        let line = format!("{} read; now {list}{of}", self.read.get());
        if self.spinner.is_hidden() {
            remark!("{line}");
        }
        self.spinner.set_message(line);
    }

    fn finish(self) -> usize {
        self.read.get()
    }
}
