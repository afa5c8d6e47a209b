//! `hookfold rebuild`

use std::time::Instant;

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use hookfold_engine::{Cutoff, Place, Rebuilt, UndefinedSources};
use hookfold_machines::counted;
use hookfold_projections::Database;

use super::{differences, erase::note_place, migrate::tell_of_retention};
use crate::{
    config::Config,
    output::{remark, say},
    progress::Progress,
    time,
};

#[derive(clap::Args)]
pub struct Args {
    /// Print the rows that would differ, change none, and fail if there are any
    #[arg(long, conflicts_with = "into")]
    check: bool,
    /// With --check, print each difference as a line of JSON
    #[arg(long, requires = "check")]
    json: bool,
    /// Make a private copy, in this schema or in the database at this postgres:// URL
    #[arg(long, value_name = "SCHEMA|URL")]
    into: Option<String>,
    /// Fill only this projection, and touch no other table
    #[arg(long, value_name = "NAME", conflicts_with_all = ["check", "yes"])]
    only: Option<String>,
    /// Give the copy the state as of this time, by the provider's clock
    #[arg(long, value_name = "TIME", requires = "into", value_parser = time::parse_or_ago)]
    until: Option<DateTime<Utc>>,
    /// Make --until go by what had been received
    #[arg(long, requires = "until")]
    received: bool,
    /// Go on even if rows are removed or changed because the log has no definition of their source
    #[arg(long, conflicts_with_all = ["check", "into"])]
    yes: bool,
}

pub async fn run(args: &Args, config: &Config) -> Result<()> {
    rebuild(args, config).await.map_err(|error| config.locate(error))
}

async fn rebuild(args: &Args, config: &Config) -> Result<()> {
    let bar = Progress::new();
    let started = Instant::now();
    let progress = |done, total| bar.show(done, total);
    let outcome = if let Some(target) = &args.into {
        let database = config.database_at(target)?;
        let cutoff = args.until.map(if args.received { Cutoff::Received } else { Cutoff::Occurred });
        let operator = config.operator_on(database.clone()).await?;
        if !config.catalog.projections().is_empty() {
            tell_of_retention(&operator).await?;
        }
        note_place(Place::of_copy(&database), operator.log()).await;
        let records = operator.make_copy(cutoff, args.only.as_deref(), &progress).await?;
        config.set_time_zone(&database).await?;
        share_with_readers(&database, config).await;
        format!("Folded {records} records into the schema {}", database.schema())
    } else if let Some(name) = &args.only {
        let operator = config.operator().await?;
        tell_of_retention(&operator).await?;
        let counts = operator.rebuild_projection(name, &progress).await?;
        format!("Rebuilt {name}, and changed {}", differences::summary(&counts))
    } else if args.check {
        let mut count = 0;
        let print = |difference| {
            count += 1;
            bar.aside(|| differences::print(&difference, args.json))
        };
        config.operator().await?.check_rebuild(&progress, print).await?;
        bar.clear();
        ensure!(count == 0, "{} would differ; if that is right, run `hookfold rebuild`", counted(count, "row"));
        remark!("No row would differ.");
        return Ok(());
    } else {
        let operator = config.operator().await?;
        let undefined = if args.yes { UndefinedSources::FoldWithDefaults } else { UndefinedSources::Protect };
        let rebuilt = operator.rebuild(undefined, &progress).await?;
        config.set_time_zone(operator.database()).await?;
        match rebuilt {
            Rebuilt::Filled(records) => format!("Filled the empty database from {records} records"),
            Rebuilt::Merged(counts) => format!("Rebuilt, and changed {}", differences::summary(&counts)),
        }
    };
    bar.clear();
    Ok(say!("{outcome} ({:.1?}).", started.elapsed())?)
}

/// Whoever may read the live tables may read a copy. The copy is of use without that, so this only remarks on a failure.
async fn share_with_readers(copy: &Database, config: &Config) {
    let Ok(live) = config.database() else { return };
    let readers = live.readers().await.inspect_err(|error| {
        remark!("The live tables' readers are unknown, so none was let in: {error}");
    });
    for role in readers.unwrap_or_default() {
        if let Err(error) = copy.grant_read(&role).await {
            remark!("{role} may not read the copy: {error}");
        }
    }
}
