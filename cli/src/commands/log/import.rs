//! `hookfold log import`

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use hookfold_engine::{ImportError, Importable, Importer, Place, Sources};
use hookfold_log::{Exported, SourceName};
use itertools::Itertools;

use super::restore::{self, parse_export};
use crate::{
    commands::erase::note_place,
    config::Config,
    event_files::FileEvent,
    old_table::{Columns, Row},
    output::say,
    progress::Progress,
};

const STOPPED: &str = "the import stopped, and is safe to repeat";

#[derive(clap::Args)]
pub struct Args {
    /// The source of a provider's plain events. Without it, the files are exports
    #[arg(long, conflicts_with = "restore")]
    source: Option<String>,
    /// Put an export's records back at their own sequences, into an empty log or after an earlier part
    #[arg(long)]
    restore: bool,
    /// With --restore, announce the changes after this sequence [default: those not delivered at the export]
    #[arg(long, value_name = "SEQ", requires = "restore")]
    announce_after: Option<u64>,
    #[command(flatten)]
    columns: Columns,
    /// One event, an array, a provider's list page or JSON Lines, or a table; `-` is stdin
    #[arg(value_name = "FILE", default_value = "-")]
    files: Vec<PathBuf>,
}

pub async fn run(args: &Args, config: &Config) -> Result<()> {
    let lines = args.files.iter().map(|path| args.columns.read(path)).flatten_ok().map(Result::flatten);
    let bar = Progress::through_files(&args.files);
    let lines = lines.inspect(|row| bar.add(row.as_ref().map_or(0, |row| row.event.json.len())));
    if args.restore {
        let restored = restore::run(lines.map_ok(|row| row.event), args.announce_after, config).await?;
        bar.clear();
        say!("Restored {} records. The log ends at {}.", restored.records, restored.last_sequence)?;
        let log = config.log().await?;
        for file in args.files.iter().filter_map(|path| path.canonicalize().ok()) {
            note_place(Place::Export { file: file.display().to_string() }, &log).await;
        }
        return Ok(());
    }
    let source = args.source.as_deref().map(|name| config.source_for_history(name)).transpose()?;
    let sources = config.engine_sources();
    let events = lines.map(|line| match source {
        Some(name) => plain_events(&line?, name, &sources, config),
        None => exported_event(&line?.event, &sources, config).map(Vec::from_iter),
    });
    let mut events = events.flatten_ok();
    let mut importer = None;
    let mut read = 0;
    let mut repeats = 0;
    loop {
        let batch: Vec<_> = events.by_ref().take(Importer::BATCH).try_collect().context(STOPPED)?;
        if batch.is_empty() {
            break;
        }
        // Not before there is something to import, since it may append the file's definitions.
        let importer = match &mut importer {
            Some(importer) => importer,
            None => importer.insert(begin(config).await?),
        };
        let appended = importer.append(batch).await.context(STOPPED)?;
        read += appended.len();
        repeats += appended.iter().filter(|it| it.is_repeat).count();
    }
    bar.clear();
    ensure!(read > 0, "there are no events in those files");
    Ok(say!("Imported {read} events, of which the log already had {repeats}.")?)
}

async fn begin(config: &Config) -> Result<Importer> {
    let database = config.has_postgres().then(|| config.database()).transpose()?;
    Ok(Importer::begin(&config.log().await?, database.as_ref(), &config.engine_sources()).await?)
}

fn plain_events(row: &Row, source: &SourceName, sources: &Sources, config: &Config) -> Result<Vec<Importable>> {
    let FileEvent { place, json } = &row.event;
    match Importable::from_body(sources, source, json.as_bytes()) {
        Err(ImportError::Unreadable(error)) => {
            let is_export = serde_json::from_str::<Exported>(json).is_ok();
            ensure!(!is_export, "{place} is from `log export`; leave out --source");
            let provider = config.source(source.as_str())?.1.provider;
            bail!(
                "{place} is no readable {provider:?} event ({error}); fix or remove it. For a table, add --payload-column"
            )
        }
        events => {
            let dated = |event: Importable| row.received_at.into_iter().fold(event, Importable::received_at);
            Ok(events?.into_iter().map(dated).collect())
        }
    }
}

fn exported_event(line: &FileEvent, sources: &Sources, config: &Config) -> Result<Option<Importable>> {
    let record = parse_export(line)?.0.record;
    let source = record.source.clone();
    Importable::from_export(sources, record).or_else(|refusal| {
        // The configuration words it better, since it knows the file.
        config.source_for_history(source.as_str()).context("to restore a backup, add --restore")?;
        Err(refusal.into())
    })
}
