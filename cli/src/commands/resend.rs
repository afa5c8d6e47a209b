//! `hookfold resend`

use anyhow::{Result, ensure};
use chrono::{DateTime, SecondsFormat, Utc};
use hookfold_engine::Operator;
use hookfold_machines::counted;
use hookfold_projections::Cursor;

use crate::{config::Config, output::say};

const UNCONFIRMED: &str = "nothing was sent; add --yes if the service drops the changes that it already has";

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true))]
pub struct Args {
    /// Its name in the configuration
    #[arg(long, value_name = "NAME")]
    destination: String,
    /// From this time, or from so long ago, such as 24h
    #[arg(long, group = "which", value_name = "TIME", value_parser = crate::time::parse_or_ago)]
    since: Option<DateTime<Utc>>,
    /// Only this change, such as 42-1. One that is failing is tried now. `hookfold show` lists a row's changes
    #[arg(long, group = "which", value_name = "CURSOR")]
    change: Option<Cursor>,
    /// Send them. Without it, they are only counted
    #[arg(long)]
    yes: bool,
}

pub async fn run(args: &Args, config: &Config) -> Result<()> {
    let operator = config.operator().await?;
    operator.check_origin().await?;
    if let Some(since) = args.since {
        resend_since(since, args, &operator).await?;
    }
    if let Some(change) = args.change {
        ensure!(args.yes, UNCONFIRMED);
        let name = &args.destination;
        operator.resend_one(name, change).await?;
        say!(
            "The active engine will push it again under its old id. `hookfold destinations {name}` shows the answer."
        )?;
    }
    Ok(())
}

async fn resend_since(since: DateTime<Utc>, Args { destination, yes, .. }: &Args, operator: &Operator) -> Result<()> {
    let resend = operator.plan_resend(destination, since).await?;
    let since = since.to_rfc3339_opts(SecondsFormat::Secs, true);
    say!("The feed has {} for {destination} since {since}.", counted(resend.changes, "change"))?;
    if resend.is_incomplete {
        say!("Older ones may have been pruned, or predate a restore of the log. Copy the current rows for those.")?;
    }
    ensure!(resend.changes > 0, "there is nothing to send; check --since, and the destination's filters");
    ensure!(yes, UNCONFIRMED);
    operator.resend(destination, &resend).await?;
    Ok(say!("The active engine will push them again under their old ids, and then go on with new ones.")?)
}
