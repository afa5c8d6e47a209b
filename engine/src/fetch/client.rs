//! Requests to a provider's API, at a steady rate.

use std::{num::NonZeroU32, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use bytes::Bytes;
use chrono::{DateTime, Utc};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use hookfold_log::{Origin, Record, SourceName};
use hookfold_providers::{Api, ApiRequest, DecodeError, Page, Piece};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use reqwest::{Body, StatusCode, Url, header::HeaderMap};
use secrecy::{ExposeSecret, SecretString};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use super::scope::Accounts;
use crate::{
    error::{ApiError, Error},
    runtime::http,
};

const MAX_ANSWER_BYTES: usize = 32 << 20;
const LONGEST_WAIT: Duration = Duration::from_mins(10);

#[derive(Clone)]
pub struct ApiAccess {
    pub source: SourceName,
    pub api: Api,
    pub url: Url,
    pub key: SecretString,
    pub requests_per_second: NonZeroU32,
    pub max_attempts: usize,
    pub first_retry: Duration,
    pub timeout: Duration,
}

impl ApiAccess {
    /// Whether fetching `accounts` would bring in objects that the source of `other` is to hold, so that payments
    /// would count twice. `theirs` is `None` if that source does not say which accounts it holds.
    pub fn overlaps(&self, accounts: Accounts, other: &Self, theirs: Option<Accounts>) -> bool {
        let has_same_key = self.url == other.url && self.key.expose_secret() == other.key.expose_secret();
        let has_same_accounts = match theirs {
            Some(theirs) => theirs.overlaps(accounts),
            None => accounts == Accounts::All,
        };
        has_same_key && has_same_accounts
    }
}

pub(super) struct Client<'a> {
    pub access: &'a ApiAccess,
    http: reqwest::Client,
    limiter: DefaultDirectRateLimiter,
    /// A 429 holds back every request, and not only the one that met it.
    paused_until: watch::Sender<Instant>,
}

pub(super) struct Reply {
    pub sent_at: DateTime<Utc>,
    headers: HeaderMap,
    body: Bytes,
}

impl<'a> Client<'a> {
    pub fn new(access: &'a ApiAccess) -> Result<Self, Error> {
        let limiter = RateLimiter::direct(Quota::per_second(access.requests_per_second).allow_burst(NonZeroU32::MIN));
        Ok(Self {
            access,
            http: http::client(access.timeout)?,
            limiter,
            paused_until: watch::Sender::new(Instant::now()),
        })
    }

    /// The waits between the attempts at one request.
    pub fn backoff(&self) -> impl Iterator<Item = Duration> + Send + Sync + Unpin + use<> {
        let backoff = ExponentialBuilder::new().with_min_delay(self.access.first_retry).with_max_delay(LONGEST_WAIT);
        backoff.with_max_times(self.access.max_attempts.saturating_sub(1)).with_jitter().build()
    }

    pub async fn get(&self, request: &ApiRequest) -> Result<Reply, ApiError> {
        self.wait_for_turn().await;
        let mut url = self.access.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(&request.path);
        }
        let builder = self.http.get(url).query(&request.query).bearer_auth(self.access.key.expose_secret());
        let builder = request.headers.iter().fold(builder, |builder, (name, value)| builder.header(*name, value));
        let sent_at = Utc::now();
        let answer =
            builder.send().await.map_err(|error| ApiError::Unavailable(http::RequestError::from(error).to_string()))?;

        let status = answer.status();
        let headers = answer.headers().clone();
        if status == StatusCode::TOO_MANY_REQUESTS {
            let pause = http::retry_after(&headers).unwrap_or(self.access.first_retry).min(LONGEST_WAIT);
            self.paused_until.send_modify(|until| *until = (*until).max(Instant::now() + pause));
        }
        match status.as_u16() {
            200 => {}
            401 | 403 => return Err(ApiError::Denied(status)),
            408 | 409 | 429 | 500.. => return Err(ApiError::Unavailable(format!("it answered {status}"))),
            _ => return Err(ApiError::Refused(status)),
        }
        match Limited::new(Body::from(answer), MAX_ANSWER_BYTES).collect().await {
            Ok(body) => Ok(Reply { sent_at, headers, body: body.to_bytes() }),
            Err(error) if error.is::<LengthLimitError>() => Err(DecodeError::new("it is over 32 MiB").into()),
            Err(_) => Err(ApiError::Unavailable("its answer broke off".into())),
        }
    }

    async fn wait_for_turn(&self) {
        loop {
            self.limiter.until_ready().await;
            let until = *self.paused_until.borrow();
            if until <= Instant::now() {
                return;
            }
            sleep_until(until).await;
        }
    }

    pub fn page<'r>(&self, request: &ApiRequest, reply: &'r Reply) -> Result<Page<'r>, ApiError> {
        Ok(self.access.api.page(request, reply.sent_at, &reply.headers, &reply.body)?)
    }

    pub fn record(&self, origin: Origin, reply: &Reply, Piece { id, body, context }: Piece) -> Record {
        let source = self.access.source.clone();
        let provider = self.access.api.provider().name();
        Record {
            context,
            ..Record::new(source, origin, provider, id.as_str(), reply.sent_at, reply.body.slice_ref(body))
        }
    }
}
