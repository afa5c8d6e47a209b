//! `hookfold status`

use anyhow::{Result, bail, ensure};
use chrono::SubsecRound;
use hookfold_engine::{Concern, Overview};
use itertools::Itertools;
use serde::Serialize;
use serde_json::json;

use crate::{
    config::Config,
    output::{self, printable, say},
};

#[derive(clap::Args)]
pub struct Args {
    /// Print it as a line of JSON
    #[arg(long)]
    json: bool,
    /// Exit with 1 if anything needs attention
    #[arg(long)]
    check: bool,
}

#[derive(Serialize)]
struct Status<'a> {
    #[serde(flatten)]
    overview: &'a Overview,
    concerns: &'a [Concern<'a>],
}

pub async fn run(args: &Args, config: &Config) -> Result<()> {
    let checkup = config.operator().await?.checkup().await;
    let concerns = checkup.concerns();
    let acceptance = checkup.intake.acceptance();
    let Some(overview) = &checkup.overview else {
        bail!(
            "the tables cannot be read. {acceptance}.\n  {}",
            concerns.iter().map(|it| printable(&it.to_string()).to_string()).join("\n  ")
        );
    };
    if args.json {
        output::json_line(&Status { overview, concerns: &concerns })?;
    } else {
        say!("{acceptance}.")?;
        print_overview(overview)?;
        say!("\n{}", if concerns.is_empty() { "Nothing needs attention." } else { "Needs attention:" })?;
        concerns.iter().try_for_each(|concern| say!("  {}", printable(&concern.to_string())))?;
    }
    ensure!(!args.check || concerns.is_empty(), "{} thing(s) need attention", concerns.len());
    Ok(())
}

fn print_overview(Overview { vitals, since, sources, .. }: &Overview) -> Result<()> {
    say!("Active engine: {}. Lag: {} records.", vitals.active_engine.as_deref().unwrap_or("none"), vitals.lag)?;
    say!("\nSince {since}:")?;
    let rows = sources.iter().map(|it| {
        let lag = format!("{:.0} s", it.lag_seconds);
        let last = it.last_event_at.map(|at| at.trunc_subsecs(0));
        [json!(it.source), json!(it.events), json!(it.late), json!(it.failed), json!(lag), json!(last)]
    });
    Ok(output::table(&["source", "events", "late", "failed", "lag", "last event"], rows)?)
}
