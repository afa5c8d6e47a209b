//! Secrets, and the scheme that several providers share: HMAC-SHA256 of `<timestamp>.<body>`, in hex.

use chrono::{DateTime, Utc};
use hmac::{Hmac, KeyInit, Mac};
use http::HeaderMap;
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;
use subtle::ConstantTimeEq;

/// How far a signed timestamp may be from our clock, either way.
pub const TOLERANCE_SECONDS: u64 = 300;

/// A signing secret. It is never printed.
#[derive(Debug, Clone)]
pub struct Secret {
    value: SecretString,
    expires: Option<DateTime<Utc>>,
}

#[derive(Debug, thiserror::Error)]
#[error("the secret is blank, so anyone could sign with it")]
pub struct BlankSecret;

impl Secret {
    pub fn new(value: SecretString, expires: Option<DateTime<Utc>>) -> Result<Self, BlankSecret> {
        if value.expose_secret().trim().is_empty() {
            return Err(BlankSecret);
        }
        Ok(Self { value, expires })
    }

    pub fn is_valid_at(&self, now: DateTime<Utc>) -> bool {
        self.expires.is_none_or(|expires| now < expires)
    }

    pub(crate) fn text(&self) -> &str {
        self.value.expose_secret()
    }

    fn hmac(&self, timestamp: &str, body: &[u8]) -> [u8; 32] {
        hmac_sha256(self.text().as_bytes(), &[timestamp.as_bytes(), b".", body])
    }

    pub(crate) fn sign_timestamped(&self, timestamp: &str, body: &[u8]) -> String {
        hex::encode(self.hmac(timestamp, body))
    }
}

pub(crate) fn hmac_sha256(key: &[u8], parts: &[&[u8]]) -> [u8; 32] {
    #[expect(clippy::expect_used, reason = "HMAC takes a key of any length")]
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("any key");
    parts.iter().fold(mac, Mac::chain_update).finalize().into_bytes().into()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum SignatureError {
    #[error("the {0} header is missing; check the source's provider, and that no proxy drops the header")]
    Missing(&'static str),
    #[error("the {0} header is malformed; check the source's provider")]
    Malformed(&'static str),
    #[error("the signature's timestamp is more than {TOLERANCE_SECONDS} s off; check both clocks")]
    Stale,
    #[error("no unexpired secret matches; check the source's secrets, and that no proxy alters the body")]
    NoSecretMatches,
}

impl SignatureError {
    pub fn cause(self) -> &'static str {
        self.into()
    }
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &'static str) -> Result<&'a str, SignatureError> {
    headers.get(name).ok_or(SignatureError::Missing(name))?.to_str().map_err(|_| SignatureError::Malformed(name))
}

/// A timestamp and the signatures offered for it.
pub(crate) struct Timestamped<'a> {
    written: &'a str,
    seconds: i64,
    signatures: Vec<[u8; 32]>,
}

impl<'a> Timestamped<'a> {
    /// `None` unless the timestamp is a number.
    pub fn at(written: &'a str) -> Option<Self> {
        Some(Self { written, seconds: written.parse().ok()?, signatures: Vec::new() })
    }

    /// `None` unless at least one of them has the form of a signature.
    pub fn signed(self, hex_signatures: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        let signatures: Vec<_> = hex_signatures.into_iter().filter_map(|it| hex::FromHex::from_hex(it).ok()).collect();
        (!signatures.is_empty()).then_some(Self { signatures, ..self })
    }

    pub fn verify(&self, body: &[u8], secrets: &[Secret], now: DateTime<Utc>) -> Result<(), SignatureError> {
        let mut expected = secrets.iter().filter(|it| it.is_valid_at(now)).map(|it| it.hmac(self.written, body));
        if !expected.any(|expected| self.signatures.iter().any(|offered| offered.ct_eq(&expected).into())) {
            return Err(SignatureError::NoSecretMatches);
        }
        // Checked last, so that `stale` points at a clock or a replay, and never at a forgery.
        if now.timestamp().abs_diff(self.seconds) > TOLERANCE_SECONDS {
            return Err(SignatureError::Stale);
        }
        Ok(())
    }
}
