//! Compares the rows with what the provider has now.

use std::{collections::HashSet, sync::Arc};

use hookfold_log::{Record, Stored};
use hookfold_machines::Kind;
use hookfold_projections::Difference;
use itertools::Itertools;

use super::{
    client::{ApiAccess, Client},
    overlap::OverlapGuard,
    scope::Scope,
    sweep::{Place, Sweep, Swept},
};
use crate::{
    error::Error,
    import::Importer,
    projector::{Corrector, Reach, Revision, Tables},
    records::Decoded,
    sources::Definitions,
};

/// A fetch has no time of the provider's, and what was erased must not show as missing.
const NOT_COMPARED: [&str; 3] = ["updated_at", "metadata", "extra"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reconcile {
    Compare,
    /// Also appends the objects behind each difference.
    Fix,
}

/// Hands over each row that the provider's objects would change.
pub(crate) async fn reconcile<E: From<Error>>(
    live: &Tables,
    access: &ApiAccess,
    how: Reconcile,
    scope: &Scope,
    report: impl Fn(Swept),
    mut each: impl FnMut(Difference) -> Result<(), E>,
) -> Result<(), E> {
    let mut importer = match how {
        Reconcile::Compare => None,
        Reconcile::Fix => Some(Importer::begin(&live.log, Some(&live.database), &live.sources).await?),
    };
    live.catch_up().await?;
    let guard = OverlapGuard::new(live, access).await?;
    let definitions = live.registry.overlaid_with(&live.sources).await?;
    let mut sweep = Sweep::new(Client::new(access)?, access.api.lists().iter().copied(), scope, Place::default());
    while let Some(records) = sweep.next(true, &report).await.map_err(Error::from)? {
        guard.check(sweep.account(), &records).await?;
        let (differences, causes) = compare(live, records, &definitions).await?;
        if let Some(importer) = &mut importer {
            importer.append_records(&causes).await?;
        }
        differences.into_iter().try_for_each(&mut each)?;
    }
    live.catch_up().await?;
    Ok(sweep.finish().map_err(Error::from)?)
}

/// The differences, and the records that make them.
async fn compare(
    live: &Tables,
    records: Vec<Record>,
    definitions: &Arc<Definitions>,
) -> Result<(Vec<Difference>, Vec<Record>), Error> {
    // So that a webhook which is only queued is no difference.
    live.catch_up_wholly_to(live.log.last_sequence().await?).await?;
    let sequence = live.log.last_sequence().await? + 1;
    let stored = records.into_iter().map(|record| Stored { sequence, record }).collect_vec();
    let fetched = stored.iter().map(|stored| Decoded::new(stored, definitions)).collect_vec();
    if let Some(reason) = fetched.iter().find_map(|it| it.unreadable()) {
        tracing::warn!(%reason, "an object cannot be read, and is not compared");
    }
    let objects = fetched.iter().flat_map(|event| event.objects()).collect();
    let revision =
        Revision::of_objects(&mut live.database.begin_reading().await?, objects, fetched.clone(), Reach::All).await?;
    let mut differences = Corrector::preview(definitions.clone()).correct(revision).await?.differences;

    for difference in &mut differences {
        for row in [&mut difference.before, &mut difference.after].into_iter().flatten() {
            row.retain(|column, _| !NOT_COMPARED.contains(&column.as_str()));
        }
    }
    // Where each event is a row, so would each fetch be.
    let has_row_for_each_event =
        |kind: Kind| definitions.projections.named(kind.name()).is_some_and(|it| it.definition().keeps_every_event());
    differences.retain(|it| it.before != it.after && !has_row_for_each_event(it.entity.kind));
    let differing: HashSet<_> = differences.iter().map(|it| &it.entity).collect();
    let mut causes = Vec::new();
    for (stored, event) in stored.into_iter().zip(&fetched) {
        if event.objects().any(|object| differing.contains(&object)) {
            causes.push(stored.record);
        }
    }
    Ok((differences, causes))
}
