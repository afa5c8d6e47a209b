//! One delivery, from its first byte to its answer.

use std::{
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use axum::{
    body::{Body, HttpBody},
    extract::{Path, Request, State},
    http::{HeaderMap, StatusCode},
};
use bytes::Bytes;
use chrono::Utc;
use futures_util::future::try_join_all;
use hookfold_log::{Appended, Origin, Record, Span};
use hookfold_providers::Piece;
use http_body_util::BodyExt;
use opentelemetry::trace::SpanKind;
use tokio::time::timeout;

use crate::{Respond, Settings, Source, address, budget::Share, node::Node, refusal::Refusal, report, server::Peer};

/// In one request. GoCardless sends up to 250.
const MAX_EVENTS: usize = 1000;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
const PROCESSING_TIMEOUT: Duration = Duration::from_secs(2);
/// Room for more than this is made only as the bytes come.
const TRUSTED_LENGTH: u64 = 16 << 10;

pub(crate) async fn webhook(
    State(node): State<Arc<Node>>,
    Path(path): Path<String>,
    request: Request,
) -> Result<StatusCode, Refusal> {
    let settings = node.settings.borrow().clone();
    let known = settings.sources.get(path.as_str());
    let answering = node.reporter.begin(known.map(|source| &source.name));
    let answer = match known {
        Some(source) => node.receive(&settings, source, request).await,
        None => Err(Refusal::UnknownSource),
    };
    answering.finish(&answer);
    answer
}

impl Node {
    async fn receive(&self, settings: &Settings, source: &Source, request: Request) -> Result<StatusCode, Refusal> {
        let (started, (head, body)) = (Instant::now(), request.into_parts());
        let peer = head.extensions.get::<Arc<Peer>>().ok_or(Refusal::Incomplete)?;
        if let Some(allowed) = &source.allow_from {
            let sender = address::sender(peer.address, &head.headers, &settings.trusted_proxies);
            sender.filter(|sender| address::is_among(*sender, allowed)).ok_or(Refusal::Address(sender))?;
        }

        let share = self.unverified_bytes.new_share();
        let verified = share.evicted.run_until_cancelled(async {
            let body = timeout(BODY_TIMEOUT, read(body, settings.max_body_bytes, &share)).await;
            let body = body.unwrap_or(Err(Refusal::Incomplete))?;
            self.verifier.verify(source, &head.headers, &body, Utc::now()).await.map(|()| body)
        });
        let body = verified.await.unwrap_or(Err(Refusal::Overloaded))?;
        drop(share);
        peer.share.mark_verified();

        // Only now, and with no parent, so that strangers can neither make traces nor steer their sampling.
        let span = Span::root("POST /webhooks/{source}", SystemTime::now() - started.elapsed());
        span.note("hookfold.source", source.name.as_str()).note("http.request.method", "POST");
        span.note("http.route", "/webhooks/{source}").note("url.scheme", "http").note("url.path", head.uri.path());
        let stored = self.store(source, &head.headers, body, &span).await.inspect_err(|refusal| {
            span.note_http_status(refusal.status().as_u16());
            span.fail(refusal);
        });

        let mut last = 0;
        for (event_id, appended) in stored? {
            self.reporter.stored(&source.name, &event_id, appended, started.elapsed());
            last = last.max(appended.sequence);
        }
        let status = match source.respond {
            Respond::Stored => StatusCode::NO_CONTENT,
            Respond::Processed if self.is_processed_soon(source, last).await => StatusCode::OK,
            Respond::Processed => StatusCode::ACCEPTED,
        };
        let status = source.provider.only_acknowledgement().unwrap_or(status);
        span.note_http_status(status.as_u16());
        Ok(status)
    }

    async fn store(
        &self,
        source: &Source,
        headers: &HeaderMap,
        body: Bytes,
        span: &Span,
    ) -> Result<Vec<(String, Appended)>, Refusal> {
        let pieces = source.provider.pieces(headers, &body, &source.options);
        let received_at = Utc::now();
        if pieces.len() > MAX_EVENTS {
            return Err(Refusal::TooMany { limit: MAX_EVENTS });
        }
        let weight = pieces.len() + (body.len() >> 14);
        let _places = self.waiting.try_acquire_many(weight as u32).map_err(|_| Refusal::Overloaded)?;
        let record_of = |Piece { id, body: bytes, context }| Record {
            context,
            ..Record::new(
                source.name.clone(),
                Origin::Webhook,
                source.provider.name(),
                id.as_str(),
                received_at,
                body.slice_ref(bytes),
            )
        };
        let appends: Vec<_> = pieces.into_iter().map(record_of).map(|record| self.append(record, span)).collect();
        try_join_all(appends).await
    }

    async fn append(&self, mut record: Record, request: &Span) -> Result<(String, Appended), Refusal> {
        let span = request.child("append", SpanKind::Producer);
        span.note_nats("send", format_args!("hookfold.events.{}", record.source));
        record.traceparent = span.note("hookfold.event.id", &record.id).traceparent();
        let appended = self.appender.append(&record).await?;
        span.note("hookfold.outcome", report::outcome_of(appended));
        Ok((record.id, appended))
    }

    async fn is_processed_soon(&self, source: &Source, sequence: u64) -> bool {
        let mut progress = self.progress.clone();
        let passed = timeout(PROCESSING_TIMEOUT, progress.wait_for(|it| it.checkpoint >= sequence)).await;
        matches!(passed, Ok(Ok(it)) if it.slow_sources.iter().all(|name| name != source.name.as_str()))
    }
}

/// The bytes are copied, since a frame of one byte would keep a whole buffer alive.
async fn read(mut body: Body, limit: usize, share: &Share) -> Result<Bytes, Refusal> {
    let mut bytes = Vec::with_capacity(body.size_hint().lower().min(TRUSTED_LENGTH) as usize);
    while let Some(frame) = body.frame().await {
        let data = frame.map_err(|_| Refusal::Incomplete)?.into_data().unwrap_or_default();
        if bytes.len() + data.len() > limit {
            return Err(Refusal::TooLarge { limit });
        }
        bytes.extend_from_slice(&data);
        share.hold(bytes.capacity());
    }
    Ok(bytes.into())
}
