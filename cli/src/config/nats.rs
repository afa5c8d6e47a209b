//! `[nats]`

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use bytesize::ByteSize;
use hookfold_log::{Access, Log, StreamSettings};
use serde::Deserialize;

use super::{Config, Secret};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
pub struct Nats {
    url: Option<Secret>,
    credentials_file: Option<PathBuf>,
    ca_file: Option<PathBuf>,
    certificate_file: Option<PathBuf>,
    key_file: Option<PathBuf>,
    pub monitor_urls: Vec<url::Url>,
    pub replicas: usize,
    #[serde(with = "humantime_serde")]
    duplicate_window: Duration,
    pub max_bytes: Option<ByteSize>,
}

impl Default for Nats {
    fn default() -> Self {
        let (url, credentials_file, ca_file, certificate_file, key_file, monitor_urls) = Default::default();
        Self {
            url,
            credentials_file,
            ca_file,
            certificate_file,
            key_file,
            monitor_urls,
            replicas: 1,
            duplicate_window: Duration::from_hours(24),
            max_bytes: None,
        }
    }
}

impl Config {
    pub fn nats_access(&self) -> Result<Access> {
        let Nats { url, credentials_file, ca_file, certificate_file, key_file, .. } = &self.nats;
        let files = [
            ("credentials_file", credentials_file),
            ("ca_file", ca_file),
            ("certificate_file", certificate_file),
            ("key_file", key_file),
        ];
        for (key, path) in files.into_iter().filter_map(|(key, path)| Some((key, path.as_ref()?))) {
            std::fs::File::open(path).map_err(|error| {
                self.fault(&format!("nats.{key}"), format!("cannot read it ({error}); check the path"))
            })?;
        }
        if certificate_file.is_some() != key_file.is_some() {
            return Err(self.fault("nats.key_file", "it goes with certificate_file; give both or neither"));
        }
        let access = Access {
            url: self.require("nats.url", url, "nats://127.0.0.1:4222")?,
            credentials_file: credentials_file.clone(),
            ca_file: ca_file.clone(),
            identity_files: certificate_file.clone().zip(key_file.clone()),
        };
        Ok(access)
    }

    pub async fn log(&self) -> Result<Log> {
        Log::connect(&self.nats_access()?).await.with_context(|| self.path.display().to_string())
    }

    pub fn stream_settings(&self) -> StreamSettings {
        StreamSettings { replicas: self.nats.replicas, duplicate_window: self.nats.duplicate_window }
    }
}
