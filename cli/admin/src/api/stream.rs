//! The change feed as server-sent events.
//!
//! Invariant: a fault that will pass is never a status. After any status but 200, an `EventSource` gives up for good.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response, Sse, sse::Event},
};
use futures_util::{StreamExt, stream};
use hookfold_engine::{CloudEvent, Engine, Follower, Include};
use tokio::time::sleep;

use crate::{access, admin::Admin, problem::Problem};

/// So that a client which reconnects at once does not spin.
const PAUSE: Duration = Duration::from_secs(1);

/// Someone's place in the feed, and how they want it.
pub(super) struct Subscriber {
    pub engine: Arc<Engine>,
    pub follower: Follower,
    pub include: Vec<Include>,
    pub limit: u16,
    pub wants_cursor_events: bool,
}

impl Subscriber {
    /// What there is now, and whether there is more.
    pub async fn page(&mut self) -> Result<(Vec<CloudEvent>, bool), Problem> {
        let page = self.follower.page(self.limit).await?;
        let mut changes: Vec<_> = page.changes.into_iter().map(CloudEvent::from).collect();
        self.engine.operator().add_current(&mut changes, &self.include).await?;
        Ok((changes, page.has_more))
    }

    async fn events(&mut self) -> Result<Vec<Event>, Problem> {
        let (changes, _) = self.page().await?;
        let event = |change: &CloudEvent| Event::default().id(change.cursor.to_string()).data(change.to_json());
        Ok(if changes.is_empty() { vec![self.position()] } else { changes.iter().map(event).collect() })
    }

    /// It keeps the connection alive, and a filtered subscriber's cursor fresh.
    fn position(&self) -> Event {
        let cursor = self.follower.cursor().to_string();
        let id = Event::default().id(&cursor);
        if self.wants_cursor_events { id.event("cursor").data(cursor) } else { id }
    }
}

/// A page is read only when the one before has been sent, so a subscriber that stops reading costs one page.
pub(super) async fn answer(
    admin: &Admin,
    headers: HeaderMap,
    subscriber: Result<Subscriber, Problem>,
) -> Result<Response, Problem> {
    let mut subscriber = match subscriber {
        Ok(subscriber) => subscriber,
        Err(problem) => return put_off(problem, None),
    };
    // Or one who asked for `now` would come back to a later now.
    let start = Some(subscriber.position());
    let Ok(place) = admin.streams.clone().try_acquire_owned() else {
        return put_off(Problem::unavailable("too many streams are open; use pages, or NATS"), start);
    };
    let first = match subscriber.events().await {
        Ok(events) => events,
        Err(problem) => return put_off(problem, start),
    };
    let rest = stream::unfold((subscriber, place), |(mut subscriber, place)| async move {
        subscriber.follower.ready().await;
        // On an error the stream ends. The subscriber reconnects, and is then told the cause.
        Some((subscriber.events().await.ok()?, (subscriber, place)))
    });
    let all = stream::iter([first]).chain(rest).flat_map(stream::iter).map(Ok::<_, Infallible>);
    let end = admin.settings.stop.clone().run_until_cancelled_owned(access::revoked(admin.current.clone(), headers));
    Ok(Sse::new(all.take_until(end)).into_response())
}

/// A stream that gives the cause in a comment and ends, so that the client comes back.
fn put_off(problem: Problem, start: Option<Event>) -> Result<Response, Problem> {
    if problem.status != StatusCode::SERVICE_UNAVAILABLE.as_u16() {
        return Err(problem);
    }
    // A line break in a comment is a panic.
    let cause = Event::default().comment(problem.detail.replace(char::is_control, " "));
    let events = stream::iter([cause].into_iter().chain(start)).chain(stream::pending());
    Ok(Sse::new(events.map(Ok::<_, Infallible>).take_until(sleep(PAUSE))).into_response())
}
