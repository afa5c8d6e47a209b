//! Sends one change or event once more, apart from the lanes.
//!
//! Invariant: a request is cleared only after its attempt, so a crash repeats it and never loses it.

use std::collections::BTreeSet;

use hookfold_log::{self as log, Position};
use hookfold_projections::Cursor;

use super::{lanes::Saved, position::saved_of, resend::Resend, supply::Route};
use crate::error::Error;

const MAX_WAITING: usize = 100;

/// What people have asked one destination to be sent again.
pub(crate) struct Repeats<'a> {
    route: &'a Route,
    position: Position<BTreeSet<Cursor>>,
}

impl<'a> Repeats<'a> {
    pub async fn read(route: &'a Route) -> Result<Self, Error> {
        Ok(Self { route, position: route.outbox.log.position(&format!("repeat.{}", route.name)).await? })
    }

    pub fn waiting(&self) -> BTreeSet<Cursor> {
        self.position.get().cloned().unwrap_or_default()
    }

    /// Asking twice sends it once. One that is failing is tried now, in place of its next retry.
    pub async fn request(mut self, cursor: Cursor) -> Result<(), Error> {
        let Route { name, outbox, .. } = self.route;
        let saved = saved_of(&outbox.log, name).await?.unwrap_or_default();
        if saved.heads.get(&cursor) == Some(&false) {
            return Resend::of_nothing().request(&outbox.log, name).await;
        }
        self.check(cursor, &saved).await?;
        let mut waiting = self.waiting();
        waiting.insert(cursor);
        if waiting.len() > MAX_WAITING {
            return Err(Error::CannotResend("100 others wait to be sent again; check that an engine is active"));
        }
        Ok(self.route.outbox.log.save(&mut self.position, waiting).await?)
    }

    /// It must never send what the filters hold back, nor let a change overtake an earlier one.
    async fn check(&self, cursor: Cursor, saved: &Saved) -> Result<(), Error> {
        let unknown = Error::CannotResend("that is no change for this destination, or it is no longer kept");
        let parcel = match self.route.parcels_at(&[cursor]).await {
            Err(Error::CursorAhead(_)) => None,
            found => found?.pop(),
        };
        let parcel = parcel.ok_or(unknown)?;
        let is_near = |head: &Cursor| cursor.event().is_none() || *head == cursor;
        let earlier = Vec::from_iter(saved.heads.range(..=cursor).map(|(head, _)| *head).filter(is_near));
        if cursor > saved.read || self.route.parcels_at(&earlier).await?.iter().any(|head| head.lane() == parcel.lane())
        {
            return Err(Error::CannotResend("its turn has not come; `hookfold show` says what it waits for"));
        }
        Ok(())
    }

    /// False if someone has added one meanwhile, so that this must be done again.
    pub(super) async fn clear(mut self, done: &BTreeSet<Cursor>) -> Result<bool, Error> {
        let left = &self.waiting() - done;
        match self.route.outbox.log.save(&mut self.position, left).await {
            Err(log::Error::Overtaken) => Ok(false),
            saved => Ok(saved.map(|()| true)?),
        }
    }
}
