//! Reads the configuration again, on SIGHUP or when a file that it names has changed.
//!
//! Invariant: every role takes the new configuration, or none does.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{IsTerminal, stdin},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use hookfold_admin::Current;
use hookfold_engine::Engine;
use hookfold_log::Log;
use tokio::{
    select,
    signal::unix::{Signal, SignalKind, signal},
    sync::watch,
    time::sleep,
};

use crate::config::{Config, files_named_in};

/// By content, since a mounted secret is replaced by way of links.
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Where the running roles take their settings from.
#[derive(Default)]
pub struct Reloadable {
    pub log: Option<Log>,
    pub ingest: Option<watch::Sender<Arc<hookfold_ingest::Settings>>>,
    pub engine: Option<(watch::Sender<Engine>, watch::Sender<Current>)>,
}

/// Made before the roles read anything, so that no change falls in between.
pub struct Triggers {
    path: PathBuf,
    hang_ups: Signal,
    files: Contents,
    has_terminal: bool,
}

impl Triggers {
    pub fn of(path: &Path) -> Result<Self> {
        let hang_ups = signal(SignalKind::hangup())?;
        let files = contents(files_named_in(path));
        Ok(Self { path: path.into(), hang_ups, files, has_terminal: false })
    }

    /// A terminal that closes sends SIGHUP too, and that one means stop.
    pub fn ending_with_terminal(self) -> Self {
        Self { has_terminal: stdin().is_terminal(), ..self }
    }

    async fn next(&mut self) {
        let changed = async {
            while self.files.iter().all(|(file, content)| fs::read(file).ok() == *content) {
                sleep(LOOK_EVERY).await;
            }
        };
        select! { _ = self.hang_ups.recv() => {}, () = changed => {} }
        // A configuration that cannot be read names no files, and the old ones still count.
        self.files = contents(self.files.keys().cloned().chain(files_named_in(&self.path)));
    }
}

/// `None` for a file that cannot be read.
type Contents = BTreeMap<PathBuf, Option<Vec<u8>>>;

fn contents(files: impl IntoIterator<Item = PathBuf>) -> Contents {
    BTreeSet::from_iter(files).into_iter().map(|file| (file.clone(), fs::read(file).ok())).collect()
}

impl Reloadable {
    /// Returns when the terminal that it was told to end with has closed.
    pub async fn reload_on(&self, mut triggers: Triggers, load: impl Fn() -> Result<Config>) {
        loop {
            triggers.next().await;
            if triggers.has_terminal && !stdin().is_terminal() {
                return;
            }
            match async { self.take(&load()?).await }.await {
                Ok(()) => {
                    tracing::info!(
                        "reloaded the configuration; changes to ports, [nats], [postgres] and [telemetry] need a restart"
                    )
                }
                Err(error) => tracing::error!("kept the old configuration: {error:#}"),
            }
        }
    }

    async fn take(&self, config: &Config) -> Result<()> {
        if let Some(log) = &self.log {
            config.check_new_sources(log).await?;
            if self.ingest.is_some() {
                config.check_intake(log).await?;
            }
        }
        let ingest = self.ingest.as_ref().map(|_| config.ingest_settings()).transpose()?;
        if let Some((worker, admin)) = &self.engine {
            let settings = config.engine_settings()?;
            let tokens = Arc::new(config.tokens()?);
            // The port that is open may not be the one that the file now names.
            anyhow::ensure!(
                tokens.admin.is_some() || admin.borrow().tokens.admin.is_none(),
                "removing admin.token needs a restart"
            );
            admin.send_modify(|it| {
                *it = Current { engine: Arc::new(it.engine.with_settings(settings.clone())), tokens }
            });
            worker.send_modify(|engine| *engine = engine.with_settings(settings));
        }
        if let Some((sender, settings)) = self.ingest.as_ref().zip(ingest) {
            sender.send_replace(settings.into());
        }
        Ok(())
    }
}
