//! Asks the running nodes how they are, on core NATS. So it works while JetStream or Postgres does not.

use std::time::Duration;

use async_nats::StatusCode;
use chrono::{DateTime, Utc};
use futures_util::StreamExt;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::time::{sleep, timeout};

use crate::{Error, Log, SourceName};

const FIRST_ANSWER: Duration = Duration::from_secs(1);
/// Nobody knows how many nodes there are, so the others get this long after the first.
const OTHER_ANSWERS: Duration = Duration::from_millis(80);
const ECHO: Duration = Duration::from_millis(700);
const MAX_ANSWERS: usize = 1000;

/// What the nodes of one role answer. A later release may add keys.
pub trait Report: Serialize + DeserializeOwned {
    const SUBJECT: &'static str;
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct IngestReport {
    /// Where it listens.
    pub address: String,
    /// Each source that does not receive under its own name, with the name that it does receive under.
    pub paths: Vec<(SourceName, SourceName)>,
    /// Why the log cannot store.
    pub log_fault: Option<String>,
    pub refusals: Vec<Refusals>,
}

/// The deliveries to one source that a node has refused for one cause.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Refusals {
    pub source: SourceName,
    pub cause: String,
    pub count: u64,
    pub last_at: DateTime<Utc>,
}

impl Refusals {
    /// The last of `count`, which has just happened.
    pub fn new(source: SourceName, cause: String, count: u64) -> Self {
        Self { source, cause, count, last_at: Utc::now() }
    }
}

impl Report for IngestReport {
    const SUBJECT: &'static str = "hookfold.reports.ingest";
}

impl Log {
    /// The report of each node that answers in time.
    pub async fn reports<R: Report>(&self) -> Result<Vec<R>, Error> {
        self.require_connection()?;
        let inbox = self.client.new_inbox();
        let mut answers = self.client.subscribe(inbox.clone()).await.map_err(Error::unavailable)?;
        self.client.publish_with_reply(R::SUBJECT, inbox, "".into()).await.map_err(Error::unavailable)?;

        let first = match timeout(FIRST_ANSWER, answers.next()).await {
            Ok(first) => first,
            // Either the nodes are frozen, or NATS is.
            Err(_) => self.ping().await.map(|()| None)?,
        };
        let Some(first) = first.filter(|it| it.status != Some(StatusCode::NO_RESPONDERS)) else {
            return Ok(Vec::new());
        };
        let others: Vec<_> = answers.take(MAX_ANSWERS).take_until(sleep(OTHER_ANSWERS)).collect().await;
        Ok([first].iter().chain(&others).filter_map(|answer| serde_json::from_slice(&answer.payload).ok()).collect())
    }

    /// Fails unless the server itself answers. A frozen one keeps its connections.
    pub async fn ping(&self) -> Result<(), Error> {
        self.require_connection()?;
        let inbox = self.client.new_inbox();
        let mut echo = self.client.subscribe(inbox.clone()).await.map_err(Error::unavailable)?;
        self.client.publish(inbox, "".into()).await.map_err(Error::unavailable)?;
        timeout(ECHO, echo.next()).await.map(drop).map_err(|_| Error::unavailable("it gives no answer"))
    }

    /// Answers whoever asks, until it is dropped.
    pub async fn give_reports<R: Report>(&self, report: impl Fn() -> R) -> Result<(), Error> {
        let mut questions = self.client.subscribe(R::SUBJECT).await.map_err(Error::unavailable)?;
        while let Some(question) = questions.next().await {
            let answer = serde_json::to_vec(&report()).map_err(Error::unavailable)?;
            if let Some(inbox) = question.reply {
                self.client.publish(inbox, answer.into()).await.ok();
            }
        }
        Ok(())
    }
}
