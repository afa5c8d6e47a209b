//! `hookfold migrate`

use anyhow::{Result, ensure};
use backon::{ConstantBuilder, Retryable};
use hookfold_engine::Operator;
use hookfold_machines::{Kind, kind::Author};
use hookfold_projections::{Database, Made};

use crate::{
    config::{Config, LOG_IS_ELSEWHERE},
    output::{printable, remark, say},
};

#[derive(clap::Args)]
pub struct Args {
    /// Let this Postgres role read every table, future ones too
    #[arg(long, value_name = "ROLE")]
    grant_read: Vec<String>,
    /// Drop the table of a projection, or the column of a field, that has left the configuration
    #[arg(long, value_name = "NAME|NAME.FIELD")]
    drop: Vec<String>,
    /// Go by this file even where it is older than the log, drops a key, lowers the replicas or begins a second log
    #[arg(long)]
    yes: bool,
}

/// To what a stale file would ask for too.
#[derive(Clone, Copy, PartialEq)]
pub enum Consent {
    Given,
    Withheld,
}

pub async fn run(args: &Args, config: &Config) -> Result<()> {
    let consent = if args.yes { Consent::Given } else { Consent::Withheld };
    for name in migrate(config, consent).await? {
        say!("Applied migration: {name}")?;
    }
    let operator = config.unchecked_operator(config.database()?).await?;
    drop_named(&args.drop, &operator).await.map_err(|error| config.locate(error))?;
    let overrule = operator.plan_overrule(&config.policy()?).await?;
    let is_overruling = !overrule.lines().is_empty();
    if is_overruling {
        say!("{} is older than the log, or lacks some of its keys:", config.path.display())?;
        overrule.lines().iter().try_for_each(|line| say!("  {}", printable(line)))?;
        overrule.consequences().try_for_each(|consequence| say!("{consequence}"))?;
        ensure!(args.yes, "the log keeps its definitions; update the file, or add --yes to go by it");
    }
    let made = operator.make_own_tables().await.map_err(|error| config.locate(error))?;
    if is_overruling {
        operator.overrule(overrule).await?;
        say!("The log now goes by this file.")?;
    }
    report(&made, &operator, config).await?;
    for role in &args.grant_read {
        grant_read(role, config).await?;
    }
    Ok(say!("The streams and the schema {} are up to date.", config.postgres.schema)?)
}

async fn grant_read(role: &str, config: &Config) -> Result<()> {
    let live = config.database()?;
    live.grant_read(role).await?;
    say!("{role} may read the schema.")?;
    for copy in live.copies().await? {
        match config.database_at(&copy)?.grant_read(role).await {
            Ok(()) => say!("{role} may read the copy {copy}.")?,
            Err(error) => {
                remark!("{role} may not read the copy {copy} until its owner refreshes it: {error}");
            }
        }
    }
    Ok(())
}

async fn drop_named(names: &[String], operator: &Operator) -> Result<()> {
    if !names.is_empty() {
        operator.drop_own(names).await?;
    }
    for name in names {
        say!("Dropped {name}.")?;
    }
    Ok(())
}

async fn report(made: &[(Kind, Made)], operator: &Operator, config: &Config) -> Result<()> {
    let has_history = operator.database().checkpoint().await?.sequence > 0;
    for (kind, Made { is_new, added_columns, unused_columns, .. }) in made {
        if *is_new {
            say!("Made the table {}.", kind.table())?;
        } else if !added_columns.is_empty() {
            say!("Added to {kind}: {}.", added_columns.join(", "))?;
        }
        if kind.author() == Author::Derived {
            if has_history && *is_new {
                say!("  Reload the engines, which then fill it from history.")?;
            }
            continue;
        }
        if !kind.is_projection() {
            if has_history && !added_columns.is_empty() {
                say!("  Start the engines with this program. Then `hookfold rebuild` fills it from history.")?;
            }
            continue;
        }
        if has_history && *is_new && kind.description().has_states() {
            say!("  Reload the engines, which then fill it from history.")?;
        } else if has_history && !added_columns.is_empty() {
            say!("  Reload the engines. Then `hookfold rebuild --only {kind}` fills it from history.")?;
        }
        for column in unused_columns {
            remark!(
                "{kind}.{column} is no field any more, and is not kept up to date. --drop {kind}.{column} drops it."
            );
        }
        if !config.catalog.kinds().contains(kind) {
            remark!("{kind} is not in this file, and the log keeps it up to date. --drop {kind} drops it.");
        }
    }
    if made.iter().any(|(kind, made)| kind.author() != Author::Derived && !made.added_columns.is_empty()) {
        tell_of_retention(operator).await?;
    }
    Ok(())
}

/// A new field finds nothing in a payload that was reduced without it.
pub async fn tell_of_retention(operator: &Operator) -> Result<()> {
    let log = operator.log();
    let reduced = log.archived().await?;
    if reduced > 0 {
        let (all, until) = (log.last_sequence().await?, log.require(reduced).await?.record.received_at.format("%F"));
        say!(
            "Retention has already reduced {reduced} of {all} records, those received up to {until}. \
             A field that it did not keep stays null, and puts its row in doubt."
        )?;
    }
    Ok(())
}

/// All but the tables of projections. It changes nothing unless NATS and the sources are known to be safe.
pub async fn migrate(config: &Config, consent: Consent) -> Result<Vec<&'static str>> {
    let database = config.database()?;
    let log = config.log().await?;
    // A cluster that has just started has no leader yet.
    let patience = ConstantBuilder::new().with_max_times(if log.is_in_cluster() { 20 } else { 0 });
    let is_passing = |error: &hookfold_log::Error| matches!(error, hookfold_log::Error::Unavailable(_));

    let replicas = (|| log.replicas()).retry(patience).when(is_passing).await?;
    config.check_synced(&log).await?;
    config.check_new_sources(&log).await?;
    match (replicas, config.nats.replicas) {
        (None, _) if consent == Consent::Withheld => check_is_meant(config, &database).await?,
        (Some(has), Some(wanted)) if wanted < has => {
            let loss = format!("the streams go from {has} replicas to {wanted}");
            if consent == Consent::Withheld {
                return Err(config.fault("nats.replicas", format!("{loss}; remove it to keep them, or add --yes")));
            }
            say!("As asked, {loss}.")?;
        }
        _ => {}
    }

    let settings = config.stream_settings();
    (|| log.migrate_streams(&settings)).retry(patience).when(is_passing).await?;
    let applied = database.migrate().await?;
    config.set_time_zone(&database).await?;
    Ok(applied)
}

/// A file that has lost its `nats.url`, or was copied to another folder, must not begin a second log. That would take
/// webhooks which no engine folds.
async fn check_is_meant(config: &Config, database: &Database) -> Result<()> {
    let is_private = config.private_nats_folder()?.is_some();
    if is_private && database.checkpoint().await.is_ok_and(|checkpoint| checkpoint.sequence > 0) {
        let advice = format!("{LOG_IS_ELSEWHERE}, or add --yes to begin an empty one for a restore");
        return Err(config.fault("nats", advice));
    }
    Ok(())
}
