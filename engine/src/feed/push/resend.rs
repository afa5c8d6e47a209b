//! Takes a destination back to an earlier place in the feed.
//!
//! Invariant: only the destination's worker writes its position. An operator leaves a request beside it, which is
//! cleared after the position has moved, so a crash repeats a resend and never loses one.

use chrono::{DateTime, Utc};
use hookfold_log::{Log, Position};
use hookfold_projections::{self as projections, Cursor};

use super::lanes::Saved;
use crate::{
    error::Error,
    feed::outbox::{Outbox, Start},
    sources::Filters,
};

const PAGE: u16 = 1000;

/// What a destination would be sent again.
#[derive(Debug)]
pub struct Resend {
    /// How many changes pass its filters.
    pub changes: usize,
    /// Some changes since that time may be gone, or are from before the log was restored.
    pub is_incomplete: bool,
    after: Cursor,
}

impl Resend {
    pub(crate) async fn plan(outbox: &Outbox, since: DateTime<Utc>, filters: &Filters) -> Result<Self, Error> {
        let mut resend = match outbox.database.cursor_at(since).await {
            Ok(after) => Self { changes: 0, is_incomplete: false, after },
            Err(projections::Error::Pruned { oldest }) => Self { changes: 0, is_incomplete: true, after: oldest },
            Err(error) => return Err(error.into()),
        };
        let mut follower =
            outbox.follow(Start::After(resend.after), filters.of_changes()).await?.with_modes(&filters.modes);
        loop {
            let page = follower.page(PAGE).await?;
            let kept = page.changes.len();
            let due = outbox.unannounced(page.changes).await?.len();
            resend.changes += due;
            resend.is_incomplete |= due < kept;
            if !page.has_more {
                return Ok(resend);
            }
        }
    }

    /// Of two requests that wait, the one that reaches further back counts.
    pub(crate) async fn request(&self, log: &Log, destination: &str) -> Result<(), Error> {
        let mut request = request_for(log, destination).await?;
        let after = request.get().copied().flatten().map_or(self.after, |waiting| waiting.min(self.after));
        Ok(log.save(&mut request, Some(after)).await?)
    }
}

/// True if a request has moved the position, so that the worker must start again from there.
pub(super) async fn take_up(log: &Log, destination: &str, position: &mut Position<Saved>) -> Result<bool, Error> {
    let mut request = request_for(log, destination).await?;
    let Some(&Some(after)) = request.get() else { return Ok(false) };
    let mut saved = position.get().cloned().unwrap_or_default();
    saved.read = saved.read.min(after);
    saved.heads.retain(|head, _| *head <= after);
    log.save(position, saved).await?;
    log.save(&mut request, None).await?;
    tracing::info!(destination, %after, "sending changes again");
    Ok(true)
}

async fn request_for(log: &Log, destination: &str) -> Result<Position<Option<Cursor>>, Error> {
    Ok(log.position(&format!("resend.{destination}")).await?)
}
