//! `hookfold log import --restore`

use anyhow::{Context, Result, anyhow, ensure};
use hookfold_engine::{Delivery, Restore, Restored};
use hookfold_log::{Exported, Stored};

use crate::{config::Config, event_files::FileEvent};

pub async fn run(
    lines: impl Iterator<Item = Result<FileEvent>>,
    announce_after: Option<u64>,
    config: &Config,
) -> Result<Restored> {
    let mut restore = Restore::begin(config.log().await?, announce_after).await?;
    let mut lines = lines.peekable();
    ensure!(lines.peek().is_some(), "there are no records in those files");
    for line in lines {
        let line = line?;
        let (stored, delivery) = parse_export(&line)?;
        restore.add(stored, delivery).await.context(line.place)?;
    }
    Ok(restore.finish().await?)
}

pub(super) fn parse_export(FileEvent { place, json }: &FileEvent) -> Result<(Stored, Delivery)> {
    // Serde's message could quote the payload.
    let line: Exported = serde_json::from_str(json)
        .map_err(|_| anyhow!("{place} is no record of `log export`; for a provider's own events, use --source"))?;
    let delivery = if line.pending { Delivery::Pending } else { Delivery::Done };
    Ok((line.try_into().with_context(|| place.clone())?, delivery))
}
