//! `hookfold log export`

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    os::unix::fs::OpenOptionsExt,
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Utc};
use hookfold_engine::{Place, delivered_through};
use hookfold_log::{Exported, Record};

use crate::{commands::erase::note_place, config::Config, output::remark, progress::Progress, time};

#[derive(clap::Args)]
pub struct Args {
    /// Only the records after this sequence, for an increment
    #[arg(long, value_name = "SEQ", default_value = "0")]
    after: u64,
    /// Only this source
    #[arg(long)]
    source: Option<String>,
    /// Only what was received since this time, or this long ago, such as 1h
    #[arg(long, value_name = "TIME", value_parser = time::parse_or_ago)]
    since: Option<DateTime<Utc>>,
    /// Only what was received up to this time
    #[arg(long, value_name = "TIME", value_parser = time::parse_or_ago)]
    until: Option<DateTime<Utc>>,
    /// Write to this new file, and not to stdout
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub async fn run(args: &Args, config: &Config) -> Result<()> {
    let log = config.log().await?;
    let last = log.last_sequence().await?;
    ensure!(args.after <= last, "the log ends at {last}, before --after; check the number and nats.url");
    let mut out = BufWriter::new(match &args.output {
        None => Box::new(io::stdout()) as Box<dyn Write>,
        Some(path) => {
            let file = File::options().write(true).create_new(true).mode(0o600).open(path);
            Box::new(file.with_context(|| format!("cannot create {}; name a new file", path.display()))?)
        }
    });
    if let Some(path) = &args.output {
        note_place(Place::Export { file: std::path::absolute(path)?.display().to_string() }, &log).await;
    }
    // A backup matters most when something else is broken.
    let delivered = delivered_through(&log).await.unwrap_or_else(|error| {
        remark!("A restore of this will need --announce-after, since it cannot tell what was delivered: {error}");
        last
    });
    let mut reader = log.read_after_sequence(args.after).await?;
    let bar = Progress::new();
    let mut count = 0;
    for done in 0..last - args.after {
        let stored = reader.next().await?;
        if args.wants(&stored.record) {
            let is_pending = stored.sequence > delivered;
            let mut line = Exported::from(stored);
            line.pending = is_pending;
            writeln!(out, "{}", serde_json::to_string(&line)?)?;
            count += 1;
        }
        bar.show(done, last - args.after);
    }
    out.flush()?;
    bar.clear();
    remark!("Exported {count} records. The next increment starts with --after {last}.");
    Ok(())
}

impl Args {
    fn wants(&self, record: &Record) -> bool {
        self.source.as_deref().is_none_or(|source| source == record.source.as_str())
            && self.since.is_none_or(|since| record.received_at >= since)
            && self.until.is_none_or(|until| record.received_at <= until)
    }
}
