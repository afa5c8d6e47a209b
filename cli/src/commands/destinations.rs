//! `hookfold destinations`

use anyhow::Result;
use chrono::{SubsecRound, Utc};
use hookfold_engine::{DestinationStatus, RecentAttempt};
use hookfold_projections::Attempt;
use serde_json::{Value, json};

use crate::{
    config::Config,
    output::{self, printable, remark, say},
};

#[derive(clap::Args)]
pub struct Args {
    /// Show this one, with its latest attempts
    name: Option<String>,
    /// Print each as a line of JSON
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct WithAttempts {
    #[serde(flatten)]
    status: DestinationStatus,
    attempts: Vec<RecentAttempt>,
}

pub async fn run(args: &Args, config: &Config) -> Result<()> {
    let operator = config.operator().await?;
    operator.check_origin().await?;
    let Some(name) = &args.name else {
        let all = operator.destinations().await?;
        if all.is_empty() {
            remark!("There are no destinations. Add [destinations.NAME] to the engines' file, and reload them.");
            return Ok(());
        }
        return if args.json { Ok(all.iter().try_for_each(output::json_line)?) } else { print_all(&all) };
    };
    let (status, attempts) = operator.destination(name.trim()).await?;
    if args.json {
        return Ok(output::json_line(&WithAttempts { status, attempts })?);
    }
    print_all(&[status])?;
    if attempts.is_empty() {
        return Ok(say!("\nNo attempt is on record.")?);
    }
    say!()?;
    let rows = attempts.iter().map(|RecentAttempt { attempt, topic, .. }| {
        [json!(attempt.cursor), json!(topic.describe())].into_iter().chain(cells_of(attempt))
    });
    Ok(output::table(&[["change", "of"].as_slice(), &ATTEMPT].concat(), rows)?)
}

fn print_all(all: &[DestinationStatus]) -> Result<()> {
    let rows = all.iter().map(|it| {
        let age = it.owed.oldest_owed_at.map(|at| format!("{} s", (Utc::now() - at).num_seconds().max(0)));
        let last_success = it.last_success_at.map(|at| at.trunc_subsecs(0));
        [json!(it.name), json!(it.owed.to_string()), json!(age), json!(it.dead_letters), json!(last_success)]
    });
    output::table(&["destination", "backlog", "oldest owed", "dead", "last success"], rows)?;
    for (name, trouble) in all.iter().filter_map(|it| Some((&it.name, it.trouble.as_ref()?))) {
        say!("{name}: {}.", printable(trouble))?;
    }
    Ok(())
}

/// The headings of [`cells_of`].
pub const ATTEMPT: [&str; 4] = ["attempt", "result", "took", "answer"];

pub fn cells_of(attempt: &Attempt) -> [Value; 4] {
    let took = format!("{} ms", attempt.milliseconds);
    [json!(attempt.started_at.trunc_subsecs(0)), json!(attempt.result()), json!(took), json!(attempt.answer)]
}
