//! The span of an event's fold. It is a child of the span that appended its record, so an untraced record costs none.

use std::{sync::Arc, time::SystemTime};

use hookfold_log::Span;
use hookfold_machines::Kind;
use hookfold_projections::Writes;
use opentelemetry::trace::SpanKind;

use crate::records::Decoded;

/// Only for a batch that is committed, so each span covers its whole transaction.
pub(crate) fn folded(batch: &[Arc<Decoded>], writes: &Writes, since: SystemTime) {
    for event in batch {
        let Some(traceparent) = &event.traceparent else { continue };
        let span = Span::after(traceparent, "fold", SpanKind::Consumer, since);
        let row = writes.events.binary_search_by_key(&event.mark.sequence, |row| row.sequence).ok();
        let outcome = row.and_then(|index| writes.events.get(index)).map_or("repeat", |row| row.outcome.name());
        span.note("hookfold.source", event.source.as_str()).note("hookfold.event.id", event.id.as_str());
        span.note("hookfold.outcome", outcome).note_nats("process", format_args!("hookfold.events.{}", event.source));
        if let Some(fact) = event.facts().first() {
            // A charge has no row of its own.
            let kind = fact.key().kind;
            let id = match fact.parent_id() {
                Some(payment) if kind == Kind::PAYMENT => payment,
                _ => &fact.id,
            };
            span.note("hookfold.entity.kind", kind.name()).note("hookfold.entity.id", id.as_str());
        }
    }
}
