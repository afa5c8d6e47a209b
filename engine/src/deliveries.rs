//! What an operator can ask about destinations. All of it goes by the log's definitions of them.

use chrono::{DateTime, Utc};
use futures_util::future::try_join_all;
use hookfold_projections::{Cursor, EntityId, EventRow, LetterId};
use itertools::Itertools;

use crate::{
    error::Error,
    feed::{Repeats, Resend, Route},
    inspect::{Deliveries, DestinationStatus, RecentAttempt},
    operator::Operator,
};

impl Operator {
    pub async fn destinations(&self) -> Result<Vec<DestinationStatus>, Error> {
        self.read_definitions().await?;
        try_join_all(self.routes().iter().map(DestinationStatus::read)).await
    }

    /// With its latest attempts, newest first.
    pub async fn destination(&self, name: &str) -> Result<(DestinationStatus, Vec<RecentAttempt>), Error> {
        let status = DestinationStatus::read(&self.route(name).await?).await?;
        Ok((status, RecentAttempt::all(name, self.database()).await?))
    }

    /// `events` are those behind the row.
    pub async fn deliveries(&self, entity: &EntityId, events: &[EventRow]) -> Result<Deliveries, Error> {
        Deliveries::read(entity, events, self.database(), Some(&self.routes())).await
    }

    /// As the definitions were last read.
    pub fn has_destinations(&self) -> bool {
        !self.live().registry.current().policy.destinations.is_empty()
    }

    /// Finds what a destination would be sent again.
    pub async fn plan_resend(&self, destination: &str, since: DateTime<Utc>) -> Result<Resend, Error> {
        Resend::plan(&self.route(destination).await?, since).await
    }

    /// Asks the active engine, or the next one, to push those changes again.
    pub async fn resend(&self, destination: &str, resend: &Resend) -> Result<(), Error> {
        resend.request(self.log(), destination).await
    }

    /// Asks for one more attempt with one change or event. A dead one is retried as its letter would be.
    pub async fn resend_one(&self, destination: &str, cursor: Cursor) -> Result<(), Error> {
        let route = self.route(destination).await?;
        let id = LetterId::Push { destination: destination.into(), cursor }.to_string();
        match self.database().dead_letter(&id).await? {
            Some(letter) => self.retry(&[letter]).await,
            None => Repeats::read(&route).await?.request(cursor).await,
        }
    }

    async fn route(&self, name: &str) -> Result<Route, Error> {
        self.read_definitions().await?;
        let routes = self.routes();
        let known = routes.iter().map(|route| &route.name).join(", ");
        routes.into_iter().find(|route| route.name == name).ok_or(Error::NoDestination { name: name.into(), known })
    }

    fn routes(&self) -> Vec<Route> {
        let registry = &self.live().registry;
        let destinations = registry.current().policy.destinations.clone();
        let route = |(name, filters)| Route { name, outbox: self.outbox(), registry: registry.clone(), filters };
        destinations.into_iter().map(route).collect()
    }
}
