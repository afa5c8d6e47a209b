//! The Standard Webhooks scheme (standardwebhooks.com), by which hookfold signs what it sends, and many others do.

use aws_lc_rs::signature::{ED25519, UnparsedPublicKey};
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD},
};
use chrono::{DateTime, Utc};
use secrecy::{ExposeSecret, SecretSlice};

use crate::{
    Delivery, Encoding, Secret, SignatureError, TOLERANCE_SECONDS,
    signature::{hmac_sha256, seconds_in},
};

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

/// Each header may also have Svix's name.
pub(crate) fn field<'a>(headers: &'a http::HeaderMap, name: &str) -> Result<&'a str, SignatureError> {
    let named = |prefix| crate::signature::header(headers, &format!("{prefix}-{name}"));
    named("svix").or_else(|_| named("webhook"))
}

pub(crate) fn verify(delivery: &Delivery) -> Result<(), SignatureError> {
    let [signatures, id, timestamp] = ["signature", "id", "timestamp"].map(|name| field(delivery.headers, name));
    let (signatures, id, timestamp) = (signatures?, id?, timestamp?);
    let seconds = seconds_in("webhook-timestamp", timestamp)?;
    let signed = [id.as_bytes(), b".", timestamp.as_bytes(), b".", delivery.body];
    let of_version = |version| signatures.split(' ').filter_map(move |entry| entry.strip_prefix(version));

    let macs = Encoding::Base64.macs("webhook-signature", of_version("v1,")).unwrap_or_default();
    delivery.check_macs(&macs, |secret| Some(hmac_sha256(&key_of(secret)?, &signed))).or_else(|_| {
        delivery.any_secret(|secret| {
            let Some(key) = public_key_of(secret) else { return false };
            let (key, signed) = (UnparsedPublicKey::new(&ED25519, key), signed.concat());
            // Each try reads the whole body, so a header full of them must not be worked through.
            let mut offered = of_version("v1a,").filter_map(|text| Encoding::Base64.decode(text)).take(4);
            offered.any(|signature| key.verify(&signed, &signature).is_ok())
        })
    })?;
    delivery.check_age(seconds, TOLERANCE_SECONDS)
}

pub(crate) fn is_key(secret: &Secret) -> bool {
    key_of(secret).or_else(|| public_key_of(secret)).is_some()
}

fn key_of(secret: &Secret) -> Option<Vec<u8>> {
    decode(secret.text().trim_start_matches("whsec_"))
}

fn public_key_of(secret: &Secret) -> Option<Vec<u8>> {
    decode(secret.text().strip_prefix("whpk_")?)
}

fn decode(key: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD_NO_PAD.decode(key.trim_end_matches('=')).ok().filter(|key| !key.is_empty())
}
