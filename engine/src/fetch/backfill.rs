//! Brings a provider's recent events and current objects into the log.

use hookfold_providers::Api;

use super::{
    client::{ApiAccess, Client},
    overlap::OverlapGuard,
    scope::{Accounts, Scope},
    sweep::{Place, Sweep, Swept},
};
use crate::{error::Error, import::Importer, projector::Tables};

#[derive(Debug, Clone, Copy)]
pub struct Backfill {
    pub objects: bool,
    /// Passes over where an interrupted run stopped.
    pub restart: bool,
}

/// Returns how many records it appended. The events go first, since only they can date a state.
pub(crate) async fn backfill(
    live: &Tables,
    access: &ApiAccess,
    how: Backfill,
    scope: &Scope,
    report: impl Fn(Swept),
) -> Result<usize, Error> {
    let mut importer = Importer::begin(&live.log, Some(&live.database), &live.sources).await?;
    let guard = OverlapGuard::new(live, access).await?;
    // Two kinds of run do not take each other's place for their own.
    let lists = if how.objects { "all" } else { "events" };
    let accounts = match scope.accounts {
        Accounts::All => "",
        Accounts::Own => ".own",
        Accounts::Connected => ".connected",
    };
    let mut position = live.log.position::<Place>(&format!("backfill.{}.{lists}{accounts}", access.source)).await?;
    let definitions = live.registry.overlaid_with(&live.sources).await?;
    let projections = definitions.projections.current_of(access.source.as_str(), access.api.provider());
    let asked_for =
        access.api.lists_on_request().iter().filter(|list| projections.iter().any(|it| it.takes_list(list)));
    let objects =
        access.api.lists().iter().chain(access.api.lists_of_balance()).chain(asked_for).filter(|_| how.objects);
    let to_read = [Api::EVENTS].into_iter().chain(objects.copied());
    let place = match position.get() {
        Some(interrupted) if !how.restart => interrupted.clone(),
        _ => Place::default(),
    };
    let mut sweep = Sweep::new(Client::new(access)?, to_read, scope, place);
    let mut appended = 0;
    while let Some(records) = sweep.next(false, &report).await? {
        guard.check(sweep.account(), &records).await?;
        let acks = importer.append_records(&records).await?;
        appended += acks.iter().filter(|ack| !ack.is_repeat).count();
        // Past a list that failed, the next run must still come back to it.
        if !sweep.has_failures() {
            live.log.save(&mut position, sweep.place.clone()).await?;
        }
    }
    sweep.finish()?;
    live.log.save(&mut position, Place::default()).await?;
    Ok(appended)
}
