//! Makes and drops the tables of users' own projections.

use hookfold_machines::Kind;
use hookfold_projections::Made;

use crate::{
    control::Commands,
    error::Error,
    projector::Tables,
    sources::{Entry, Verdict},
};

/// For the projections of the file, and for those that only the log has. Where the log wins, its own form counts too.
pub(crate) async fn make(live: &Tables) -> Result<Vec<(Kind, Made)>, Error> {
    let logged = live.registry.refresh().await?;
    let overlaid = logged.overlaid_with(&live.sources)?;
    let mut made = Vec::new();
    for kind in overlaid.projections.kinds() {
        if let Some(other) = logged.projections.named(kind.name()).filter(|it| it.kind() != kind) {
            live.database.make_own_table(other.kind()).await?;
        }
        made.push((kind, live.database.make_own_table(kind).await?));
    }
    Ok(made)
}

/// The engine stops folding it first.
pub(crate) async fn drop_table(commands: &Commands, name: &str) -> Result<(), Error> {
    let live = &commands.live;
    if live.sources.projection(name).is_some() {
        return Err(Error::StillDefined(format!("projections.{name}")));
    }
    live.check_tables().await?;
    live.check_origin().await?;
    let is_logged = live.registry.refresh().await?.projections.named(name).is_some();
    if is_logged {
        live.adoption().impose(&[Entry::Projection(name.into(), None)]).await?;
        live.catch_up().await?;
    }
    let had_table = live.database.drop_own_table(name).await?;
    if had_table || is_logged { Ok(()) } else { Err(Error::NoProjection(name.into())) }
}

/// To drop a field's column is to ask for the file's definition, if that lacks nothing but such fields.
pub(crate) async fn drop_fields(live: &Tables, table: &str, fields: &[&str]) -> Result<(), Error> {
    let is_named = |key: &String| fields.iter().any(|field| key.starts_with(&format!("fields.{field}.")));
    let file = live.sources.projection(table).map(Entry::of_projection);
    for mismatch in live.registry.refresh().await?.mismatches(file) {
        if matches!(&mismatch.verdict, Verdict::Drops(keys) if keys.iter().all(is_named)) {
            live.check_origin().await?;
            make(live).await?;
            live.adoption().impose(&[mismatch.entry]).await?;
            live.catch_up().await?;
        }
    }
    for field in fields {
        drop_column(live, table, field).await?;
    }
    Ok(())
}

async fn drop_column(live: &Tables, table: &str, column: &str) -> Result<(), Error> {
    let logged = live.registry.refresh().await?;
    let mut definitions = logged.projections.named(table).into_iter().chain(live.sources.projection(table));
    if definitions.any(|projection| projection.kind().description().column(column).is_some()) {
        return Err(Error::StillDefined(format!("projections.{table}.fields.{column}")));
    }
    match live.database.drop_own_column(table, column).await? {
        true => Ok(()),
        false => Err(Error::NoProjection(format!("{table}.{column}"))),
    }
}
