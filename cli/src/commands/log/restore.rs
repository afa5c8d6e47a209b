//! `hookfold log import --restore`

use anyhow::{Context, Result, ensure};
use hookfold_engine::{Restore, Restored};

use super::import::parse_export;
use crate::{config::Config, event_files::FileEvent, output::say};

pub async fn run(
    lines: impl Iterator<Item = Result<FileEvent>>,
    announce_after: Option<u64>,
    config: &Config,
) -> Result<()> {
    let mut restore = Restore::begin(config.log().await?, announce_after).await?;
    let mut lines = lines.peekable();
    ensure!(lines.peek().is_some(), "there are no records in those files");
    for line in lines {
        let line = line?;
        let (stored, delivery) = parse_export(&line)?;
        restore.add(stored, delivery).await.context(line.place)?;
    }
    let Restored { records, last_sequence, .. } = restore.finish().await?;
    Ok(say!("Restored {records} records. The log ends at {last_sequence}.")?)
}
