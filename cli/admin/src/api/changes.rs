//! The change feed: what a subscriber asks for, and the answer as a page.

use std::{sync::Arc, time::Duration};

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, header::ACCEPT},
    response::{IntoResponse, Response},
};
use chrono::{DateTime, TimeDelta, Utc};
use hookfold_engine::{CloudEvent, Engine, Start};
use hookfold_projections::ChangeFilter;
use serde::{
    Deserialize,
    de::{DeserializeOwned, IntoDeserializer, value},
};
use utoipa::IntoParams;

use super::{
    page::{Page, page_size},
    stream::{self, Subscriber},
};
use crate::{
    admin::Admin,
    problem::{Params, Problem},
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct FeedParams {
    /// A cursor, or `now`. Without it or `since`, the feed starts at the oldest change that is kept.
    after: Option<String>,
    /// Where to start if there is no cursor: an RFC 3339 time, or how long ago, such as `24h`.
    since: Option<String>,
    /// Sources, with commas between them.
    source: Option<String>,
    /// Kinds, with commas between them.
    kind: Option<String>,
    /// States, with commas between them. A change must have one in `first_reached`.
    reached: Option<String>,
    /// `payment`, `subscription` or `setup`, with commas between them. Checkouts of other modes are left out.
    mode: Option<String>,
    /// `metadata` or `extra`, with commas between them. Today's values come in `data.current`.
    include: Option<String>,
    /// A quiet stream sends its cursor as an event of the type `cursor`, for clients that ignore a bare id.
    cursor_events: Option<bool>,
    /// From 1 to 1000. The default is 100.
    limit: Option<u32>,
}

/// The change feed
///
/// With `Accept: text/event-stream`, the answer is a stream that resumes from `Last-Event-ID`.
#[utoipa::path(get, path = "/v1/changes", params(FeedParams), responses(
    (status = 200, description = "Changes in order", content(
        (inline(Page<CloudEvent>) = "application/json"), (String = "text/event-stream"))),
    (status = 410, description = "Changes after the cursor were pruned",
        body = Problem, content_type = "application/problem+json"),
))]
pub(super) async fn changes(
    State(admin): State<Arc<Admin>>,
    headers: HeaderMap,
    Params(params): Params<FeedParams>,
) -> Result<Response, Problem> {
    let subscriber = params.subscribe(&admin.engine(), &headers).await;
    if header(&headers, ACCEPT.as_str()).is_some_and(|accept| accept.contains("text/event-stream")) {
        return stream::answer(&admin, headers, subscriber).await;
    }
    let mut subscriber = subscriber?;
    let (data, has_more) = subscriber.page().await?;
    Ok(Json(Page { data, next: Some(subscriber.follower.cursor().to_string()), has_more }).into_response())
}

impl FeedParams {
    async fn subscribe(&self, engine: &Arc<Engine>, headers: &HeaderMap) -> Result<Subscriber, Problem> {
        let (modes, include) = (choices("mode", &self.mode)?, choices("include", &self.include)?);
        let limit = page_size(self.limit)?;
        let filter = self.filter(engine).await?;
        let follower = engine.operator().follow(self.start(engine, headers).await?, filter).await?.with_modes(&modes);
        let wants_cursor_events = self.cursor_events.unwrap_or_default();
        Ok(Subscriber { engine: engine.clone(), follower, include, limit, wants_cursor_events })
    }

    async fn filter(&self, engine: &Engine) -> Result<ChangeFilter, Problem> {
        let [sources, kinds, reached] =
            [&self.source, &self.kind, &self.reached].map(|list| words(list).map(String::from).collect::<Vec<_>>());
        let filter = || engine.known_sources().filter(&sources, &kinds, &reached);
        if filter().is_err() {
            // An engine that has just started may not know the log's sources and projections yet.
            engine.operator().read_definitions().await?;
        }
        filter().map_err(|error| Problem::bad("filter", error))
    }

    async fn start(&self, engine: &Engine, headers: &HeaderMap) -> Result<Start, Problem> {
        let since = self.since.as_deref().map(time).transpose()?;
        Ok(match (header(headers, "last-event-id").filter(|id| !id.is_empty()), &self.after, since) {
            (Some(id), ..) => Start::After(id.parse().map_err(|error| Problem::bad("Last-Event-ID", error))?),
            (None, Some(after), _) => after.parse().map_err(|error| Problem::bad("after", error))?,
            (None, None, Some(since)) => Start::After(engine.database().cursor_at(since).await?),
            (None, None, None) => Start::Oldest,
        })
    }
}

fn header(headers: &HeaderMap, name: &str) -> Option<String> {
    headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
}

fn words(list: &Option<String>) -> impl Iterator<Item = &str> {
    list.iter().flat_map(|list| list.split(',')).map(str::trim)
}

fn choices<T: DeserializeOwned>(parameter: &str, list: &Option<String>) -> Result<Vec<T>, Problem> {
    let chosen: Result<_, value::Error> = words(list).map(|word| T::deserialize(word.into_deserializer())).collect();
    chosen.map_err(|error| Problem::bad(parameter, error))
}

fn time(text: &str) -> Result<DateTime<Utc>, Problem> {
    let ago = |span: Duration| Utc::now().checked_sub_signed(TimeDelta::from_std(span).ok()?);
    let time = text.parse().ok().or_else(|| ago(humantime::parse_duration(text).ok()?));
    let time = time.ok_or_else(|| Problem::bad("since", "write it like 24h or 2026-01-05T14:22:29Z"))?;
    Ok(time.max(DateTime::UNIX_EPOCH))
}
