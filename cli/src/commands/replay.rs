//! `hookfold replay`

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use clap::ArgGroup;
use hookfold_engine::Operator;
use hookfold_projections::EventFilter;
use hookfold_providers::Catalog;

use super::differences;
use crate::{
    config::Config,
    output::{remark, say},
    progress::Progress,
    time,
};

#[derive(clap::Args)]
#[command(group(ArgGroup::new("which").required(true).multiple(true)))]
pub struct Args {
    /// The events of this source
    #[arg(long, group = "which")]
    source: Option<String>,
    /// The events of every source with this provider
    #[arg(long, group = "which")]
    provider: Option<String>,
    /// Those received since this time, or this long ago, such as 1h
    #[arg(long, group = "which", value_name = "TIME", value_parser = time::parse_or_ago)]
    since: Option<DateTime<Utc>>,
    /// Those received up to this time
    #[arg(long, group = "which", value_name = "TIME", value_parser = time::parse_or_ago)]
    until: Option<DateTime<Utc>>,
    /// The event with this id; may be repeated
    #[arg(long, group = "which", value_name = "ID")]
    event: Vec<String>,
    /// Print the rows that would change, and change none
    #[arg(long)]
    dry_run: bool,
    /// With --dry-run, print each difference as a line of JSON
    #[arg(long, requires = "dry_run")]
    json: bool,
}

pub async fn run(args: Args, config: &Config) -> Result<()> {
    let operator = config.operator().await?;
    let sources = sources_named(&args, &operator, &config.catalog).await?;
    let filter = EventFilter { sources, event_ids: args.event, received_since: args.since, received_until: args.until };

    let bar = Progress::new();
    let progress = |done, total| bar.show(done, total);
    let replayed = if args.dry_run {
        let print = |difference| bar.aside(|| differences::print(&difference, args.json));
        operator.preview_replay(&filter, &progress, print).await?
    } else {
        operator.replay(&filter, &progress).await?
    };
    bar.clear();
    ensure!(replayed.events > 0 || filter.event_ids.is_empty(), "no event has that id; check it with `hookfold show`");
    let events = replayed.events;
    let changed = differences::summary(&replayed.changed);
    if args.dry_run {
        remark!("Replaying {events} events would change {changed}.");
        return Ok(());
    }
    Ok(say!("Replayed {events} events, and changed {changed}.")?)
}

/// Empty if the arguments leave out no source.
async fn sources_named(args: &Args, operator: &Operator, catalog: &Catalog) -> Result<Vec<String>> {
    if args.source.is_none() && args.provider.is_none() {
        return Ok(Vec::new());
    }
    operator.read_definitions().await?;
    let known = operator.known_sources();
    let mut names: Vec<_> = known.names().map(ToString::to_string).collect();
    if let Some(source) = &args.source {
        known.check_name(source)?;
        names.retain(|name| name == source);
    }
    if let Some(provider) = &args.provider {
        let provider = catalog.provider_named(provider)?;
        names.retain(|name| known.provider(name) == Some(provider.name()));
    }
    ensure!(!names.is_empty(), "no such source has that provider; check --provider");
    Ok(names)
}
