//! The change feed, as a service reads it.

use async_nats::jetstream::consumer::{AckPolicy, pull};
use futures_util::StreamExt;
use reqwest::Response;
use serde_json::Value;

use crate::{System, until, within_patience};

impl System {
    /// Everything in the feed's stream, once the outbox is published.
    pub async fn feed(&self) -> Vec<Value> {
        self.settle().await;
        let sql = "select version || '-' || ordinal from hookfold.changes order by version desc, ordinal desc limit 1";
        let (last, mut feed) = (self.value(sql).await, Vec::new());
        until("the outbox is published", async || {
            feed = self.published().await;
            last.is_null() || feed.last().is_some_and(|change| place(&change["cursor"]) >= place(&last))
        })
        .await;
        feed
    }

    /// The kind and id of each row that was announced as paid or captured, once the engine has caught up.
    pub async fn announced_as_paid(&self) -> Vec<String> {
        self.settle().await;
        let sql =
            "select kind || ' ' || entity_id from hookfold.changes where first_reached && '{paid,captured}' order by 1";
        self.column(sql).await.iter().map(|row| row.as_str().unwrap().into()).collect()
    }

    /// What the feed's stream holds now.
    pub async fn published(&self) -> Vec<Value> {
        let stream = self.jetstream().await.get_stream("HOOKFOLD_CHANGES").await.unwrap();
        let config = pull::Config { ack_policy: AckPolicy::None, memory_storage: true, ..Default::default() };
        let consumer = stream.create_consumer(config).await.unwrap();
        // A fetch takes what is there. Retention may drop some that were counted, so none is waited for.
        let at_most = consumer.cached_info().num_pending.max(1) as usize;
        let messages = consumer.fetch().max_messages(at_most).messages().await.unwrap();
        let changes = messages.map(|message| serde_json::from_slice(&message.unwrap().payload).unwrap());
        within_patience("the feed is read", changes.collect()).await
    }
}

fn place(cursor: &Value) -> Vec<u64> {
    cursor.as_str().unwrap().split('-').map(|number| number.parse().unwrap()).collect()
}

pub fn has_reached(change: &Value, state: &str) -> bool {
    change["data"]["first_reached"].as_array().is_some_and(|states| states.contains(&state.into()))
}

/// Reads server-sent events.
pub struct EventStream {
    response: Response,
    buffer: String,
}

impl EventStream {
    pub fn new(response: Response) -> Self {
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self { response, buffer: String::new() }
    }

    /// The id and the data of the next event that has data.
    pub async fn next(&mut self) -> (String, Value) {
        loop {
            while let Some(end) = self.buffer.find("\n\n") {
                let event: String = self.buffer.drain(..end + 2).collect();
                let field = |name| event.lines().find_map(|line| line.strip_prefix(name));
                if let Some((id, data)) = field("id: ").zip(field("data: ")) {
                    return (id.into(), serde_json::from_str(data).unwrap());
                }
            }
            self.buffer += str::from_utf8(&self.response.chunk().await.unwrap().expect("the stream ended")).unwrap();
        }
    }
}
