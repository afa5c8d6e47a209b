//! Makes and drops the tables of users' own projections.

use hookfold_machines::Kind;
use hookfold_projections::Made;

use crate::{control::Commands, error::Error, projector::Tables};

/// For the projections of the file, and for those that only the log has.
pub(crate) async fn make(live: &Tables) -> Result<Vec<(Kind, Made)>, Error> {
    let mut made = Vec::new();
    for kind in live.registry.refresh().await?.overlaid_with(&live.sources)?.projections.kinds() {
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
        live.registry.drop_projection(name).await?;
        live.catch_up().await?;
    }
    let had_table = live.database.drop_own_table(name).await?;
    if had_table || is_logged { Ok(()) } else { Err(Error::NoProjection(name.into())) }
}

pub(crate) async fn drop_column(live: &Tables, table: &str, column: &str) -> Result<(), Error> {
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
