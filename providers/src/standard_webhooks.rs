//! The Standard Webhooks scheme (standardwebhooks.com), by which hookfold signs what it sends.

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{DateTime, Utc};
use secrecy::{ExposeSecret, SecretSlice};

use crate::{Secret, signature::hmac_sha256};

/// The keys that sign for one receiver. During a rotation there are several.
#[derive(Debug, Clone)]
pub struct StandardSigner(Vec<(Secret, SecretSlice<u8>)>);

#[derive(Debug, thiserror::Error)]
#[error("write it as whsec_ and 16 or more random bytes in base64; `openssl rand -base64 32` makes them")]
pub struct NotAStandardSecret;

impl StandardSigner {
    pub fn new(secrets: Vec<Secret>) -> Result<Self, NotAStandardSecret> {
        let with_key = |secret| key_of(&secret).filter(|key| key.len() >= 16).map(|key| (secret, key.into()));
        secrets.into_iter().map(with_key).collect::<Option<_>>().map(Self).ok_or(NotAStandardSecret)
    }

    pub fn headers(&self, id: &str, body: &[u8], now: DateTime<Utc>) -> [(&'static str, String); 3] {
        let timestamp = now.timestamp().to_string();
        let sign = |(_, key): &(_, SecretSlice<u8>)| {
            let mac = hmac_sha256(key.expose_secret(), &[id.as_bytes(), b".", timestamp.as_bytes(), b".", body]);
            format!("v1,{}", BASE64_STANDARD.encode(mac))
        };
        let signatures: Vec<_> = self.0.iter().filter(|(secret, _)| secret.is_valid_at(now)).map(sign).collect();
        [("webhook-id", id.into()), ("webhook-timestamp", timestamp), ("webhook-signature", signatures.join(" "))]
    }
}

fn key_of(secret: &Secret) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(secret.text().trim_start_matches("whsec_")).ok()
}
