//! What is broadcast on core NATS, and stored nowhere: alerts, and the engine's checkpoint.
//!
//! The checkpoint saves whoever waits for an event from polling. The engine repeats it every second,
//! so a loss only delays.

use async_nats::HeaderMap;
use futures_util::StreamExt;
use tokio::sync::watch;

use crate::{Error, Log};

pub(crate) const SUBJECT: &str = "hookfold.checkpoint";

const SLOW_SOURCES: &str = "Hookfold-Slow-Sources";

/// How far the tables reflect the log.
#[derive(Default, PartialEq)]
pub struct Progress {
    pub checkpoint: u64,
    /// These have a slow aggregate, whose rows may be behind the checkpoint.
    pub slow_sources: Vec<String>,
}

impl Progress {
    fn of(broadcast: &async_nats::Message) -> Option<Self> {
        let listed = broadcast.headers.iter().flat_map(|headers| headers.get_all(SLOW_SOURCES));
        Some(Self { checkpoint: checkpoint_in(broadcast)?, slow_sources: listed.map(ToString::to_string).collect() })
    }
}

pub(crate) fn checkpoint_in(broadcast: &async_nats::Message) -> Option<u64> {
    str::from_utf8(&broadcast.payload).ok()?.parse().ok().filter(|sequence| *sequence < 1 << 62)
}

impl Log {
    pub async fn broadcast_alert(&self, alert: bytes::Bytes) -> Result<(), Error> {
        self.require_connection()?;
        self.client.publish("hookfold.alerts", alert).await.map_err(Error::unavailable)
    }

    pub async fn broadcast_progress(&self, progress: &Progress) {
        let mut headers = HeaderMap::new();
        progress.slow_sources.iter().for_each(|source| headers.append(SLOW_SOURCES, source.as_str()));
        if self.require_connection().is_ok() {
            self.client.publish_with_headers(SUBJECT, headers, progress.checkpoint.to_string().into()).await.ok();
        }
    }

    /// Holds what was last broadcast, and wakes its holders when that changes.
    pub async fn watch_progress(&self) -> Result<watch::Receiver<Progress>, Error> {
        let broadcasts = self.client.subscribe(SUBJECT).await.map_err(Error::unavailable)?;
        let (sender, receiver) = watch::channel(Progress::default());
        tokio::spawn(async move {
            let mut broadcasts = std::pin::pin!(broadcasts.take_until(sender.closed()));
            while let Some(message) = broadcasts.next().await {
                if let Some(progress) = Progress::of(&message) {
                    sender.send_if_modified(|known| std::mem::replace(known, progress) != *known);
                }
            }
        });
        Ok(receiver)
    }
}
