//! Where a destination's parcels come from: the outbox, or the log's events.

use hookfold_projections::Cursor;

use super::{
    forwarded::{EventFollower, Selection},
    parcel::Parcel,
};
use crate::{
    error::Error,
    feed::{
        modes,
        outbox::{Follower, Outbox, Start},
    },
    records::Registry,
    sources::Filters,
};

const PAGE: u16 = 200;

/// What one destination is sent, by the log's definition of it.
#[derive(Clone)]
pub(crate) struct Route {
    pub name: String,
    pub outbox: Outbox,
    pub registry: Registry,
    pub filters: Filters,
}

pub(super) enum Supply {
    Changes { outbox: Box<Outbox>, follower: Box<Follower>, has_more: bool },
    Events(Box<EventFollower>),
}

impl Route {
    /// What follows `after`, or else the oldest change that is kept.
    pub(super) async fn supply(&self, after: Cursor) -> Result<Supply, Error> {
        if self.filters.forwards() {
            if after.record() > self.outbox.log.last_sequence().await? {
                return Err(Error::CursorAhead(after));
            }
            return Ok(Supply::Events(EventFollower::new(self.selection(), after).into()));
        }
        let after = after.max(self.outbox.database.oldest_cursor().await?);
        let follower = self.outbox.follow(Start::After(after), self.filters.of_changes()).await?;
        Ok(Supply::Changes {
            outbox: self.outbox.clone().into(),
            follower: follower.with_modes(&self.filters.modes).into(),
            has_more: true,
        })
    }

    /// Those of these changes or events that are kept, and that are meant for it.
    pub async fn parcels_at(&self, cursors: &[Cursor]) -> Result<Vec<Parcel>, Error> {
        if !self.filters.forwards() {
            let changes = self.outbox.database.changes_at(cursors, &self.filters.of_changes()).await?;
            let changes = changes.into_iter().filter(|change| modes::allows(&self.filters.modes, change));
            return Ok(changes.map(Parcel::Change).collect());
        }
        let selection = self.selection();
        let mut parcels = Vec::new();
        for sequence in cursors.iter().copied().filter_map(Cursor::event).collect::<Vec<_>>() {
            parcels.extend(selection.at(sequence).await?);
        }
        Ok(parcels)
    }

    /// For one that has passed the filters. Asking those again would double what a push costs.
    pub(super) async fn parcel_in_lane(&self, cursor: Cursor) -> Result<Option<Parcel>, Error> {
        match cursor.event() {
            Some(sequence) => self.selection().at(sequence).await,
            None => Ok(self.outbox.database.change(cursor).await?.map(Parcel::Change)),
        }
    }

    fn selection(&self) -> Selection {
        Selection { outbox: self.outbox.clone(), registry: self.registry.clone(), filters: self.filters.clone() }
    }
}

impl Supply {
    pub fn cursor(&self) -> Cursor {
        match self {
            Self::Changes { follower, .. } => follower.cursor(),
            Self::Events(follower) => follower.cursor(),
        }
    }

    /// As of the last read.
    pub fn has_more(&self) -> bool {
        match self {
            Self::Changes { has_more, .. } => *has_more,
            Self::Events(follower) => follower.has_more(),
        }
    }

    /// Waits until there may be more. Cancelling this loses nothing.
    pub async fn ready(&mut self) {
        match self {
            Self::Changes { follower, .. } => follower.ready().await,
            Self::Events(follower) => follower.ready().await,
        }
    }

    /// What there is now: a page of changes, or one event.
    pub async fn read(&mut self) -> Result<Vec<Parcel>, Error> {
        match self {
            Self::Changes { outbox, follower, has_more } => {
                let page = follower.page(PAGE).await?;
                *has_more = page.has_more;
                Ok(outbox.unannounced(page.changes).await?.into_iter().map(Parcel::Change).collect())
            }
            Self::Events(follower) => Ok(follower.next().await?.into_iter().collect()),
        }
    }
}
