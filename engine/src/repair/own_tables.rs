//! Makes and drops the tables of users' own projections.

use hookfold_machines::Kind;
use hookfold_projections::{Made, Run};
use itertools::Itertools;

use crate::{
    error::Error,
    projector::Tables,
    sources::{Entry, Verdict},
};

/// For the program's machines, for the projections of the file, and for those that only the log has. Where the log
/// wins, its own form counts too.
pub(crate) async fn make(live: &Tables) -> Result<Vec<(Kind, Made)>, Error> {
    let logged = live.registry.refresh().await?;
    let overlaid = logged.overlaid_with(&live.sources)?;
    let mut made = Vec::new();
    for kind in overlaid.projections.kinds_with_own_tables() {
        if let Some(other) =
            logged.projections.named(kind.name()).filter(|it| overlaid.projections.named(kind.name()) != Some(*it))
        {
            live.database.make_own_table(other.kind()).await?;
        }
        made.push((kind, live.database.make_own_table(kind).await?));
    }
    Ok(made)
}

/// Drops projections with their history, and the columns of fields, which are named like `table.field`.
/// All are tried first, so that what cannot be dropped is still kept up to date.
pub(crate) async fn drop_named(live: &Tables, names: &[String]) -> Result<(), Error> {
    live.check_tables().await?;
    live.check_origin().await?;
    let columns = names.iter().filter_map(|name| name.split_once('.')).into_group_map();
    for run in [Run::Trial, Run::Real] {
        for (table, fields) in &columns {
            drop_fields(live, table, fields, run).await?;
        }
        for name in names.iter().filter(|name| !name.contains('.')).unique() {
            drop_table(live, name, run).await?;
        }
    }
    Ok(())
}

/// The engine stops folding it first.
async fn drop_table(live: &Tables, name: &str, run: Run) -> Result<(), Error> {
    if live.sources.catalog.projection_named(name).is_some() {
        return Err(Error::StillDefined(format!("projections.{name}")));
    }
    let is_logged = live.registry.refresh().await?.projections.named(name).is_some();
    if is_logged && run == Run::Real {
        live.adoption().impose(&[Entry::Projection(name.into(), None)]).await?;
        live.catch_up().await?;
    }
    let had_table = live.database.drop_own_table(name, run).await?;
    if had_table || is_logged { Ok(()) } else { Err(Error::NoProjection(name.into())) }
}

/// To drop a field's column is to ask for the file's definition, if that lacks nothing but such fields.
async fn drop_fields(live: &Tables, table: &str, fields: &[&str], run: Run) -> Result<(), Error> {
    let is_named = |key: &String| fields.iter().any(|field| key.starts_with(&format!("fields.{field}.")));
    let logged = live.registry.refresh().await?;
    let filed = live.sources.catalog.projection_named(table);
    let mismatch = logged.mismatches(filed.map(Entry::of_projection)).pop();
    let asked_for = mismatch.filter(|it| matches!(&it.verdict, Verdict::Drops(keys) if keys.iter().all(is_named)));

    let remaining = || filed.into_iter().chain(logged.projections.named(table).filter(|_| asked_for.is_none()));
    if let Some(field) =
        fields.iter().find(|field| remaining().any(|it| it.kind().description().column(field).is_some()))
    {
        return Err(Error::StillDefined(format!("projections.{table}.fields.{field}")));
    }
    if let Some(mismatch) = asked_for.filter(|_| run == Run::Real) {
        make(live).await?;
        live.adoption().impose(&[mismatch.entry]).await?;
        live.catch_up().await?;
    }
    match live.database.drop_own_columns(table, fields, run).await? {
        None => Ok(()),
        Some(field) => Err(Error::NoProjection(format!("{table}.{field}"))),
    }
}
