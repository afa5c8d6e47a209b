//! Compares the rows with what the provider has now.

use std::collections::HashSet;

use futures_util::future::try_join_all;
use hookfold_log::{Record, Stored};
use hookfold_projections::{Columns, Difference};
use itertools::Itertools;

use super::{
    ApiAccess, Swept,
    client::Client,
    sweep::{Place, Sweep},
};
use crate::{Engine, Error, repair::correction::Corrector};

/// A fetch has no time of the provider's, and what was erased must not show as missing.
const NOT_COMPARED: [&str; 3] = ["updated_at", "metadata", "extra"];

impl Engine {
    /// Hands over each row that the provider's objects would change. With `fix`, it appends those objects.
    pub async fn reconcile<E: From<Error>>(
        &self,
        access: &ApiAccess,
        (fix, connected_accounts): (bool, bool),
        report: impl Fn(Swept),
        mut each: impl FnMut(Difference) -> Result<(), E>,
    ) -> Result<(), E> {
        let (client, lists) = (Client::new(access)?, access.api.lists().into());
        let mut sweep = Sweep { client, lists, connected_accounts, place: Place::default() };
        while let Some(records) = sweep.next(true, &report).await.map_err(Error::from)? {
            self.compare(records, fix).await?.into_iter().try_for_each(&mut each)?;
        }
        Ok(self.catch_up().await?)
    }

    async fn compare(&self, records: Vec<Record>, fix: bool) -> Result<Vec<Difference>, Error> {
        // So that a webhook which is only queued is no difference.
        self.catch_up().await?;
        let stored = records.into_iter().map(|record| Stored { sequence: 0, record }).collect_vec();
        let fetched = stored.iter().map(|stored| self.sources().decode(stored)).collect_vec();
        if let Some(reason) = fetched.iter().find_map(|it| it.unreadable()) {
            tracing::warn!(%reason, "an object cannot be read, and is not compared");
        }
        let mut corrector = Corrector::preview(self.sources());
        let objects = fetched.iter().flat_map(|event| event.objects()).collect();
        let mut tx = self.database.begin_reading().await?;
        let mut differences = corrector.correct(&mut tx, objects, &fetched.iter().collect_vec()).await?.differences;
        drop(tx);

        let strip = |row: &mut Columns| row.retain(|column, _| !NOT_COMPARED.contains(&column.as_str()));
        differences.iter_mut().flat_map(|it| it.before.iter_mut().chain(&mut it.after)).for_each(strip);
        differences.retain(|it| it.before != it.after);
        if fix {
            let differing: HashSet<_> = differences.iter().map(|it| &it.entity).collect();
            let causes =
                stored.iter().zip(&fetched).filter(|(_, event)| event.objects().any(|it| differing.contains(&it)));
            try_join_all(causes.map(|(stored, _)| self.log.append(&stored.record))).await?;
        }
        Ok(differences)
    }
}
