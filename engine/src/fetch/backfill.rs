//! Brings a provider's recent events and current objects into the log.

use futures_util::future::try_join_all;
use hookfold_providers::Api;

use super::{
    ApiAccess, Swept,
    client::Client,
    sweep::{Place, Sweep},
};
use crate::{Engine, Error};

#[derive(Debug, Clone, Copy)]
pub struct Backfill {
    pub objects: bool,
    pub connected_accounts: bool,
    /// Passes over where an interrupted run stopped.
    pub restart: bool,
}

impl Engine {
    /// Returns how many records it appended. The events go first, since only they can date a state.
    pub async fn backfill(&self, access: &ApiAccess, how: Backfill, report: impl Fn(Swept)) -> Result<usize, Error> {
        // Two kinds of run do not take each other's place for their own.
        let name = format!("backfill.{}.{}", access.source, if how.objects { "all" } else { "events" });
        let mut position = self.log.position::<Place>(&name).await?;
        let objects = access.api.lists().iter().copied().filter(|_| how.objects);
        let mut sweep = Sweep {
            client: Client::new(access)?,
            lists: [Api::EVENTS].into_iter().chain(objects).collect(),
            connected_accounts: how.connected_accounts,
            place: position.get().filter(|_| !how.restart).cloned().unwrap_or_default(),
        };
        let (mut appended, appender) = (0, self.log.appender());
        while let Some(records) = sweep.next(false, &report).await? {
            let acks = try_join_all(records.iter().map(|record| appender.append(record))).await?;
            appended += acks.iter().filter(|ack| !ack.is_repeat).count();
            self.log.save(&mut position, sweep.place.clone()).await?;
        }
        self.log.save(&mut position, Place::default()).await?;
        Ok(appended)
    }
}
