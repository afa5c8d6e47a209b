//! Makes the request for a parcel.
//!
//! Invariant: it is made anew for each attempt, so a retry never sends what has been erased since.

use std::slice;

use chrono::Utc;
use hookfold_log::Span;
use hookfold_projections::{ChangeRow, EventRow};
use hookfold_providers::{Draft, Signed};
use opentelemetry::trace::SpanKind;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};

use super::{destination::Destination, parcel::Parcel, supply::Route};
use crate::{
    error::Error,
    feed::{
        cloud_event::{CloudEvent, for_header},
        current::add_current,
        trace,
    },
    records::anonymised,
};

const REDUCED: &str = "Hookfold-Reduced";

pub(super) struct Post {
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    pub span: Option<Span>,
}

impl Post {
    pub async fn of(parcel: &Parcel, destination: &Destination, route: &Route) -> Result<Self, Error> {
        match parcel {
            Parcel::Change(change) => Self::of_change(change, destination, route).await,
            Parcel::Event(event, _) => Self::of_event(event, destination, route).await,
        }
    }

    async fn of_change(change: &ChangeRow, destination: &Destination, route: &Route) -> Result<Self, Error> {
        let mut event = CloudEvent::from(change.clone());
        add_current(&route.outbox.database, slice::from_mut(&mut event), &destination.include).await?;
        let span = trace::sending(&event, "push", SpanKind::Client);
        Ok(Self { span, ..Self::signed(&event.id, event.to_json().into(), destination) })
    }

    async fn of_event(event: &EventRow, destination: &Destination, route: &Route) -> Result<Self, Error> {
        // In this order, since a record leaves that queue only once it is overwritten.
        let is_erased = route.outbox.database.awaits_overwrite(event.sequence).await?;
        let mut stored = route.outbox.log.require(event.sequence).await?;
        let definitions = route.registry.current();
        if is_erased {
            stored = anonymised(&stored, &definitions).ok_or(Error::Undefined(stored.record.source))?;
        }
        let record = stored.record;
        let sender = destination.senders.get(&event.source);
        let options = sender.map_or(definitions.options(&event.source), |sender| &sender.options);
        let provider = definitions.provider(&record.provider);
        let bare = || Signed { headers: Vec::new(), body: record.body.to_vec() };
        let mut request =
            provider.map_or_else(bare, |it| it.request(&event.event_id, &record.body, &record.context, options));

        let now = Utc::now();
        let mut secrets = sender.iter().flat_map(|sender| &sender.secrets);
        if let Some((provider, secret)) = provider.zip(secrets.find(|secret| secret.is_valid_at(now))) {
            let draft = Draft { body: &request.body, now, secret, options, private_key: None };
            // A body that cannot take a signature goes without, and the handler decides.
            if let Ok(signed) = provider.sign_event(&draft, &event.event_id) {
                request.headers.extend(signed.headers);
                request.body = signed.body;
            }
        }
        request.headers.extend(record.reduced.map(|by| (REDUCED.into(), by.to_string())));

        let id = format!("{}:{}", event.source, for_header(&event.event_id));
        let mut post = Self::signed(&id, request.body, destination);
        request.headers.into_iter().for_each(|(name, value)| post.set(&name, value));
        Ok(post)
    }

    fn signed(id: &str, body: Vec<u8>, destination: &Destination) -> Self {
        let signature = destination.signer.headers(id, &body, Utc::now());
        let mut post = Self { headers: HeaderMap::new(), body, span: None };
        post.headers.insert(CONTENT_TYPE, HeaderValue::from_static(destination.content_type.header()));
        signature.into_iter().for_each(|(name, value)| post.set(name, value));
        post
    }

    /// A sender's text that no header can hold is left out.
    pub fn set(&mut self, name: &str, value: String) {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
            self.headers.insert(name, value);
        }
    }
}
