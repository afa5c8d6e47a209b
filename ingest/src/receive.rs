//! One delivery, from its first byte to its answer.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    body::Body,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
};
use bytes::Bytes;
use chrono::Utc;
use hookfold_log::{Appended, Origin, Record, SourceName};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::time::timeout;

use crate::{Node, Respond, Source, refusal::Refusal};

const BODY_TIMEOUT: Duration = Duration::from_secs(10);
const PROCESSING_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) async fn webhook(
    State(node): State<Arc<Node>>,
    Path(name): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Result<StatusCode, Refusal> {
    let started = Instant::now();
    let (name, source) = node.settings.sources.get_key_value(name.as_str()).ok_or(Refusal::UnknownSource)?;
    let (event_id, appended) =
        node.store(name, source, &headers, body).await.inspect_err(|refusal| node.reporter.refused(name, refusal))?;
    node.reporter.stored(name, &event_id, appended, started.elapsed());
    Ok(match source.respond {
        Respond::Stored => StatusCode::NO_CONTENT,
        Respond::Processed if node.is_processed_soon(appended.sequence).await => StatusCode::OK,
        Respond::Processed => StatusCode::ACCEPTED,
    })
}

impl Node {
    async fn store(
        &self,
        name: &SourceName,
        Source { provider, secrets, .. }: &Source,
        headers: &HeaderMap,
        body: Body,
    ) -> Result<(String, Appended), Refusal> {
        let body = self.read(body).await?;
        let received_at = Utc::now();
        provider.verify(headers, &body, secrets, received_at)?;

        // Taken only now, so that those who cannot sign cannot fill the queue.
        let _place = self.waiting.try_acquire().map_err(|_| Refusal::Overloaded)?;
        let id = provider.event_id(&body);
        let record = Record::new(name.clone(), Origin::Webhook, provider.name(), id.as_str(), received_at, body);
        let appended = self.log.append(&record).await?;
        Ok((record.id, appended))
    }

    async fn is_processed_soon(&self, sequence: u64) -> bool {
        let mut checkpoint = self.checkpoint.clone();
        matches!(timeout(PROCESSING_TIMEOUT, checkpoint.wait_for(|done| *done >= sequence)).await, Ok(Ok(_)))
    }

    async fn read(&self, body: Body) -> Result<Bytes, Refusal> {
        let limit = self.settings.max_body_bytes;
        match timeout(BODY_TIMEOUT, Limited::new(body, limit).collect()).await {
            Ok(Ok(whole)) => Ok(whole.to_bytes()),
            Ok(Err(error)) if error.is::<LengthLimitError>() => Err(Refusal::TooLarge { limit }),
            _ => Err(Refusal::Incomplete),
        }
    }
}
