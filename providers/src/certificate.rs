//! RSA keys, for a provider that signs with one.

use aws_lc_rs::{
    rand::SystemRandom,
    signature::{RSA_PKCS1_2048_8192_SHA256, RSA_PKCS1_SHA256, RsaKeyPair, UnparsedPublicKey},
};
use chrono::{DateTime, Utc};
use x509_parser::pem::{Pem, parse_x509_pem};

/// It is trusted for where it came from: the configuration, or the provider's own host over HTTPS.
#[derive(Debug, Clone)]
pub struct Certificate {
    public_key: Vec<u8>,
    valid_seconds: std::ops::RangeInclusive<i64>,
}

#[derive(Debug, thiserror::Error)]
#[error("it holds no certificate; give one in PEM, starting with -----BEGIN CERTIFICATE-----")]
pub struct NotACertificate;

impl Certificate {
    /// The first of a chain.
    pub fn from_pem(pem: &[u8]) -> Result<Self, NotACertificate> {
        let pem = first_block(pem).ok_or(NotACertificate)?;
        let certificate = pem.parse_x509().map_err(|_| NotACertificate)?;
        let validity = certificate.validity();
        Ok(Self {
            public_key: certificate.public_key().subject_public_key.data.to_vec(),
            valid_seconds: validity.not_before.timestamp()..=validity.not_after.timestamp(),
        })
    }

    pub(crate) fn is_valid_at(&self, now: DateTime<Utc>) -> bool {
        self.valid_seconds.contains(&now.timestamp())
    }

    pub(crate) fn has_signed(&self, message: &str, signature: &[u8]) -> bool {
        UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &self.public_key)
            .verify(message.as_bytes(), signature)
            .is_ok()
    }
}

pub struct PrivateKey(RsaKeyPair);

#[derive(Debug, thiserror::Error)]
#[error("it holds no RSA key of 2048 bits or more; give one in PEM, starting with -----BEGIN PRIVATE KEY-----")]
pub struct NotAPrivateKey;

impl PrivateKey {
    pub fn from_pem(pem: &[u8]) -> Result<Self, NotAPrivateKey> {
        first_block(pem).and_then(|pem| RsaKeyPair::from_pkcs8(&pem.contents).ok()).map(Self).ok_or(NotAPrivateKey)
    }

    pub(crate) fn sign(&self, message: &str) -> Option<Vec<u8>> {
        let mut signature = vec![0; self.0.public_modulus_len()];
        self.0.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature).ok()?;
        Some(signature)
    }
}

fn first_block(pem: &[u8]) -> Option<Pem> {
    parse_x509_pem(crate::json::text_of(pem).ok()?.as_bytes()).ok().map(|(_, block)| block)
}
