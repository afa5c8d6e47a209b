//! The span of a change on its way out. It is a child of the span that appended its record, if that was traced.

use std::time::SystemTime;

use hookfold_log::Span;
use opentelemetry::trace::SpanKind;

use super::cloud_event::CloudEvent;

pub(crate) fn sending(change: &CloudEvent, name: &'static str, kind: SpanKind) -> Option<Span> {
    let span = Span::after(change.traceparent.as_ref()?, name, kind, SystemTime::now());
    span.note("hookfold.source", &change.data.source).note("hookfold.change.id", &change.id);
    span.note("hookfold.entity.kind", change.data.kind.as_str()).note("hookfold.entity.id", change.subject.as_str());
    if let Some(id) = &change.data.event_id {
        span.note("hookfold.event.id", id.as_str());
    }
    Some(span)
}
