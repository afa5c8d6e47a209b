//! Records as lines of JSON, and putting them back where they were.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{
    Error, Log, Origin, Record, Reduced, SourceName, Stored, batch::Outgoing, record::FORMAT, streams::EVENTS,
};

/// One line of an export. A later release may add fields, and must still read these.
#[derive(Serialize, Deserialize)]
pub struct Exported {
    format: u32,
    sequence: u64,
    source: SourceName,
    origin: Origin,
    provider: String,
    id: String,
    received_at: DateTime<Utc>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    release: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reduced: Option<Reduced>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    context: BTreeMap<String, String>,
    /// Some service may not have been told of its changes yet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pending: bool,
    #[serde(flatten)]
    body: Body,
}

#[derive(Serialize, Deserialize)]
enum Body {
    #[serde(rename = "body")]
    Text(String),
    /// For bytes that are not UTF-8.
    #[serde(rename = "body_base64")]
    Base64(String),
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidExport {
    #[error("it has format {0}, which a newer hookfold wrote; upgrade this one")]
    NewerFormat(u32),
    #[error("its body_base64 is not base64")]
    Body,
    #[error("its sequence is 0, or a name in its context has more than letters, digits and `-`")]
    Header,
}

impl From<Stored> for Exported {
    fn from(Stored { sequence, record }: Stored) -> Self {
        let Record { source, origin, provider, id, received_at, release, reduced, context, body, traceparent: _ } =
            record;
        let body = str::from_utf8(&body)
            .map_or_else(|_| Body::Base64(BASE64_STANDARD.encode(&body)), |it| Body::Text(it.into()));
        Self {
            format: FORMAT,
            sequence,
            source,
            origin,
            provider,
            id,
            received_at,
            release,
            reduced,
            context,
            pending: false,
            body,
        }
    }
}

impl TryFrom<Exported> for Stored {
    type Error = InvalidExport;

    fn try_from(line: Exported) -> Result<Self, InvalidExport> {
        let Exported {
            format,
            sequence,
            source,
            origin,
            provider,
            id,
            received_at,
            release,
            reduced,
            context,
            body,
            ..
        } = line;
        if format > FORMAT {
            return Err(InvalidExport::NewerFormat(format));
        }
        if sequence == 0 || context.keys().any(|name| name.contains(|c: char| !c.is_ascii_alphanumeric() && c != '-')) {
            return Err(InvalidExport::Header);
        }
        let body = match body {
            Body::Text(text) => text.into(),
            Body::Base64(text) => BASE64_STANDARD.decode(text).map_err(|_| InvalidExport::Body)?.into(),
        };
        Ok(Self {
            sequence,
            record: Record {
                source,
                origin,
                provider,
                id,
                received_at,
                release,
                reduced,
                context,
                traceparent: None,
                body,
            },
        })
    }
}

impl Log {
    /// Stores the records at their own sequences, which must follow the log's last with no gap.
    pub async fn restore(&self, records: &[Stored]) -> Result<(), Error> {
        let Some(first) = records.first() else { return Ok(()) };
        // With no message id: the log may hold a repeat, and dropping it would shift all that follows.
        let outgoing = |Stored { record, .. }: &Stored| Outgoing {
            subject: EVENTS.subject(record.topic()),
            headers: record.headers(),
            body: record.body.clone(),
        };
        self.publish_after(first.sequence.saturating_sub(1), &records.iter().map(outgoing).collect::<Vec<_>>()).await
    }
}
