//! `hookfold log peek`

use anyhow::{Result, ensure};
use hookfold_engine::Peek;
use itertools::Itertools;
use serde_json::json;

use crate::{
    config::Config,
    output::{self, printable, remark},
    progress::Progress,
};

#[derive(clap::Args)]
pub struct Args {
    /// The source to look at
    #[arg(long)]
    source: String,
    /// List the pointers in the events of this type, and not the types
    #[arg(long = "type", value_name = "TYPE")]
    event_type: Option<String>,
    /// Print one type or pointer a line
    #[arg(long)]
    json: bool,
}

pub async fn run(args: &Args, config: &Config) -> Result<()> {
    let operator = config.operator().await?;
    operator.known_sources().check_name(&args.source)?;
    let event_type = args.event_type.as_deref().map(str::trim);
    let bar = Progress::new();
    let peek = operator.peek(&args.source.parse()?, event_type, &|done, total| bar.show(done, total)).await?;
    bar.clear();
    ensure!(!peek.types.is_empty(), "the log has no events of {}; send one first", printable(&args.source));
    match event_type {
        Some(event_type) => print_pointers(&peek, event_type, args.json)?,
        None if args.json => {
            peek.types
                .iter()
                .try_for_each(|(name, count)| output::json_line(&json!({"type": name, "count": count})))?;
        }
        None => output::table(&["type", "count"], peek.types.iter().map(|(name, count)| [json!(name), json!(count)]))?,
    }
    if peek.is_cut_short {
        remark!("There are more, which are left out.");
    }
    Ok(())
}

fn print_pointers(peek: &Peek, event_type: &str, as_json: bool) -> Result<()> {
    let of_type = peek.types.iter().filter(|(name, _)| name.eq_ignore_ascii_case(event_type));
    let events: u64 = of_type.map(|(_, count)| count).sum();
    ensure!(events > 0, "the source has no events of that type; leave out --type to list those that it has");
    let mut rows = Vec::new();
    for (pointer, types) in &peek.pointers {
        let count: u64 = types.values().sum();
        if as_json {
            output::json_line(&json!({"pointer": pointer, "types": types, "count": count, "events": events}))?;
        }
        rows.push([json!(pointer), json!(types.keys().join(", ")), json!(format!("{count} of {events}"))]);
    }
    if !as_json {
        output::table(&["pointer", "type", "occurs in"], rows)?;
    }
    if peek.reduced > 0 {
        remark!("{} of the {events} events have been reduced, and may have had more fields.", peek.reduced);
    }
    Ok(())
}
