//! One parcel's way to a destination, with its retries.

use std::{
    mem,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use backon::{ExponentialBuilder, Retryable};
use chrono::Utc;
use hookfold_log::TRACEPARENT;
use hookfold_projections::{Attempt, NewAttempt};
use opentelemetry::{KeyValue, global, metrics::Counter};
use reqwest::{Client, Response, StatusCode};
use tokio::{
    sync::{RwLock, RwLockWriteGuard, Semaphore, watch},
    time::sleep,
};

use super::{
    answer::{Masks, credentials_of},
    destination::Destination,
    parcel::Parcel,
    request::Post,
    supply::Route,
    trouble::Trouble,
};
use crate::{
    error::Error,
    runtime::http::{self, RequestError},
};

/// The most that `Retry-After` can ask for.
const LONGEST_PAUSE: Duration = Duration::from_hours(24);
/// Several seconds' worth. Later ones go unrecorded until these are taken.
const MAX_UNRECORDED: usize = 100_000;

enum Failure {
    Request(RequestError),
    /// It is no fault of the destination's, so it must not use up an attempt.
    Own(Error),
}

pub(super) struct Courier {
    destination: Destination,
    route: Route,
    client: Client,
    slots: Semaphore,
    /// Each request holds it for reading.
    open: RwLock<()>,
    masks: Masks,
    trouble: watch::Sender<Trouble>,
    unrecorded: Mutex<Vec<NewAttempt>>,
    attempts: Counter<u64>,
}

impl Courier {
    pub fn new(destination: &Destination, route: &Route, trouble: watch::Sender<Trouble>) -> Result<Self, Error> {
        let meter = global::meter("hookfold");
        let attempts = meter.u64_counter("hookfold.push.attempts");
        let courier = Self {
            destination: destination.clone(),
            route: route.clone(),
            client: http::client(destination.timeout)?,
            slots: Semaphore::new(if route.filters.forwards() { 1 } else { destination.concurrency }),
            open: RwLock::default(),
            masks: Masks::new(&destination.url, &destination.hidden),
            trouble,
            unrecorded: Mutex::default(),
            attempts: attempts.with_description("Requests to destinations, by result").build(),
        };
        courier.count("failed", 0);
        Ok(courier)
    }

    fn count(&self, result: &'static str, count: u64) {
        let destination = KeyValue::new("destination", self.destination.name.clone());
        self.attempts.add(count, &[destination, KeyValue::new("result", result)]);
    }

    pub fn route(&self) -> &Route {
        &self.route
    }

    /// Waits for the requests that are under way. No other begins while the guard lives.
    pub async fn close(&self) -> RwLockWriteGuard<'_, ()> {
        self.open.write().await
    }

    /// Those since the last call.
    pub fn take_attempts(&self) -> Vec<NewAttempt> {
        mem::take(&mut self.unrecorded.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Tries until the parcel is taken, or gives the cause of the last failure. The outer error is our own.
    pub async fn deliver(&self, parcel: &Parcel) -> Result<Result<(), RequestError>, Error> {
        let cursor = parcel.cursor();
        self.trouble.send_modify(|trouble| trouble.begin(cursor, parcel.recorded_at()));
        let Destination { name, first_retry, max_attempts, .. } = &self.destination;
        let backoff = ExponentialBuilder::new().with_min_delay(*first_retry).with_max_delay(Duration::from_hours(1));
        let attempt = || async {
            let _slot = self.slots.acquire().await;
            let sent = self.attempt(parcel).await;
            // As Standard Webhooks asks, it holds for the whole destination.
            if matches!(sent, Err(Failure::Request(RequestError::Refused(StatusCode::GONE)))) {
                self.trouble.send_modify(|trouble| trouble.is_gone = true);
            }
            sent
        };
        let sent = attempt
            .retry(backoff.with_jitter().with_max_times(max_attempts.saturating_sub(1)))
            .when(|failure| match failure {
                Failure::Request(cause) => !matches!(cause, RequestError::Refused(StatusCode::GONE)),
                Failure::Own(_) => false,
            })
            .notify(|failure, retry_in| {
                if let Failure::Request(cause) = failure {
                    tracing::warn!(destination = name, %cursor, cause = cause.to_string(), ?retry_in, "push failed");
                    self.trouble.send_modify(|trouble| trouble.fail(cursor, cause.to_string()));
                }
            });
        match sent.await {
            Ok(()) => Ok(Ok(())),
            Err(Failure::Request(cause)) => Ok(Err(cause)),
            Err(Failure::Own(error)) => Err(error),
        }
    }

    /// One attempt. Only its record tells what came of it.
    pub async fn deliver_once(&self, parcel: &Parcel) -> Result<(), Error> {
        let _slot = self.slots.acquire().await;
        match self.attempt(parcel).await {
            Ok(()) | Err(Failure::Request(_)) => Ok(()),
            Err(Failure::Own(error)) => Err(error),
        }
    }

    async fn attempt(&self, parcel: &Parcel) -> Result<(), Failure> {
        self.wait_until_welcome().await;
        let _open = self.open.read().await;
        let as_of = *self.route.outbox.checkpoint.borrow();
        let post = Post::of(parcel, &self.destination, &self.route).await.map_err(Failure::Own)?;
        let started_at = Utc::now();
        let began = Instant::now();
        let (answered, answer) = self.send(post).await;
        let status = answered.as_ref().ok().map(|status| status.as_u16().cast_signed());
        let sent = answered.and_then(http::require_success);
        self.count(if sent.is_ok() { "delivered" } else { "failed" }, 1);

        let attempt = Attempt {
            cursor: parcel.cursor(),
            started_at,
            milliseconds: began.elapsed().as_millis().try_into().unwrap_or(i32::MAX),
            status,
            failure: sent.as_ref().err().map(ToString::to_string),
            answer,
        };
        let mut unrecorded = self.unrecorded.lock().unwrap_or_else(PoisonError::into_inner);
        if unrecorded.len() < MAX_UNRECORDED {
            unrecorded.push(NewAttempt { attempt, as_of });
        }
        sent.map_err(Failure::Request)
    }

    async fn wait_until_welcome(&self) {
        loop {
            self.trouble.subscribe().wait_for(|trouble| !trouble.is_gone).await.ok();
            let paused_until = self.trouble.borrow().paused_until;
            let Some(pause) = paused_until.and_then(|until| (until - Utc::now()).to_std().ok()) else { return };
            sleep(pause).await;
        }
    }

    /// The status, and the start of the answer.
    async fn send(&self, mut post: Post) -> (Result<StatusCode, RequestError>, Option<String>) {
        let span = post.span.take();
        if let Some(span) = &span {
            span.note("hookfold.destination", &self.destination.name).note("http.request.method", "POST");
            if let Some(traceparent) = span.traceparent() {
                post.set(TRACEPARENT, traceparent);
            }
        }
        let exchange = async {
            let request =
                self.client.post(self.destination.url.clone()).headers(post.headers).body(post.body).build()?;
            let credentials = credentials_of(&request);
            let answer = self.client.execute(request).await?;
            self.heed(&answer);
            Ok::<_, RequestError>((answer.status(), self.masks.start_of(answer, &credentials).await))
        };
        let (status, answer) = match exchange.await {
            Ok((status, answer)) => (Ok(status), answer),
            Err(cause) => (Err(cause), None),
        };
        match (span, &status) {
            (Some(span), Ok(status)) => {
                span.note_http_status(status.as_u16());
                http::require_success(*status).unwrap_or_else(|cause| span.fail(&cause));
            }
            (Some(span), Err(cause)) => span.fail(cause),
            (None, _) => {}
        }
        (status, answer)
    }

    /// As Standard Webhooks asks, a pause holds for the whole destination.
    fn heed(&self, answer: &Response) {
        let pause = http::retry_after(answer.headers()).filter(|_| !answer.status().is_success());
        if let Some(pause) = pause {
            let until = Utc::now() + pause.min(LONGEST_PAUSE);
            self.trouble.send_modify(|trouble| trouble.paused_until = trouble.paused_until.max(Some(until)));
        }
    }
}
