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
use futures_util::future::try_join_all;
use hookfold_log::{Appended, Origin, Record, SourceName};
use hookfold_providers::Piece;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::time::timeout;

use crate::{Node, Respond, Source, refusal::Refusal};

/// In one request. GoCardless sends up to 250.
const MAX_EVENTS: usize = 1000;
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
    let stored =
        node.store(name, source, &headers, body).await.inspect_err(|refusal| node.reporter.refused(name, refusal))?;
    for (event_id, appended) in &stored {
        node.reporter.stored(name, event_id, *appended, started.elapsed());
    }
    let last = stored.iter().map(|(_, appended)| appended.sequence).max().unwrap_or(0);
    let status = match source.respond {
        Respond::Stored => StatusCode::NO_CONTENT,
        Respond::Processed if node.is_processed_soon(last).await => StatusCode::OK,
        Respond::Processed => StatusCode::ACCEPTED,
    };
    Ok(source.provider.only_acknowledgement().unwrap_or(status))
}

impl Node {
    async fn store(
        &self,
        name: &SourceName,
        source: &Source,
        headers: &HeaderMap,
        body: Body,
    ) -> Result<Vec<(String, Appended)>, Refusal> {
        let (body, received_at) = (self.read(body).await?, Utc::now());
        self.verifier.verify(source, headers, &body, received_at).await?;

        let pieces = source.provider.pieces(headers, &body, &source.options);
        if pieces.len() > MAX_EVENTS {
            return Err(Refusal::TooMany { limit: MAX_EVENTS });
        }
        // Taken only now, so that those who cannot sign cannot fill the queue.
        let _places = self.waiting.try_acquire_many(pieces.len() as u32).map_err(|_| Refusal::Overloaded)?;
        let record_of = |Piece { id, body: bytes, context }| Record {
            context,
            ..Record::new(
                name.clone(),
                Origin::Webhook,
                source.provider.name(),
                id.as_str(),
                received_at,
                body.slice_ref(bytes),
            )
        };
        let appends: Vec<_> = pieces.into_iter().map(record_of).map(|record| self.append(record)).collect();
        try_join_all(appends).await
    }

    async fn append(&self, record: Record) -> Result<(String, Appended), Refusal> {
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
