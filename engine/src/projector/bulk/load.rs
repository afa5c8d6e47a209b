//! Folds a sorted log, and loads its rows into bare tables.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use futures_util::{FutureExt, Stream, TryStreamExt, stream};
use hookfold_projections::{EncodedRows, Fence, Indexes};

use super::pace::{Phase, workers};
use crate::{
    error::Error,
    fold::{Partition, Recovery, Sorter},
    projector::tables::Tables,
    runtime::{Progress, compute},
};

const PARTITION_BYTES: u64 = 1 << 20;

pub(super) struct Load<'a> {
    pub tables: &'a Tables,
    pub fence: &'a Fence,
    /// The last record.
    pub last: u64,
    pub indexes: Indexes,
    pub recovery: Option<Arc<Recovery>>,
    pub progress: Progress<'a>,
}

impl Load<'_> {
    pub async fn run(&self, mut sorter: Sorter) -> Result<(), Error> {
        let (database, last) = (&self.tables.database, self.last);
        let answers = sorter.take_answers(PARTITION_BYTES)?;
        let (total, done) = (sorter.bytes(), &AtomicU64::new(0));
        let sort = async { compute(move || sorter.into_partitions(PARTITION_BYTES, last)).await? };
        let (partitions, ()) = tokio::try_join!(sort, async { Ok(database.drop_indexes(self.fence).await?) })?;

        let load = |partition: Partition| async move {
            let bytes = partition.bytes();
            let (kinds, recovery) = (database.kinds(), self.recovery.clone());
            let rows =
                compute(move || partition.fold(&kinds, recovery.as_deref()).map(|rows| rows.encode())).await???;
            database.load(self.fence, rows).await?;
            let loaded = done.fetch_add(bytes, Relaxed) + bytes;
            (self.progress)(Phase::Load.records_done(loaded, total, last), last);
            Ok(())
        };
        in_background(partitions).try_for_each_concurrent(workers(), load).boxed().await?;
        let settle = |answers| async { Ok(database.load(self.fence, EncodedRows::of_answers(answers)).await?) };
        in_background(answers).try_for_each(settle).boxed().await?;
        database.restore_indexes(self.fence, self.indexes, workers()).await?;
        Ok(database.bill_all(self.fence, workers()).await?)
    }
}

/// For items that are read from disk.
fn in_background<T: Send + 'static>(
    items: impl Iterator<Item = Result<T, Error>> + Send + 'static,
) -> impl Stream<Item = Result<T, Error>> {
    stream::try_unfold(items, |mut items| async move {
        compute(move || Ok(items.next().transpose()?.map(|next| (next, items)))).await?
    })
}
