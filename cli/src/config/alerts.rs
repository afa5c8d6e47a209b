//! `[alerts]`: where to tell a person of what needs attention.

use anyhow::Result;
use hookfold_engine::AlertFormat;

use super::{
    Config,
    tables::{Alerts, Format},
};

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
