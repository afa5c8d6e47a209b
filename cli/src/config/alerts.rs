//! `[alerts]`: where to tell a person of what needs attention.

use std::time::Duration;

use anyhow::Result;
use hookfold_engine::AlertFormat;
use serde::Deserialize;

use super::{Config, Secret};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
pub struct Alerts {
    url: Option<Secret>,
    format: Format,
    secrets: Vec<Secret>,
    #[serde(with = "humantime_serde")]
    pub(super) repeat_after: Duration,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Format {
    Json,
    Slack,
}

impl Default for Alerts {
    fn default() -> Self {
        Self { url: None, format: Format::Json, secrets: Vec::new(), repeat_after: Duration::from_hours(1) }
    }
}

impl Config {
    pub(super) fn alerts(&self) -> Result<hookfold_engine::Alerts> {
        let Alerts { url, format, secrets, repeat_after } = &self.alerts;
        let target = url.as_ref().map(|url| {
            let format = match format {
                Format::Json => AlertFormat::Json(self.signer("alerts.secrets", secrets)?),
                Format::Slack => AlertFormat::Slack,
            };
            anyhow::Ok((self.url("alerts.url", url)?, format))
        });
        Ok(hookfold_engine::Alerts { repeat_after: *repeat_after, target: target.transpose()? })
    }
}
