//! A consumer of our own, which needs no acknowledgements, and is deleted when it is dropped.

use std::{sync::LazyLock, time::Duration};

use async_nats::jetstream::{
    ErrorCode,
    consumer::{AckPolicy, DeliverPolicy, PullConsumer, pull},
    stream::{ConsumerError, ConsumerErrorKind},
};
use tokio::{runtime::Handle, time::timeout};
use tokio_util::task::{TaskTracker, task_tracker::TaskTrackerToken};

use crate::{Error, Log, streams::StreamName};

const PREFETCH_RECORDS: usize = 2000;
const PREFETCH_BYTES: usize = 16 << 20;
/// When the server deletes the consumer of a process that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(10);

/// Counts each consumer from its creation until the server has deleted it.
static UNDELETED: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);

pub(crate) struct Consumer {
    log: Log,
    consumer: PullConsumer,
    _counted: TaskTrackerToken,
}

/// Gives the consumers of dropped readers a moment to be deleted. Call it before the process ends,
/// since a server may allow only a few.
pub async fn finish_deleting_consumers() {
    UNDELETED.close();
    timeout(Duration::from_millis(300), UNDELETED.wait()).await.ok();
}

impl Consumer {
    pub async fn create(log: &Log, stream: StreamName, start_sequence: u64) -> Result<Self, Error> {
        let config = pull::Config {
            deliver_policy: DeliverPolicy::ByStartSequence { start_sequence },
            ack_policy: AckPolicy::None,
            memory_storage: true,
            num_replicas: 1,
            inactive_threshold: ABANDONED_AFTER,
            ..Default::default()
        };
        let stream = log.stream(stream).await?;
        let consumer = match stream.create_consumer(config.clone()).await {
            // An account with tiers may have none for a single replica.
            Err(error) if has_no_tier(&error) => {
                stream
                    .create_consumer(pull::Config { num_replicas: stream.cached_info().config.num_replicas, ..config })
                    .await?
            }
            created => created?,
        };
        Ok(Self { log: log.clone(), consumer, _counted: UNDELETED.token() })
    }

    pub async fn messages(&self) -> Result<pull::Stream, Error> {
        // The server puts its own limits into the consumer, and refuses each request that asks for more.
        let within = |limit: i64, wanted: usize| match usize::try_from(limit) {
            Ok(limit @ 1..) => limit.min(wanted),
            _ => wanted,
        };
        let config = &self.consumer.cached_info().config;
        let prefetch = self
            .consumer
            .stream()
            .max_messages_per_batch(within(config.max_batch, PREFETCH_RECORDS))
            .max_bytes_per_batch(within(config.max_bytes, PREFETCH_BYTES));
        prefetch.messages().await.map_err(Error::unavailable)
    }

    pub async fn exists(&mut self) -> bool {
        self.consumer.info().await.is_ok()
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        let jetstream = self.log.jetstream.clone();
        let info = self.consumer.cached_info();
        let name = info.name.clone();
        let stream = info.stream_name.clone();
        if let Ok(runtime) = Handle::try_current() {
            UNDELETED.spawn_on(async move { jetstream.delete_consumer_from_stream(name, stream).await.ok() }, &runtime);
        }
    }
}

fn has_no_tier(error: &ConsumerError) -> bool {
    matches!(error.kind(), ConsumerErrorKind::JetStream(it) if it.error_code() == ErrorCode::NO_LIMITS)
}
