//! A service that takes changes, or the providers' own events, as POSTs.

use std::{collections::BTreeMap, time::Duration};

use hookfold_providers::{Options, Secret, StandardSigner};
use reqwest::Url;
use secrecy::SecretString;
use serde::Deserialize;

use crate::feed::current::Include;

/// How to reach a service. What it is sent is in the log.
#[derive(Clone)]
pub struct Destination {
    pub name: String,
    /// It may hold a secret, so it is never logged.
    pub url: Url,
    pub signer: StandardSigner,
    /// By name, the sources whose events it may be sent.
    pub senders: BTreeMap<String, Sender>,
    /// The text of each of their secrets and of the signer's, which no kept answer may hold.
    pub hidden: Vec<SecretString>,
    pub content_type: ContentType,
    pub include: Vec<Include>,
    pub max_attempts: usize,
    /// The wait after a first failure. It doubles with each further one, up to an hour.
    pub first_retry: Duration,
    pub timeout: Duration,
    pub concurrency: usize,
}

/// How a source's own requests look. The log does not know that.
#[derive(Clone)]
pub struct Sender {
    pub options: Options,
    /// With these, an event is also signed as its provider would.
    pub secrets: Vec<Secret>,
}

/// The body is the same with either.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub enum ContentType {
    #[default]
    #[serde(rename = "application/json")]
    Json,
    /// A CloudEvents SDK looks in the body only if it is told this.
    #[serde(rename = "application/cloudevents+json")]
    CloudEvents,
}

impl ContentType {
    pub(super) fn header(self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::CloudEvents => "application/cloudevents+json",
        }
    }
}
