//! What a destination is owed. It needs no engine to be running.

use std::{
    fmt,
    time::{Duration, Instant},
};

use chrono::{DateTime, TimeDelta, Utc};
use serde::Serialize;

use super::{lanes::Saved, parcel::Parcel, supply::Route};
use crate::error::Error;

/// Someone is waiting for the answer.
const COUNTING_TIME: Duration = Duration::from_millis(500);
/// What is not folded yet cannot be counted. Beyond this, that is worth saying.
const USUAL_LAG: TimeDelta = TimeDelta::seconds(1);

#[derive(Debug, Serialize)]
pub struct Backlog {
    /// The changes or events that it has yet to take, dead ones included.
    pub backlog: usize,
    /// False if there may be more than were counted.
    pub backlog_is_exact: bool,
    /// When the cause of the oldest of them arrived.
    pub oldest_owed_at: Option<DateTime<Utc>>,
}

impl Backlog {
    pub(crate) async fn read(route: &Route, saved: &Saved) -> Result<Self, Error> {
        let first_head = Vec::from_iter(saved.heads.keys().next().copied());
        let mut oldest_owed_at = match route.parcels_at(&first_head).await {
            // The tables are being filled again.
            Err(Error::CursorAhead(_)) => None,
            found => found?.first().map(Parcel::recorded_at),
        };
        let mut backlog = saved.heads.len() + saved.behind_heads;
        let mut supply = route.supply(saved.read).await?;
        let began = Instant::now();
        while supply.has_more() && began.elapsed() < COUNTING_TIME {
            let parcels = supply.read().await?;
            oldest_owed_at = oldest_owed_at.or(parcels.first().map(Parcel::recorded_at));
            backlog += parcels.len();
        }
        let checkpoint = route.outbox.database.checkpoint().await?.sequence;
        let unfolded_since = route.outbox.log.next_arrival(None, checkpoint).await?;
        let is_behind = unfolded_since.is_some_and(|since| Utc::now() - since > USUAL_LAG);
        Ok(Self { backlog, backlog_is_exact: !supply.has_more() && !is_behind, oldest_owed_at })
    }
}

impl fmt::Display for Backlog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.backlog, if self.backlog_is_exact { "" } else { " or more" })
    }
}
