//! Delivers events as a provider does: late, repeated, and again until they are acknowledged.

use std::time::Duration;

use anyhow::{Result, bail};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use hookfold_generators::deliveries::schedule;
use serde_json::Value;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use crate::sender::Sender;

const IN_FLIGHT: usize = 48;
const TIMEOUT: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_mins(3);

/// `released` is the share of the deliveries that may leave. Returns their number, and that of failed attempts.
pub(crate) async fn deliver(
    events: Vec<Value>,
    seed: u64,
    nodes: Vec<Sender>,
    released: watch::Receiver<f64>,
) -> Result<(usize, usize)> {
    let bodies: Vec<Bytes> = events.iter().map(|event| event.to_string().into()).collect();
    let order: Vec<_> =
        schedule(bodies.len(), seed).into_iter().filter_map(|index| bodies.get(index).cloned()).collect();
    let count = order.len();
    let nodes = &nodes;
    let attempts = stream::iter(order.into_iter().enumerate()).map(|(place, body)| {
        let mut released = released.clone();
        async move {
            released.wait_for(|share| *share * count as f64 >= place as f64).await?;
            until_acknowledged(body, nodes, place).await
        }
    });
    let failed = attempts.buffer_unordered(IN_FLIGHT).try_fold(0, |sum, failed| async move { Ok(sum + failed) });
    Ok((count, failed.await?))
}

async fn until_acknowledged(body: Bytes, nodes: &[Sender], first: usize) -> Result<usize> {
    let deadline = Instant::now() + PATIENCE;
    for (failed, node) in nodes.iter().cycle().skip(first % nodes.len().max(1)).enumerate() {
        if node.post(body.clone(), TIMEOUT).await? {
            return Ok(failed);
        }
        if Instant::now() > deadline {
            break;
        }
        sleep(Duration::from_millis(100)).await;
    }
    bail!("no node acknowledged an event for {PATIENCE:?}")
}
