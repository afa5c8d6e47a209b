//! `[nats]`

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use hookfold_log::{Access, Error, Log, Mark, StreamSettings};
use tokio::time::timeout;

use super::{Config, tables::Nats};
use crate::private_nats;

const DUPLICATE_WINDOW: Duration = Duration::from_hours(24);
const POSTGRES_PATIENCE: Duration = Duration::from_secs(2);
pub const LOG_IS_ELSEWHERE: &str = "the tables come from a log that is not here; set url or data_dir to where it is";

/// Relative to the configuration file at `config`, which is absolute. A service may not write under `/etc`.
pub fn default_data_dir(config: &Path) -> &'static str {
    if config.starts_with("/etc") { "/var/lib/hookfold" } else { "hookfold-data" }
}

impl Config {
    /// Where the private server keeps its data. `None` if the file names another server.
    pub fn private_nats_folder(&self) -> Result<Option<PathBuf>> {
        self.nats.url.is_none().then(|| self.data_dir()).transpose()
    }

    fn data_dir(&self) -> Result<PathBuf> {
        let path = std::path::absolute(&self.path)?;
        Ok(self.nats.data_dir.clone().unwrap_or_else(|| path.with_file_name("").join(default_data_dir(&path))))
    }

    /// Without `nats.url`, this finds or starts the private server.
    pub fn nats_access(&self) -> Result<Access> {
        let Nats { url, credentials_file, ca_file, certificate_file, key_file, monitor_urls, .. } = &self.nats;
        let files = [
            ("credentials_file", credentials_file),
            ("ca_file", ca_file),
            ("certificate_file", certificate_file),
            ("key_file", key_file),
        ];
        if let Some(folder) = self.private_nats_folder()? {
            let is_for_another = files.iter().any(|(_, path)| path.is_some())
                || !monitor_urls.is_empty()
                || self.nats.assume_synced
                || self.nats.replicas > Some(1);
            if is_for_another {
                return Err(self.fault("nats.url", "it is missing, and [nats] describes a server of yours; add it"));
            }
            return private_nats::join(&folder, None).map_err(|error| self.fault("nats.data_dir", error));
        }

        for (key, path) in files.into_iter().filter_map(|(key, path)| Some((key, path.as_ref()?))) {
            std::fs::File::open(path).map_err(|error| {
                self.fault(&format!("nats.{key}"), format!("cannot read it ({error}); check the path"))
            })?;
        }
        if certificate_file.is_some() != key_file.is_some() {
            return Err(self.fault("nats.key_file", "it goes with certificate_file; give both or neither"));
        }
        Ok(Access {
            url: self.require("nats.url", url, "nats://127.0.0.1:4222")?,
            credentials_file: credentials_file.clone(),
            ca_file: ca_file.clone(),
            identity_files: certificate_file.clone().zip(key_file.clone()),
            monitors: monitor_urls.clone(),
        })
    }

    pub async fn log(&self) -> Result<Log> {
        Log::connect(&self.nats_access()?).await.with_context(|| self.path.display().to_string())
    }

    /// Fails unless a power cut would lose no acknowledged event.
    pub async fn check_synced(&self, log: &Log) -> Result<()> {
        let checked =
            if self.nats.assume_synced { log.check_none_unsynced().await } else { log.check_all_synced().await };
        checked.with_context(|| self.path.display().to_string())
    }

    /// A private log that was moved elsewhere would take webhooks which no engine folds.
    /// It passes while Postgres cannot be asked, since ingest does not need that.
    pub async fn check_is_not_abandoned(&self, log: &Log) -> Result<()> {
        let Some(Ok(database)) = self.nats.url.is_none().then(|| self.database()) else { return Ok(()) };
        let Ok(Ok(checkpoint)) = timeout(POSTGRES_PATIENCE, database.checkpoint()).await else { return Ok(()) };
        match log.check_mark(&Mark { sequence: checkpoint.sequence, fingerprint: checkpoint.fingerprint }).await {
            Err(Error::Damaged(_) | Error::NotMigrated) if checkpoint.sequence > 0 => {
                Err(self.fault("nats", LOG_IS_ELSEWHERE))
            }
            _ => Ok(()),
        }
    }

    /// That of a private server which is no longer in use.
    pub fn left_data_dir(&self) -> Option<PathBuf> {
        self.data_dir().ok().filter(|folder| self.nats.url.is_some() && folder.exists())
    }

    pub fn stream_settings(&self) -> StreamSettings {
        StreamSettings {
            replicas: self.nats.replicas,
            duplicate_window: self.nats.duplicate_window.unwrap_or(DUPLICATE_WINDOW),
            max_bytes: self.nats.max_bytes.map(|size| size.as_u64()),
        }
    }
}
