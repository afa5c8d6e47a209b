//! Fetches the certificates that requests name. Nobody is verified yet, so all of it is bounded.

use std::{num::NonZeroU32, time::Duration};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use hookfold_providers::Certificate;
use http_body_util::{BodyExt, Limited};
use moka::future::Cache;
use reqwest::{Body, Client, StatusCode, redirect::Policy};

use crate::refusal::{NotFetched, Refusal};

const MAX_BYTES: usize = 64 << 10;
const TIMEOUT: Duration = Duration::from_secs(4);
const FETCHES_A_SECOND: NonZeroU32 = NonZeroU32::MIN.saturating_add(4);

pub(crate) struct Certificates {
    /// By URL. One URL never has another certificate.
    known: Cache<String, Certificate>,
    fetches: DefaultDirectRateLimiter,
}

impl Certificates {
    pub fn new() -> Self {
        Self { known: Cache::new(64), fetches: RateLimiter::direct(Quota::per_second(FETCHES_A_SECOND)) }
    }

    /// The caller has made sure that `url` is the provider's.
    pub async fn at(&self, url: &str) -> Result<Certificate, Refusal> {
        self.known.try_get_with_by_ref(url, self.fetch(url)).await.map_err(|error| match &*error {
            NotFetched::Unknown => hookfold_providers::SignatureError::Certificate.into(),
            unavailable => Refusal::Certificate(unavailable.clone()),
        })
    }

    async fn fetch(&self, url: &str) -> Result<Certificate, NotFetched> {
        use NotFetched::Unavailable;
        self.fetches.check().map_err(|_| Unavailable("too many unknown ones are named"))?;
        let client = Client::builder().https_only(true).redirect(Policy::none()).timeout(TIMEOUT).build();
        let request = client.map_err(|_| Unavailable("this system has no CA certificates"))?.get(url);
        let answer = request.send().await.map_err(|_| Unavailable("no answer, or none that can be trusted"))?;
        match answer.status() {
            StatusCode::OK => {}
            StatusCode::NOT_FOUND => return Err(NotFetched::Unknown),
            _ => return Err(Unavailable("the answer is no 200")),
        }
        let pem = Limited::new(Body::from(answer), MAX_BYTES).collect().await.ok();
        pem.and_then(|pem| Certificate::from_pem(&pem.to_bytes()).ok())
            .ok_or(Unavailable("the answer is no certificate"))
    }
}
