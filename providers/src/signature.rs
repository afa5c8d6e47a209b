//! Secrets, requests on their way in and out, and the checks that the signature schemes share.

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{DateTime, Utc};
use hmac::{Hmac, KeyInit, Mac};
use http::HeaderMap;
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;
use subtle::ConstantTimeEq;

use crate::{Certificate, Encoding, Options, PrivateKey};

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

    /// The HMAC-SHA256 of the parts, with the secret's text as the key.
    pub fn hmac(&self, parts: &[&[u8]]) -> [u8; 32] {
        hmac_sha256(self.text().as_bytes(), parts)
    }
}

pub(crate) fn hmac_sha256(key: &[u8], parts: &[&[u8]]) -> [u8; 32] {
    #[expect(clippy::expect_used, reason = "HMAC takes a key of any length")]
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("any key");
    parts.iter().fold(mac, Mac::chain_update).finalize().into_bytes().into()
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum SignatureError {
    #[error("{0} is missing from the request; check the source's provider, and that no proxy drops headers")]
    Missing(String),
    #[error("{0} is malformed; check the source's provider")]
    Malformed(String),
    #[error("the signature's timestamp is more than {0} s off; check both clocks")]
    Stale(u64),
    #[error("the certificate is not the provider's, is of the other mode, or is out of date; check livemode")]
    Certificate,
    #[error("this signature came before with another body, so the request is forged")]
    Reused,
    #[error("no unexpired secret matches; check the source's secrets, and that no proxy alters the body")]
    NoSecretMatches,
}

impl SignatureError {
    pub fn cause(&self) -> &'static str {
        self.into()
    }
}

/// A request as it arrived, and what to check it against.
pub struct Delivery<'a> {
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
    pub now: DateTime<Utc>,
    pub secrets: &'a [Secret],
    pub options: &'a Options,
    pub certificate: Option<&'a Certificate>,
}

/// A body to sign.
pub struct Draft<'a> {
    pub body: &'a [u8],
    pub now: DateTime<Utc>,
    pub secret: &'a Secret,
    pub options: &'a Options,
    pub private_key: Option<&'a PrivateKey>,
}

#[derive(Debug)]
pub struct Signed {
    pub headers: Vec<(String, String)>,
    /// The draft's, unless the signature goes inside it.
    pub body: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot sign: {0}")]
pub struct CannotSign(pub &'static str);

impl Draft<'_> {
    /// The request, with these headers.
    pub fn with<'n>(&self, headers: impl IntoIterator<Item = (&'n str, String)>) -> Signed {
        Signed {
            headers: headers.into_iter().map(|(name, value)| (name.into(), value)).collect(),
            body: self.body.into(),
        }
    }

    pub(crate) fn timestamp(&self) -> String {
        self.now.timestamp().to_string()
    }
}

impl Encoding {
    pub fn encode(self, signature: impl AsRef<[u8]>) -> String {
        match self {
            Self::Hex => hex::encode(signature),
            Self::Base64 => BASE64_STANDARD.encode(signature),
        }
    }

    pub fn decode(self, text: &str) -> Option<Vec<u8>> {
        match self {
            Self::Hex => hex::decode(text).ok(),
            Self::Base64 => BASE64_STANDARD.decode(text).ok(),
        }
    }

    /// Those of `texts`, found at `place`, that have the form of an HMAC-SHA256. There must be one.
    pub fn macs<'t>(
        self,
        place: &str,
        texts: impl IntoIterator<Item = &'t str>,
    ) -> Result<Vec<[u8; 32]>, SignatureError> {
        let macs: Vec<_> = texts.into_iter().filter_map(|text| self.decode(text)?.try_into().ok()).collect();
        if macs.is_empty() { Err(SignatureError::Malformed(place.into())) } else { Ok(macs) }
    }
}

impl<'a> Delivery<'a> {
    pub fn header(&self, name: &str) -> Result<&'a str, SignatureError> {
        header(self.headers, name)
    }

    /// Whether `accepts` holds for an unexpired secret.
    pub(crate) fn any_secret(&self, accepts: impl FnMut(&Secret) -> bool) -> Result<(), SignatureError> {
        let mut valid = self.secrets.iter().filter(|secret| secret.is_valid_at(self.now));
        valid.any(accepts).then_some(()).ok_or(SignatureError::NoSecretMatches)
    }

    pub fn check_macs(
        &self,
        offered: &[[u8; 32]],
        expected: impl Fn(&Secret) -> Option<[u8; 32]>,
    ) -> Result<(), SignatureError> {
        self.any_secret(|secret| expected(secret).is_some_and(|mac| offered.iter().any(|it| it.ct_eq(&mac).into())))
    }

    /// The simplest scheme: one header, with the HMAC of `prefix` and the body.
    pub fn check_body(&self, name: &str, encoding: Encoding, prefix: &str) -> Result<(), SignatureError> {
        let offered = encoding.macs(name, [self.header(name)?])?;
        self.check_macs(&offered, |secret| Some(secret.hmac(&[prefix.as_bytes(), self.body])))
    }

    /// The HMAC of a timestamp, found at `place`, then `separator`, then the body.
    pub(crate) fn check_timestamped(
        &self,
        (place, timestamp): (&str, Option<&str>),
        separator: &str,
        offered: &[[u8; 32]],
    ) -> Result<(), SignatureError> {
        let timestamp = timestamp.unwrap_or_default();
        let seconds = seconds_in(place, timestamp)?;
        self.check_macs(offered, |secret| Some(secret.hmac(&[timestamp.as_bytes(), separator.as_bytes(), self.body])))?;
        self.check_age(seconds, TOLERANCE_SECONDS)
    }

    /// Checked last, so that `stale` points at a clock or a replay, and never at a forgery.
    pub fn check_age(&self, seconds: i64, tolerance: u64) -> Result<(), SignatureError> {
        (self.now.timestamp().abs_diff(seconds) <= tolerance).then_some(()).ok_or(SignatureError::Stale(tolerance))
    }
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Result<&'a str, SignatureError> {
    let value = headers.get(name).ok_or_else(|| SignatureError::Missing(name.into()))?;
    value.to_str().map_err(|_| SignatureError::Malformed(name.into()))
}

pub(crate) fn seconds_in(place: &str, timestamp: &str) -> Result<i64, SignatureError> {
    timestamp.parse().map_err(|_| SignatureError::Malformed(place.into()))
}

/// The values of `key` in a header such as `t=1,v1=a,v1=b`.
pub(crate) fn values_of<'a>(header: &'a str, separator: char, key: &'a str) -> impl Iterator<Item = &'a str> {
    header.split(separator).filter_map(move |item| item.trim().strip_prefix(key)?.strip_prefix('='))
}
