//! The record format: the body exactly as received, and what we know of it in headers.
//!
//! A later release may add headers. It raises [`FORMAT`] only for a record that an earlier release
//! would misread, and must still read everything written here.

use async_nats::HeaderMap;
use bytes::Bytes;
use chrono::{DateTime, SecondsFormat, Utc};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::{Damage, SourceName};

const FORMAT: u32 = 1;

const FORMAT_HEADER: &str = "Hookfold-Format";
const ORIGIN_HEADER: &str = "Hookfold-Origin";
const PROVIDER_HEADER: &str = "Hookfold-Provider";
const ID_HEADER: &str = "Hookfold-Id";
const RECEIVED_HEADER: &str = "Hookfold-Received";

#[derive(Clone, PartialEq, Eq)]
pub struct Record {
    pub source: SourceName,
    pub origin: Origin,
    /// Empty if the record is from no provider.
    pub provider: String,
    /// Records of one source with the same id are repeats.
    pub id: String,
    pub received_at: DateTime<Utc>,
    pub body: Bytes,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Origin {
    Webhook,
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
fn encode(text: &str) -> String {
    const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');
    utf8_percent_encode(text, UNSAFE).to_string()
}

impl Record {
    pub(crate) fn message_id(&self) -> String {
        format!("{}:{}", self.source, encode(&self.id))
    }

    pub(crate) fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        headers.insert(FORMAT_HEADER, FORMAT.to_string());
        headers.insert(ORIGIN_HEADER, self.origin.to_string());
        headers.insert(PROVIDER_HEADER, encode(&self.provider));
        headers.insert(ID_HEADER, encode(&self.id));
        headers.insert(RECEIVED_HEADER, self.received_at.to_rfc3339_opts(SecondsFormat::Micros, true));
        headers
    }
}

impl Stored {
    pub fn mark(&self) -> Mark {
        let fingerprint = format!("{}@{}", self.record.message_id(), self.record.received_at.timestamp_micros());
        Mark { sequence: self.sequence, fingerprint }
    }

    pub(crate) fn parse(sequence: u64, subject: &str, headers: &HeaderMap, body: Bytes) -> Result<Self, Damage> {
        let header = |name| percent_decode_str(headers.get(name)?.as_str()).decode_utf8().ok();
        let format = header(FORMAT_HEADER).and_then(|format| format.parse().ok());
        if let Some(format) = format.filter(|format| *format > FORMAT) {
            return Err(Damage::NewerFormat { sequence, format });
        }

        let source = subject.rsplit('.').next().and_then(|name| name.parse().ok()).unwrap_or_else(SourceName::none);
        let ours = || {
            format?;
            Some(Record {
                source: source.clone(),
                origin: header(ORIGIN_HEADER)?.parse().ok()?,
                provider: header(PROVIDER_HEADER).unwrap_or_default().into(),
                id: header(ID_HEADER)?.into(),
                received_at: header(RECEIVED_HEADER)?.parse().ok()?,
                body: body.clone(),
            })
        };
        let record = ours().unwrap_or_else(|| Record {
            source,
            origin: Origin::Foreign,
            provider: String::new(),
            id: format!("foreign:{sequence}"),
            received_at: DateTime::UNIX_EPOCH,
            body,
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
