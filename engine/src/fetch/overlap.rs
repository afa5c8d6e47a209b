//! Guards against one account in two sources.

use std::collections::BTreeMap;

use hookfold_log::{Record, SourceName, Stored};
use hookfold_machines::{Fact, Id};
use itertools::Itertools;

use super::client::ApiAccess;
use crate::{error::Error, projector::Tables, records::Decoded};

/// Each payment of an account that is in two sources counts twice, in the rows, the feed and the views.
pub(super) struct OverlapGuard<'a> {
    live: &'a Tables,
    source: &'a SourceName,
    /// The other sources of this provider and mode.
    others: Vec<SourceName>,
    accounts_elsewhere: BTreeMap<Id, String>,
}

impl<'a> OverlapGuard<'a> {
    pub async fn new(live: &'a Tables, access: &'a ApiAccess) -> Result<Self, Error> {
        let source = &access.source;
        let definitions = live.registry.refresh().await?;
        let livemode = definitions.get(source.as_str()).and_then(|own| own.livemode);
        // One that left the file under the first release has rows, and no definition to tell it apart.
        let is_alike = |name: &SourceName| {
            definitions.get(name.as_str()).is_none_or(|other| {
                other.provider.as_deref().is_none_or(|provider| provider == access.api.provider().name())
                    && other.livemode.zip(livemode).is_none_or(|(theirs, ours)| theirs == ours)
            })
        };
        let with_rows = live.database.sources_with_rows().await?.into_iter().filter_map(|name| name.parse().ok());
        let all = definitions.names().cloned().chain(with_rows);
        let others = all.filter(|name| name != source).unique().filter(is_alike).collect_vec();
        let mut guard = Self { live, source, others, accounts_elsewhere: BTreeMap::new() };
        if !guard.others.is_empty() {
            // What another source has only in the log counts too.
            live.catch_up().await?;
            guard.accounts_elsewhere = live.database.accounts_held_elsewhere(source.as_str(), &guard.others()).await?;
        }
        Ok(guard)
    }

    fn others(&self) -> Vec<&str> {
        self.others.iter().map(SourceName::as_str).collect()
    }

    /// Fails if this page of `account` belongs to another source.
    pub async fn check(&self, account: Option<&Id>, records: &[Record]) -> Result<(), Error> {
        if self.others.is_empty() || records.is_empty() {
            return Ok(());
        }
        let definitions = self.live.registry.current();
        let decode = |record: &Record| Decoded::new(&Stored { sequence: 0, record: record.clone() }, &definitions);
        let events = records.iter().map(decode).collect_vec();
        let objects = events.iter().flat_map(|event| event.facts()).map(|fact: &Fact| &fact.id).collect_vec();
        let holder = match account.and_then(|account| self.accounts_elsewhere.get(account)) {
            Some(holder) => Some(holder.clone()),
            None => self.live.database.other_holder(self.source.as_str(), &self.others(), &objects).await?,
        };
        let Some(holder) = self.others.iter().find(|other| holder.as_deref() == Some(other.as_str())) else {
            return Ok(());
        };
        let account = account.map_or("the key's own account".into(), |id| format!("the account {}", id.as_str()));
        Err(Error::AccountInTwoSources { account, holder: holder.clone() })
    }
}
