//! Reads single values, and names the key when one is wrong.

use std::{fmt::Display, time::Duration};

use anyhow::{Result, anyhow};
use humantime::format_duration;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::{Config, Secret};

impl Config {
    pub fn fault(&self, key: &str, problem: impl Display) -> anyhow::Error {
        anyhow!("{}: {key}: {problem}", self.path.display())
    }

    pub(super) fn require(&self, key: &str, secret: &Option<Secret>, example: &str) -> Result<SecretString> {
        let missing = || self.fault(key, format!("it is missing; set it like \"{example}\""));
        self.reveal(key, secret.as_ref().ok_or_else(missing)?)
    }

    pub(super) fn reveal(&self, key: &str, secret: &Secret) -> Result<SecretString> {
        if secret.expires().is_some() {
            return Err(self.fault(key, "only a signing secret can expire; remove `expires`"));
        }
        secret.read().map_err(|problem| self.fault(key, problem))
    }

    pub(super) fn signing_secret(&self, key: &str, secret: &Secret) -> Result<hookfold_providers::Secret> {
        let text = secret.read().map_err(|problem| self.fault(key, problem))?;
        hookfold_providers::Secret::new(text, secret.expires()).map_err(|problem| self.fault(key, problem))
    }

    pub(super) fn url(&self, key: &str, secret: &Secret) -> Result<Url> {
        let url = Url::parse(self.reveal(key, secret)?.expose_secret()).ok();
        let url = url.filter(|url| ["http", "https"].contains(&url.scheme()));
        url.ok_or_else(|| self.fault(key, "write it like \"https://example.com/hooks\""))
    }

    /// A timeout, or the wait before a retry.
    pub(super) fn wait(&self, key: &str, given: Option<Duration>, default_seconds: u64) -> Result<Duration> {
        let span = given.unwrap_or(Duration::from_secs(default_seconds));
        self.within(key, span, Duration::from_millis(1), Duration::from_mins(10))
    }

    pub(super) fn within(&self, key: &str, span: Duration, least: Duration, most: Duration) -> Result<Duration> {
        let advice = || format!("set it between \"{}\" and \"{}\"", format_duration(least), format_duration(most));
        (least..=most).contains(&span).then_some(span).ok_or_else(|| self.fault(key, advice()))
    }
}
