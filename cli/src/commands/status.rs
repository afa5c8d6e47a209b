//! `hookfold status`

use anyhow::{Result, bail, ensure};
use chrono::SubsecRound;
use hookfold_engine::{Concern, Intake, Overview};
use hookfold_machines::counted;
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
        print_overview(overview, &checkup.intake)?;
        say!("\n{}", if concerns.is_empty() { "Nothing needs attention." } else { "Needs attention:" })?;
        concerns.iter().try_for_each(|concern| say!("  {}", printable(&concern.to_string())))?;
    }
    ensure!(!args.check || concerns.is_empty(), "{} to attend to", counted(concerns.len(), "thing"));
    Ok(())
}

fn print_overview(Overview { vitals, since, sources, .. }: &Overview, intake: &Intake) -> Result<()> {
    say!(
        "Active engine: {}. Lag: {}.",
        vitals.active_engine.as_deref().unwrap_or("none"),
        counted(vitals.lag, "record")
    )?;
    say!("\nSince {since}:")?;
    let rows = sources.iter().map(|it| {
        let lag = format!("{:.0} s", it.lag_seconds);
        let last = it.last_event_at.map(|at| at.trunc_subsecs(0));
        [
            json!(it.source),
            json!(it.events),
            json!(it.late),
            json!(it.failed),
            json!(intake.refused(&it.source)),
            json!(lag),
            json!(last),
        ]
    });
    Ok(output::table(&["source", "events", "late", "failed", "refused", "lag", "last event"], rows)?)
}
