//! The change feed, as a service reads it.

use async_nats::jetstream::consumer::pull::OrderedConfig;
use futures_util::StreamExt;
use reqwest::Response;
use serde_json::Value;

use crate::{System, until};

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

    /// What the feed's stream holds now.
    pub async fn published(&self) -> Vec<Value> {
        let stream = self.jetstream().await.get_stream("HOOKFOLD_CHANGES").await.unwrap();
        let consumer = stream.create_consumer(OrderedConfig::default()).await.unwrap();
        let count = consumer.cached_info().num_pending as usize;
        let messages = consumer.messages().await.unwrap().take(count);
        messages.map(|message| serde_json::from_slice(&message.unwrap().payload).unwrap()).collect().await
    }
}

fn place(cursor: &Value) -> Vec<u64> {
    cursor.as_str().unwrap().split('-').map(|number| number.parse().unwrap()).collect()
}

pub fn has_reached(change: &Value, state: &str) -> bool {
    change["data"]["first_reached"].as_array().unwrap().contains(&state.into())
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
