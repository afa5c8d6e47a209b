//! `hookfold resend`

use anyhow::{Result, ensure};
use chrono::{DateTime, SecondsFormat, Utc};

use crate::{config::Config, output::say};

#[derive(clap::Args)]
pub struct Args {
    /// Its name in the configuration
    #[arg(long, value_name = "NAME")]
    destination: String,
    /// From this time, or from so long ago, such as 24h
    #[arg(long, value_name = "TIME", value_parser = crate::time::parse_or_ago)]
    since: DateTime<Utc>,
    /// Send them. Without it, they are only counted
    #[arg(long)]
    yes: bool,
}

pub async fn run(Args { destination, since, yes }: &Args, config: &Config) -> Result<()> {
    let operator = config.operator().await?;
    operator.check_origin().await?;
    let resend = operator.plan_resend(destination, *since).await?;
    let since = since.to_rfc3339_opts(SecondsFormat::Secs, true);
    say!("The feed has {} change(s) for {destination} since {since}.", resend.changes)?;
    if resend.is_incomplete {
        say!("Older ones may have been pruned, or predate a restore of the log. Copy the current rows for those.")?;
    }
    ensure!(resend.changes > 0, "there is nothing to send; check --since, and the destination's filters");
    ensure!(yes, "nothing was sent; add --yes if the service drops the changes that it already has");
    operator.resend(destination, &resend).await?;
    Ok(say!("The active engine will push them again under their old ids, and then go on with new ones.")?)
}
