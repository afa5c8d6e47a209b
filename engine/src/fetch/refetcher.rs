//! Works through the fetches that events have asked for.

use std::{sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
use futures_util::future::try_join_all;
use hookfold_log::{self as log, Log, Origin, SourceName};
use hookfold_projections::{Answer, Database, Fence, PendingFetch};
use hookfold_providers::{ApiRequest, DecodeError, Lookup};
use opentelemetry::{KeyValue, global};
use tokio::{sync::Notify, time::sleep};

use super::client::{ApiAccess, Client};
use crate::{
    error::{ApiError, Class, Error},
    runtime::{Heartbeat, Worker, WorkerName},
};

const AT_ONCE: u16 = 8;
/// Of one object's list.
const MAX_PAGES: usize = 10_000;
const IDLE: Duration = Duration::from_millis(250);

/// A provider's trouble is no trouble of the engine's: it only delays a fetch, or makes a dead letter of it.
#[derive(Clone)]
pub(crate) struct Refetcher {
    pub log: Log,
    pub database: Database,
    pub fence: Fence,
    pub access: ApiAccess,
    pub letters_changed: Arc<Notify>,
}

impl Worker for Refetcher {
    const HUNG_AFTER: Option<Duration> = None;

    fn name(&self) -> WorkerName {
        WorkerName::Refetch(self.access.source.clone())
    }

    async fn run(self, heartbeat: Heartbeat) -> Result<(), Error> {
        let source = &self.access.source;
        let client = Client::new(&self.access)?;
        count_attempts(source, "failed", 0);
        loop {
            let due = self.database.due_fetches(source.as_str(), Utc::now(), AT_ONCE).await?;
            heartbeat.working();
            if due.is_empty() {
                sleep(IDLE).await;
            }
            try_join_all(due.into_iter().map(|fetch| self.attempt(&client, fetch))).await?;
        }
    }
}

impl Refetcher {
    async fn attempt(&self, client: &Client<'_>, fetch: PendingFetch) -> Result<(), Error> {
        let outcome = match self.fetch_into_log(client, &fetch).await {
            Ok(answer) => {
                self.database.settle_fetch(&self.fence, answer).await?;
                "fetched"
            }
            Err(Error::Api(error)) => {
                self.postpone_or_give_up(client, &fetch, &error).await?;
                "failed"
            }
            Err(error) => return Err(error),
        };
        count_attempts(&self.access.source, outcome, 1);
        Ok(())
    }

    async fn postpone_or_give_up(
        &self,
        client: &Client<'_>,
        fetch: &PendingFetch,
        error: &ApiError,
    ) -> Result<(), Error> {
        tracing::warn!(source = fetch.source, fetch = fetch.id, attempt = fetch.attempts + 1, "{error}");
        if error.class() == Class::Transient
            && let Some(wait) = client.backoff().nth(fetch.attempts as usize)
        {
            self.database.postpone_fetch(&self.fence, &fetch.id, wait).await?;
        } else {
            self.database.give_up_fetch(&self.fence, &fetch.id, &error.to_string()).await?;
            self.letters_changed.notify_one();
        }
        Ok(())
    }

    async fn fetch_into_log(&self, client: &Client<'_>, fetch: &PendingFetch) -> Result<Answer, Error> {
        let lookup =
            Lookup { resource: fetch.resource.clone(), id: fetch.object_id.clone(), account: fetch.account.clone() };
        let api = client.access.api;
        let first = api.list_under(&lookup, None).unwrap_or_else(|| api.get(&lookup));
        let (sent_at, mut next) = self.append_answer(client, &first).await?;
        for _ in 1..MAX_PAGES {
            let Some(request) = next.as_deref().and_then(|after| api.list_under(&lookup, Some(after))) else {
                return Ok(Answer { id: fetch.id.clone(), sent_at });
            };
            let (_, following) = self.append_answer(client, &request).await?;
            if following == next {
                return Err(unreadable("the same page came twice"));
            }
            next = following;
        }
        Err(unreadable(format!("the list has over {MAX_PAGES} pages")))
    }

    /// Returns when the request was sent, and the cursor of the next page.
    async fn append_answer(
        &self,
        client: &Client<'_>,
        request: &ApiRequest,
    ) -> Result<(DateTime<Utc>, Option<String>), Error> {
        let reply = client.get(request).await?;
        let page = client.page(request, &reply)?;
        for piece in page.pieces {
            let piece = if request.has_owner() { piece } else { piece.dated(reply.sent_at) };
            match self.log.append(&client.record(Origin::Fetched, &reply, piece)).await {
                Err(error @ log::Error::TooLarge) => return Err(unreadable(error.to_string())),
                appended => appended?,
            };
        }
        Ok((reply.sent_at, page.next))
    }
}

fn unreadable(reason: impl Into<String>) -> Error {
    ApiError::from(DecodeError::new(reason)).into()
}

fn count_attempts(source: &SourceName, result: &'static str, count: u64) {
    let meter = global::meter("hookfold");
    let attempts =
        meter.u64_counter("hookfold.fetch.attempts").with_description("Requests to providers' APIs, by result");
    attempts.build().add(count, &[KeyValue::new("source", source.to_string()), KeyValue::new("result", result)]);
}
