//! Whether a request is from the source's provider.

use axum::http::{HeaderMap, header::AUTHORIZATION};
use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{DateTime, Utc};
use hookfold_providers::{Delivery, SignatureError};
use moka::future::Cache;
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::{Source, certificates::Certificates, refusal::Refusal};

const REMEMBERED_TRANSMISSIONS: u64 = 100_000;

pub(crate) struct Verifier {
    certificates: Certificates,
    /// The hash of the body that each transmission came with.
    transmissions: Cache<String, [u8; 32]>,
}

impl Verifier {
    pub fn new() -> Self {
        let transmissions = Cache::builder().max_capacity(REMEMBERED_TRANSMISSIONS);
        let transmissions = transmissions.eviction_policy(moka::policy::EvictionPolicy::lru()).build();
        Self { certificates: Certificates::new(), transmissions }
    }

    pub async fn verify(
        &self,
        source: &Source,
        headers: &HeaderMap,
        body: &[u8],
        now: DateTime<Utc>,
    ) -> Result<(), Refusal> {
        let Source { provider, options, secrets, certificate, basic_auth, .. } = source;
        if basic_auth.as_ref().is_some_and(|expected| !has_credentials(headers, expected)) {
            return Err(Refusal::Credentials);
        }
        let url = if certificate.is_none() { provider.certificate_url(headers, options)? } else { None };
        let named = match url {
            // Boxed, or every request would carry the room for a fetch.
            Some(url) => Some(Box::pin(self.certificates.at(&url)).await?),
            None => None,
        };
        let certificate = certificate.as_ref().or(named.as_ref());
        provider.verify(&Delivery { headers, body, now, secrets, options, certificate })?;

        if let Some(id) = provider.transmission_id(headers) {
            let hash = Sha256::digest(body).into();
            if Box::pin(self.transmissions.get_with_by_ref(id, async { hash })).await != hash {
                return Err(SignatureError::Reused.into());
            }
        }
        Ok(())
    }
}

fn has_credentials(headers: &HeaderMap, expected: &SecretString) -> bool {
    let offered = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let offered = offered.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"));
    // Digests, so that not even the length shows in the time taken.
    let matches = |offered| Sha256::digest(offered).ct_eq(&Sha256::digest(expected.expose_secret())).into();
    offered.and_then(|(_, text)| BASE64_STANDARD.decode(text.trim()).ok()).is_some_and(matches)
}
