//! A service that takes changes as POSTs, and one change's way to it.

use std::{slice, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use chrono::Utc;
use hookfold_log::TRACEPARENT;
use hookfold_projections::{self as projections, ChangeRow, Database};
use hookfold_providers::StandardSigner;
use opentelemetry::{KeyValue, global, metrics::Counter, trace::SpanKind};
use reqwest::{Client, Response, StatusCode, Url, header::CONTENT_TYPE};
use serde::Deserialize;
use tokio::{
    sync::{Semaphore, watch},
    time::sleep,
};

use super::trouble::Trouble;
use crate::{
    error::Error,
    feed::{
        cloud_event::CloudEvent,
        current::{Include, add_current},
        trace,
    },
    runtime::http::{self, RequestError},
};

/// The most that `Retry-After` can ask for.
const LONGEST_PAUSE: Duration = Duration::from_hours(24);

/// How to reach a service. What it is sent is in the log.
#[derive(Clone)]
pub struct Destination {
    pub name: String,
    /// It may hold a secret, so it is never logged.
    pub url: Url,
    pub signer: StandardSigner,
    pub content_type: ContentType,
    pub include: Vec<Include>,
    pub max_attempts: usize,
    /// The wait after a first failure. It doubles with each further one, up to an hour.
    pub first_retry: Duration,
    pub timeout: Duration,
    pub concurrency: usize,
}

/// The body is the same with either.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub enum ContentType {
    #[default]
    #[serde(rename = "application/json")]
    Json,
    /// A CloudEvents SDK looks in the body only if it is told this.
    #[serde(rename = "application/cloudevents+json")]
    CloudEvents,
}

impl ContentType {
    fn header(self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::CloudEvents => "application/cloudevents+json",
        }
    }
}

enum Failure {
    Request(RequestError),
    /// It is no fault of the destination's, so it must not use up an attempt.
    Database(projections::Error),
}

pub(super) struct Courier {
    destination: Destination,
    database: Database,
    client: Client,
    slots: Semaphore,
    trouble: watch::Sender<Trouble>,
    attempts: Counter<u64>,
}

impl Courier {
    pub fn new(destination: &Destination, database: &Database, trouble: watch::Sender<Trouble>) -> Result<Self, Error> {
        let meter = global::meter("hookfold");
        let attempts = meter.u64_counter("hookfold.push.attempts");
        let courier = Self {
            destination: destination.clone(),
            database: database.clone(),
            client: http::client(destination.timeout)?,
            slots: Semaphore::new(destination.concurrency),
            trouble,
            attempts: attempts.with_description("Requests to destinations, by result").build(),
        };
        courier.count("failed", 0);
        Ok(courier)
    }

    fn count(&self, result: &'static str, count: u64) {
        let destination = KeyValue::new("destination", self.destination.name.clone());
        self.attempts.add(count, &[destination, KeyValue::new("result", result)]);
    }

    /// Tries until the change is taken, or gives the cause of the last failure. The outer error is our own.
    pub async fn deliver(&self, change: ChangeRow) -> Result<Result<(), RequestError>, Error> {
        self.trouble.send_modify(|trouble| trouble.begin(change.cursor(), change.recorded_at));
        let Destination { name, first_retry, max_attempts, .. } = &self.destination;
        let id = CloudEvent::from(change.clone()).id;
        let backoff = ExponentialBuilder::new().with_min_delay(*first_retry).with_max_delay(Duration::from_hours(1));
        let sent = (|| self.attempt(change.clone()))
            .retry(backoff.with_jitter().with_max_times(max_attempts.saturating_sub(1)))
            .when(|failure| match failure {
                Failure::Request(cause) => !matches!(cause, RequestError::Refused(StatusCode::GONE)),
                Failure::Database(_) => false,
            })
            .notify(|failure, retry_in| {
                if let Failure::Request(cause) = failure {
                    tracing::warn!(
                        destination = name,
                        change = id,
                        cause = cause.to_string(),
                        ?retry_in,
                        "push failed"
                    );
                    self.trouble.send_modify(|trouble| trouble.fail(change.cursor(), cause.to_string()));
                }
            });
        match sent.await {
            Ok(()) => Ok(Ok(())),
            Err(Failure::Request(cause)) => Ok(Err(cause)),
            Err(Failure::Database(error)) => Err(error.into()),
        }
    }

    /// What is included is read each time, so that a retry never sends what has been erased since.
    async fn attempt(&self, change: ChangeRow) -> Result<(), Failure> {
        let _slot = self.slots.acquire().await;
        self.wait_until_welcome().await;
        let mut event = CloudEvent::from(change);
        let added = add_current(&self.database, slice::from_mut(&mut event), &self.destination.include).await;
        added.map_err(Failure::Database)?;
        self.post(&event).await.map_err(Failure::Request)
    }

    async fn wait_until_welcome(&self) {
        loop {
            self.trouble.subscribe().wait_for(|trouble| !trouble.is_gone).await.ok();
            let paused_until = self.trouble.borrow().paused_until;
            let Some(pause) = paused_until.and_then(|until| (until - Utc::now()).to_std().ok()) else { return };
            sleep(pause).await;
        }
    }

    /// As Standard Webhooks asks, these hold for the whole destination.
    fn heed(&self, answer: &Response) {
        let pause = http::retry_after(answer.headers()).filter(|_| !answer.status().is_success());
        if let Some(pause) = pause {
            let until = Utc::now() + pause.min(LONGEST_PAUSE);
            self.trouble.send_modify(|trouble| trouble.paused_until = trouble.paused_until.max(Some(until)));
        }
        if answer.status() == StatusCode::GONE {
            self.trouble.send_modify(|trouble| trouble.is_gone = true);
        }
    }

    async fn post(&self, event: &CloudEvent) -> Result<(), RequestError> {
        let Destination { name, url, signer, .. } = &self.destination;
        let body = event.to_json();
        let mut request = self.client.post(url.clone()).header(CONTENT_TYPE, self.destination.content_type.header());
        for (header, value) in signer.headers(&event.id, body.as_bytes(), Utc::now()) {
            request = request.header(header, value);
        }
        let span = trace::sending(event, "push", SpanKind::Client);
        if let Some(span) = &span {
            span.note("hookfold.destination", name).note("http.request.method", "POST");
            if let Some(traceparent) = span.traceparent() {
                request = request.header(TRACEPARENT, traceparent);
            }
        }
        let answer = request.body(body).send().await.inspect(|answer| self.heed(answer));
        let status = answer.map(|answer| answer.status()).map_err(RequestError::from);
        if let (Some(span), Ok(status)) = (&span, &status) {
            span.note_http_status(status.as_u16());
        }
        let sent = status.and_then(http::require_success);
        if let (Some(span), Err(cause)) = (span, &sent) {
            span.fail(cause);
        }
        self.count(if sent.is_ok() { "delivered" } else { "failed" }, 1);
        sent
    }
}
