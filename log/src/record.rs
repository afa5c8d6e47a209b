//! The record format: the body exactly as received, and what we know of it in headers.
//!
//! A later release may add headers. It raises [`FORMAT`] only for a record that an earlier release
//! would misread, and must still read everything written here.

use std::{borrow::Cow, collections::BTreeMap};

use async_nats::{HeaderMap, HeaderName, jetstream::message::StreamMessage};
use bytes::Bytes;
use chrono::{DateTime, SecondsFormat, Utc};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::{Damage, SourceName, TRACEPARENT};

pub(crate) const FORMAT: u32 = 1;

const FORMAT_HEADER: HeaderName = HeaderName::from_static("Hookfold-Format");
const ORIGIN_HEADER: HeaderName = HeaderName::from_static("Hookfold-Origin");
const PROVIDER_HEADER: HeaderName = HeaderName::from_static("Hookfold-Provider");
const ID_HEADER: HeaderName = HeaderName::from_static("Hookfold-Id");
const RECEIVED_HEADER: HeaderName = HeaderName::from_static("Hookfold-Received");
const RELEASE_HEADER: HeaderName = HeaderName::from_static("Hookfold-Release");
const REDUCED_HEADER: HeaderName = HeaderName::from_static("Hookfold-Reduced");
const CONTEXT_PREFIX: &str = "Hookfold-Context-";
/// Only where the subject does not end in the source.
pub(crate) const SOURCE_HEADER: HeaderName = HeaderName::from_static("Hookfold-Source");

#[derive(Clone, PartialEq, Eq)]
pub struct Record {
    pub source: SourceName,
    pub origin: Origin,
    /// Empty if the record is from no provider.
    pub provider: String,
    /// Records of one source with the same id are repeats.
    pub id: String,
    pub received_at: DateTime<Utc>,
    /// Of the hookfold that wrote it. `None` for 0.2.0 and before.
    pub release: Option<String>,
    /// Set if the body is no longer what was received.
    pub reduced: Option<Reduced>,
    /// What came beside the body, such as an HTTP header that decoding needs. Never a credential.
    pub context: BTreeMap<String, String>,
    /// The span that appended it, if it was traced.
    pub traceparent: Option<String>,
    pub body: Bytes,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reduced {
    Retention,
    Erasure,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Origin {
    Webhook,
    Import,
    /// An object from the provider's API. The record is dated when the request was sent.
    Fetched,
    /// An operator's command.
    Control,
    /// Something other than hookfold published to the log's subjects, so no signature was checked.
    Foreign,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Stored {
    pub sequence: u64,
    pub record: Record,
}

/// A place in one particular log: no other log has the same record at that sequence.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Mark {
    /// 0 before the first record.
    pub sequence: u64,
    pub fingerprint: String,
}

/// The client turns CR and LF in a header into spaces, so two ids could collide unless encoded.
fn encode(text: &str) -> Cow<'_, str> {
    const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');
    utf8_percent_encode(text, UNSAFE).into()
}

impl Record {
    pub fn new(
        source: SourceName,
        origin: Origin,
        provider: &str,
        id: &str,
        received_at: DateTime<Utc>,
        body: Bytes,
    ) -> Self {
        let provider = provider.into();
        let id = id.into();
        Self {
            source,
            origin,
            provider,
            id,
            received_at,
            release: Some(env!("CARGO_PKG_VERSION").into()),
            reduced: None,
            context: BTreeMap::new(),
            traceparent: None,
            body,
        }
    }

    /// About what it takes up in a stream.
    pub fn stored_bytes(&self) -> u64 {
        const FRAME_AND_HEADERS: u64 = 512;
        self.body.len() as u64 + FRAME_AND_HEADERS
    }

    pub(crate) fn message_id(&self) -> String {
        [self.source.as_str(), ":", &encode(&self.id)].concat()
    }

    pub(crate) fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        headers.insert(FORMAT_HEADER, FORMAT.to_string());
        headers.insert(ORIGIN_HEADER, self.origin.to_string());
        headers.insert(PROVIDER_HEADER, &*encode(&self.provider));
        headers.insert(ID_HEADER, &*encode(&self.id));
        headers.insert(RECEIVED_HEADER, self.received_at.to_rfc3339_opts(SecondsFormat::Micros, true));
        if let Some(release) = &self.release {
            headers.insert(RELEASE_HEADER, release.as_str());
        }
        if let Some(reduced) = self.reduced {
            headers.insert(REDUCED_HEADER, reduced.to_string());
        }
        if let Some(traceparent) = &self.traceparent {
            headers.insert(TRACEPARENT, traceparent.as_str());
        }
        for (name, value) in &self.context {
            headers.insert(format!("{CONTEXT_PREFIX}{name}"), &*encode(value));
        }
        headers
    }
}

impl Stored {
    pub fn mark(&self) -> Mark {
        let fingerprint = format!("{}@{}", self.record.message_id(), self.record.received_at.timestamp_micros());
        Mark { sequence: self.sequence, fingerprint }
    }

    /// For a stream whose sequences are those of the log.
    pub(crate) fn of_message(message: StreamMessage) -> Result<Self, Damage> {
        Self::parse(message.sequence, &message.subject, &message.headers, message.payload)
    }

    pub(crate) fn parse(sequence: u64, subject: &str, headers: &HeaderMap, body: Bytes) -> Result<Self, Damage> {
        // There are so few that looking through them beats hashing a name.
        let text_of = |name: &str| {
            let (_, values) = headers.iter().find(|(known, _)| AsRef::<str>::as_ref(known) == name)?;
            percent_decode_str(values.first()?.as_str()).decode_utf8().ok()
        };
        let header = |name: HeaderName| text_of(name.as_ref());
        let format = header(FORMAT_HEADER).and_then(|format| format.parse().ok());
        if let Some(format) = format.filter(|format| *format > FORMAT) {
            return Err(Damage::NewerFormat { sequence, format });
        }

        let source = header(SOURCE_HEADER).or_else(|| subject.rsplit('.').next().map(Into::into));
        let source = source.and_then(|name| name.parse().ok()).unwrap_or_else(SourceName::none);
        let in_context = |name: &str| Some((name.strip_prefix(CONTEXT_PREFIX)?.into(), text_of(name)?.into()));
        let ours = || {
            format?;
            Some(Record {
                source: source.clone(),
                origin: header(ORIGIN_HEADER)?.parse().ok()?,
                provider: header(PROVIDER_HEADER).unwrap_or_default().into(),
                id: header(ID_HEADER)?.into(),
                received_at: header(RECEIVED_HEADER)?.parse().ok()?,
                release: header(RELEASE_HEADER).map(Into::into),
                reduced: header(REDUCED_HEADER).and_then(|reduced| reduced.parse().ok()),
                context: headers.iter().filter_map(|(name, _)| in_context(name.as_ref())).collect(),
                traceparent: text_of(TRACEPARENT).map(Into::into),
                body: body.clone(),
            })
        };
        let record = ours().unwrap_or_else(|| {
            let id = format!("foreign:{sequence}");
            Record { release: None, ..Record::new(source, Origin::Foreign, "", &id, DateTime::UNIX_EPOCH, body) }
        });
        Ok(Self { sequence, record })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(id: &str) -> Record {
        Record {
            source: "shop".parse().unwrap(),
            origin: Origin::Webhook,
            provider: "stripe".into(),
            id: id.into(),
            received_at: "2026-01-05T14:22:29.123456Z".parse().unwrap(),
            release: Some("1.0.0".into()),
            reduced: Some(Reduced::Retention),
            context: [("topic".into(), "a\r\nb".into())].into(),
            traceparent: Some("00-1-2-01".into()),
            body: Bytes::from_static(b"\xff{}"),
        }
    }

    #[test]
    fn ids_survive_headers_and_never_collide() {
        let ids = ["a b", "a\nb", "a\rb", "a%20b", "a:b", " a", "a", "é"];
        for id in ids {
            let written = record(id);
            let read = Stored::parse(7, "hookfold.events.shop", &written.headers(), written.body.clone()).unwrap();
            assert!(read.record == written, "{id:?}");
            assert_eq!(ids.iter().filter(|other| record(other).message_id() == written.message_id()).count(), 1);
        }
    }

    #[test]
    fn a_newer_format_is_refused() {
        let mut headers = record("a").headers();
        headers.insert(FORMAT_HEADER, "2");
        let read = Stored::parse(7, "hookfold.events.shop", &headers, Bytes::new());
        assert!(matches!(read, Err(Damage::NewerFormat { sequence: 7, format: 2 })));
    }
}
