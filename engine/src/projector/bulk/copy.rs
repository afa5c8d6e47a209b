//! Fills a copy of the tables.

use std::sync::{Mutex, PoisonError};

use hookfold_log::Mark;
use hookfold_projections::Indexes;
use tokio_util::sync::CancellationToken;

use super::{load::Load, read::read_log};
use crate::{
    error::{Class, Error},
    fold::Sorter,
    projector::{
        commands,
        intake::read_command,
        tables::Tables,
        tick,
        writer::{Writer, holder_name},
    },
    records::Erased,
    runtime::Progress,
};

impl Tables {
    /// Takes a copy that has just been started up to record `last`.
    pub async fn fill_copy(&self, last: u64, indexes: Indexes, progress: Progress<'_>) -> Result<(), Error> {
        let acquired = Writer::acquire(self, &holder_name(), &CancellationToken::new()).await?;
        let mut writer =
            acquired.ok_or_else(|| hookfold_projections::Error::CopyInUse(self.database.schema().clone()))?;
        let filled = Box::pin(fill(&mut writer, last, indexes, progress)).await;
        writer.release().await;
        match filled {
            // Only batches can be split until the event at fault stands alone.
            Err(error) if error.class() == Class::Data => {
                tracing::warn!(%error, "the log is folded batch by batch, which is slower");
                self.start_copy().await
            }
            filled => filled,
        }
    }
}

async fn fill(writer: &mut Writer, last: u64, indexes: Indexes, progress: Progress<'_>) -> Result<(), Error> {
    writer.take_up_projections().await?;
    let (tables, fence) = (&writer.tables.clone(), &writer.fence());
    let (read, end) = writer
        .keeping_lease(async {
            let sorter = Mutex::new(Sorter::new()?);
            let read = read_log(tables, &sorter, last, progress).await?;
            let load = Load { tables, fence, last, indexes, recovery: None, progress };
            load.run(sorter.into_inner().unwrap_or_else(PoisonError::into_inner)).await?;
            let end = if last == 0 { Mark::default() } else { tables.log.require(last).await?.mark() };
            Ok((read, end))
        })
        .await?;

    // Rows are a function of the set of events, so a command may as well come after all of them.
    let mut erased = Erased::default();
    for &sequence in &read.commands {
        let read = async { read_command(tables, &mut erased, &tables.log.require(sequence).await?, 0).await };
        let command = writer.keeping_lease(read).await?;
        commands::apply(writer, &command).await?;
    }
    let mut commit = writer.begin(end, tables.registry.current()).await?;
    read.write(&mut commit).await?;
    commit.finish().await?;
    tick::fill_copy(writer, read.clock).await
}
