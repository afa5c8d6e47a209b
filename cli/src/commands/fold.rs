//! `hookfold fold`

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Utc};
use hookfold_core::{Catalog, Fold, Folded};
use hookfold_machines::{Cell, Kind, Time, kind::Author};
use hookfold_projections::Columns;
use itertools::Itertools;

use crate::{
    config::Config,
    event_files,
    output::{self, printable, remark, say},
    progress::Progress,
};

const DECODED_AT_ONCE: usize = 512;

#[derive(clap::Args)]
pub struct Args {
    /// Whose events these are
    #[arg(long, required_unless_present = "source")]
    provider: Option<String>,
    /// Fold with the provider, the settings, the projections, the sales and the entitlements of this source
    #[arg(long, conflicts_with = "provider")]
    source: Option<String>,
    /// The rows as they were at this time, without later events [default: all events, and deadlines as of now]
    #[arg(long, value_name = "TIME", value_parser = crate::time::parse_or_ago)]
    at: Option<DateTime<Utc>>,
    /// Print one row a line, with every column
    #[arg(long)]
    json: bool,
    /// One event, an array, a provider's list page or JSON Lines; `-` is stdin
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub fn run(args: &Args, catalog: &Catalog, config: impl Fn() -> Result<Config>) -> Result<()> {
    let (provider, fold) = match &args.provider {
        Some(name) => {
            let provider = catalog.provider_named(name).context("--provider")?;
            ensure!(provider.name() != "custom", "a custom sender is described by its source; use --source");
            (provider, Fold::new(catalog, name)?)
        }
        None => {
            let config = config()?;
            let (name, source) = config.source(args.source.as_deref().unwrap_or_default())?;
            (source.provider, Fold::of_source(&config.catalog, name.as_str(), source.provider, source.options.clone()))
        }
    };
    let at = args.at.map(Time::try_from).transpose().context("--at")?;
    let mut fold = fold.until(at);
    let mut count = 0;
    let mut dead = 0;
    let bar = Progress::through_files(&args.files);
    for path in &args.files {
        for events in &event_files::read(path)?.chunks(DECODED_AT_ONCE) {
            let events: Vec<_> = events.try_collect()?;
            let outcomes = fold.add_all(&events.iter().map(|event| event.json.as_bytes()).collect_vec());
            for (event, error) in
                events.iter().zip(outcomes).filter_map(|(event, outcome)| Some((event, outcome.err()?)))
            {
                bar.aside(|| remark!("{}: dead: {error}", event.place));
                dead += 1;
            }
            count += events.len();
            bar.add(events.iter().map(|event| event.json.len()).sum());
        }
    }
    bar.clear();
    ensure!(count > 0, "there are no events in {}", args.files.iter().map(|path| path.display()).join(", "));

    let folded = fold.finish_at(at.map_or_else(|| Utc::now().try_into(), Ok)?);
    if args.json {
        for row in &folded.rows {
            output::json_line(&BTreeMap::from_iter(row.cells().chain([("table", Cell::Text(row.kind().table()))])))?;
        }
    } else {
        print_tables(folded.rows.iter().map(|row| (row.kind(), row.columns())))?;
    }
    report(&folded);
    ensure!(dead == 0, "{dead} of the events could not be read; check that they are {provider:?} events, and whole");
    Ok(())
}

/// The rows come sorted by kind.
pub fn print_tables(rows: impl Iterator<Item = (Kind, Columns)>) -> Result<()> {
    const SHOWN: &[&str] = &[
        "id",
        "state",
        "payment_id",
        "plan_id",
        "currency",
        "amount",
        "amount_captured",
        "amount_refunded",
        "amount_due",
        "amount_paid",
        "monthly_amount",
        "dispute_state",
        "reference",
        "in_doubt",
        "doubt",
    ];
    for (kind, rows) in &rows.chunk_by(|(kind, _)| *kind) {
        let rows = rows.map(|(_, row)| row).collect_vec();
        let has_value = |name: &&str| rows.iter().any(|row| row.get(*name).is_some_and(|value| !value.is_null()));
        let header = if !kind.is_built_in() {
            let fields = kind.description().own_columns().iter().map(|column| column.name);
            let fields =
                fields.filter(|name| kind.author() != Author::Derived || *name != "members" && has_value(name));
            let [first, last] = [&["source", "id", "state"][..], &["in_doubt", "doubt"]]
                .map(|names| names.iter().copied().filter(has_value));
            first.chain(fields).chain(last).collect_vec()
        } else {
            SHOWN.iter().copied().filter(has_value).collect_vec()
        };
        say!("{}", kind.table())?;
        output::table(&header, rows.iter().map(|row| header.iter().map(|name| row.get(*name).cloned().into())))?;
        say!()?;
    }
    Ok(())
}

fn report(Folded { rows, rejections, ignored }: &Folded) {
    for row in rows.iter().filter(|row| !row.doubtful_fields().is_empty()) {
        let fields = row.doubtful_fields().join(", ");
        remark!("{} {}: in doubt, for want of: {}", row.kind(), printable(row.id()), printable(&fields));
    }
    for (event_id, rejection) in rejections {
        remark!("{}: rejected: {}", printable(event_id.as_str()), rejection.name());
    }
    for (reason, count) in ignored {
        remark!("{count} ignored: {reason}");
    }
}
