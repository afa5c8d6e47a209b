//! `hookfold changes`

use anyhow::Result;
use chrono::{DateTime, Utc};
use hookfold_engine::{CloudEvent, Start};
use hookfold_machines::Kinds;
use hookfold_projections::ChangeRow;

use crate::{
    config::Config,
    output::{self, printable, say},
};

#[derive(clap::Args)]
pub struct Args {
    /// Keep printing changes as they happen
    #[arg(long, short)]
    follow: bool,
    /// Start after this cursor, or `now` [default: the oldest change that is kept]
    #[arg(long, value_name = "CURSOR")]
    after: Option<Start>,
    /// Start at this time, or so long ago, such as 24h
    #[arg(long, value_name = "TIME", value_parser = crate::time::parse_or_ago, conflicts_with = "after")]
    since: Option<DateTime<Utc>>,
    /// Only these sources
    #[arg(long, value_delimiter = ',')]
    source: Vec<String>,
    /// Only these kinds, such as payment
    #[arg(long, value_delimiter = ',')]
    kind: Vec<String>,
    /// Only changes that first reach one of these states
    #[arg(long, value_delimiter = ',', value_name = "STATE")]
    reached: Vec<String>,
    /// Print each change as a CloudEvent, one a line
    #[arg(long)]
    json: bool,
}

pub async fn run(args: &Args, config: &Config) -> Result<()> {
    let operator = config.operator().await?;
    let _listening = operator.listen().await?;
    let filter = operator.known_sources().filter(&args.source, &args.kind, &args.reached)?;
    let start = match args.since {
        Some(time) => Start::After(operator.database().cursor_at(time).await?),
        None => args.after.unwrap_or_default(),
    };
    let mut follower = operator.follow(start, filter).await?;
    loop {
        let page = follower.page(500).await?;
        for change in page.changes {
            if args.json {
                output::json_line(&CloudEvent::from(change))?;
            } else {
                say!("{}", describe(&change, &operator.database().kinds()))?;
            }
        }
        if !page.has_more && !args.follow {
            return Ok(());
        }
        follower.ready().await;
    }
}

fn describe(change: &ChangeRow, kinds: &Kinds) -> String {
    let ChangeRow { source, kind, entity_id, state, .. } = change;
    let has_states = kinds.named(kind).is_some_and(|kind| kind.description().has_states());
    let stateless = if has_states { "unknown" } else { "changed" };
    let state = if change.row.is_none() { "removed" } else { state.as_deref().unwrap_or(stateless) };
    let mut line =
        format!("{:<10} {source} {kind} {}: {state}", change.cursor().to_string(), printable(entity_id.as_str()));
    for (label, states) in [("first reached", &change.first_reached), ("retracted", &change.retracted)] {
        if !states.is_empty() {
            line += &format!("; {label} {}", states.join(", "));
        }
    }
    line + if change.correction { "; a correction" } else { "" }
}
