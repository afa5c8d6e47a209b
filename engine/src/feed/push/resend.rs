//! Takes a destination back to an earlier place in the feed.
//!
//! Invariant: only the destination's worker writes its position. An operator leaves a request beside it, which is
//! cleared after the position has moved, so a crash repeats a resend and never loses one.

use chrono::{DateTime, Utc};
use hookfold_log::{Log, Position};
use hookfold_projections::{self as projections, Cursor};

use super::{lanes::Saved, supply::Route};
use crate::{error::Error, feed::restored::announced_through};

/// What a destination would be sent again.
#[derive(Debug)]
pub struct Resend {
    /// How many changes, or events, pass its filters.
    pub changes: usize,
    /// Some changes since that time may be gone, or are from before the log was restored.
    pub is_incomplete: bool,
    after: Cursor,
}

impl Resend {
    pub(crate) async fn plan(route: &Route, since: DateTime<Utc>) -> Result<Self, Error> {
        let database = &route.outbox.database;
        let start = match route.filters.forwards() {
            true => database.record_before(since).await.map(Cursor::after_record),
            false => database.cursor_at(since).await,
        };
        let mut resend = match start {
            Ok(after) => Self { changes: 0, is_incomplete: false, after },
            Err(projections::Error::Pruned { oldest }) => Self { changes: 0, is_incomplete: true, after: oldest },
            Err(error) => return Err(error.into()),
        };
        resend.is_incomplete |= resend.after.last_whole_record() < announced_through(&route.outbox.log).await?;
        let mut supply = route.supply(resend.after).await?;
        while supply.has_more() {
            resend.changes += supply.read().await?.len();
        }
        Ok(resend)
    }

    /// It reaches back to nothing. The worker still starts again, and so tries at once what waits for a retry.
    pub(super) fn of_nothing() -> Self {
        Self { changes: 0, is_incomplete: false, after: Cursor::LAST }
    }

    /// Of two requests that wait, the one that reaches further back counts.
    pub(crate) async fn request(&self, log: &Log, destination: &str) -> Result<(), Error> {
        let mut request = request_for(log, destination).await?;
        let after = request.get().copied().flatten().map_or(self.after, |waiting| waiting.min(self.after));
        Ok(log.save(&mut request, Some(after)).await?)
    }
}

pub(super) async fn is_requested(log: &Log, destination: &str) -> Result<bool, Error> {
    Ok(matches!(request_for(log, destination).await?.get(), Some(Some(_))))
}

/// Moves the position, if that has been asked for.
pub(super) async fn take_up(log: &Log, destination: &str, position: &mut Position<Saved>) -> Result<(), Error> {
    let mut request = request_for(log, destination).await?;
    let Some(&Some(after)) = request.get() else { return Ok(()) };
    let mut saved = position.get().cloned().unwrap_or_default();
    saved.read = saved.read.min(after);
    saved.began = saved.began.min(after);
    saved.heads.retain(|head, _| *head <= after);
    let saved_read = saved.read;
    log.save(position, saved).await?;
    log.save(&mut request, None).await?;
    tracing::info!(destination, after = %saved_read, "sending changes again");
    Ok(())
}

async fn request_for(log: &Log, destination: &str) -> Result<Position<Option<Cursor>>, Error> {
    Ok(log.position(&format!("resend.{destination}")).await?)
}
