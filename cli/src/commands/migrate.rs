//! `hookfold migrate`

use anyhow::Result;
use backon::{ConstantBuilder, Retryable};
use hookfold_engine::Operator;
use hookfold_machines::Kind;
use hookfold_projections::Made;

use crate::{
    config::Config,
    output::{remark, say},
};

#[derive(clap::Args)]
pub struct Args {
    /// Let this Postgres role read every table, future ones too
    #[arg(long, value_name = "ROLE")]
    grant_read: Vec<String>,
    /// Drop the table of a projection, or the column of a field, that has left the configuration
    #[arg(long, value_name = "NAME|NAME.FIELD")]
    drop: Vec<String>,
}

pub async fn run(args: &Args, config: &Config) -> Result<()> {
    for name in migrate(config).await? {
        say!("Applied migration: {name}")?;
    }
    let operator = config.operator().await?;
    for name in &args.drop {
        match name.split_once('.') {
            Some((projection, field)) => operator.drop_field(projection, field).await,
            None => operator.drop_projection(name).await,
        }
        .map_err(|error| config.locate(error))?;
        say!("Dropped {name}.")?;
    }
    let made = operator.make_own_tables().await.map_err(|error| config.locate(error))?;
    report(&made, &operator, config).await?;
    for role in &args.grant_read {
        config.database()?.grant_read(role).await?;
        say!("{role} may read the schema.")?;
    }
    Ok(say!("The streams and the schema {} are up to date.", config.postgres.schema)?)
}

async fn report(made: &[(Kind, Made)], operator: &Operator, config: &Config) -> Result<()> {
    let has_history = operator.database().checkpoint().await?.sequence > 0;
    for (kind, Made { is_new, added_columns, unused_columns, .. }) in made {
        if *is_new {
            say!("Made the table {kind}.")?;
        } else if !added_columns.is_empty() {
            say!("Added to {kind}: {}.", added_columns.join(", "))?;
        }
        if has_history && !added_columns.is_empty() {
            say!("  Reload the engines. Then `hookfold rebuild --only {kind}` fills it from history.")?;
        }
        for column in unused_columns {
            remark!(
                "{kind}.{column} is no field any more, and is not kept up to date. --drop {kind}.{column} drops it."
            );
        }
        if !config.declared.iter().any(|projection| projection.kind() == *kind) {
            remark!("{kind} is not in this file, and the log keeps it up to date. --drop {kind} drops it.");
        }
    }
    if made.iter().any(|(_, made)| !made.added_columns.is_empty()) {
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
             A field that it did not keep stays null in their rows."
        )?;
    }
    Ok(())
}

/// All but the tables of projections.
pub async fn migrate(config: &Config) -> Result<Vec<&'static str>> {
    let database = config.database()?;
    let log = config.log().await?;
    let settings = config.stream_settings();
    // A cluster that has just started has no leader yet.
    let patience = ConstantBuilder::new().with_max_times(if settings.replicas > 1 { 20 } else { 0 });
    (|| log.migrate_streams(&settings, config.nats.max_bytes.map(|size| size.as_u64())))
        .retry(patience)
        .when(|error| matches!(error, hookfold_log::Error::Unavailable(_)))
        .await?;
    if let Some(warning) = log.cluster_warning().await? {
        remark!("WARNING: {warning}");
    }
    let applied = database.migrate().await?;
    config.set_time_zone(&database).await?;
    Ok(applied)
}
