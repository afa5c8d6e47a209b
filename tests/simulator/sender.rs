//! Signs a webhook as its provider would, and posts it to one ingest node.

use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use chrono::Utc;
use hookfold_providers::{Draft, Options, PrivateKey, Provider, Secret};
use reqwest::{Client, header::CONTENT_TYPE, redirect::Policy};
use url::Url;

/// How a source's webhooks are signed.
pub(crate) struct Signer {
    pub provider: Provider,
    pub options: Options,
    pub secret: Secret,
    /// For PayPal.
    pub private_key: PrivateKey,
}

pub(crate) struct Sender {
    client: Client,
    url: Url,
    signer: Signer,
}

impl Sender {
    pub fn new(node: &Url, source: &str, signer: Signer) -> Result<Self> {
        let client = Client::builder().no_proxy().redirect(Policy::none()).build()?;
        Ok(Self { client, url: node.join(&format!("/webhooks/{source}"))?, signer })
    }

    /// Whether it was acknowledged within `timeout`.
    pub async fn post(&self, body: Bytes, timeout: Duration) -> Result<bool> {
        let Signer { provider, options, secret, private_key } = &self.signer;
        let signed =
            provider.sign(&Draft { body: &body, now: Utc::now(), secret, options, private_key: Some(private_key) })?;
        let mut request = self.client.post(self.url.clone()).header(CONTENT_TYPE, "application/json");
        for (name, value) in signed.headers {
            request = request.header(name, value);
        }
        let answer = request.body(signed.body).timeout(timeout).send().await;
        Ok(answer.is_ok_and(|answer| answer.status().is_success()))
    }
}
