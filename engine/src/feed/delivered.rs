//! How far every service has been told, so that a restore can tell them the rest.

use hookfold_log::Log;
use hookfold_providers::Catalog;

use super::{published::Published, push::settled_by, restored::announced_through};
use crate::{error::Error, records::Registry};

/// The last record whose changes are all on the feed, and owed to no destination.
pub async fn delivered_through(log: &Log) -> Result<u64, Error> {
    let mut through = Published::read(log).await?.through.record();
    for destination in Registry::of(log.clone(), &Catalog::built_in()).refresh().await?.policy.destinations.keys() {
        through = through.min(settled_by(log, destination).await?.last_whole_record());
    }
    Ok(through.max(announced_through(log).await?))
}
