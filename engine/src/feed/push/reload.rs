//! Makes a destination's lanes again from its saved position.

use std::time::Duration;

use tokio::time::sleep;

use super::{
    lanes::{Lanes, Saved},
    parcel::Parcel,
    supply::{Route, Supply},
};
use crate::{error::Error, runtime::Heartbeat};

const LOOK_AT_CHECKPOINT: Duration = Duration::from_millis(250);

/// Reads the outbox again from the oldest head, to find what waits behind each.
pub(super) async fn reload_changes(
    route: &Route,
    saved: &Saved,
    heartbeat: &Heartbeat,
) -> Result<(Supply, Lanes), Error> {
    let mut supply = route.supply(saved.settled()).await?;
    if supply.cursor() > saved.settled() {
        let (from, to) = (saved.settled(), supply.cursor());
        tracing::error!(who = route.name, %from, %to, "skipping changes that were pruned before they were sent");
    }
    let mut lanes = Lanes::for_destination(&route.filters);
    while supply.cursor() < saved.read {
        heartbeat.working();
        supply.ready().await;
        for parcel in supply.read().await? {
            if saved.heads.contains_key(&parcel.cursor()) || parcel.cursor() > saved.read || lanes.holds(&parcel.lane())
            {
                add(&mut lanes, &parcel, saved, route);
            }
        }
    }
    Ok((supply, lanes))
}

/// Nothing waits behind an event, so only the heads are read.
pub(super) async fn reload_events(
    route: &Route,
    saved: &Saved,
    heartbeat: &Heartbeat,
) -> Result<(Supply, Lanes), Error> {
    let supply = route.supply(saved.read).await?;
    let mut lanes = Lanes::for_destination(&route.filters);
    for &head in saved.heads.keys() {
        heartbeat.working();
        // Tables that were lost are being filled.
        while route.outbox.database.checkpoint().await?.sequence < head.record() {
            heartbeat.working();
            sleep(LOOK_AT_CHECKPOINT).await;
        }
        route.parcels_at(&[head]).await?.iter().for_each(|parcel| add(&mut lanes, parcel, saved, route));
    }
    Ok((supply, lanes))
}

fn add(lanes: &mut Lanes, parcel: &Parcel, saved: &Saved, route: &Route) {
    lanes.add(parcel);
    if saved.heads.get(&parcel.cursor()) == Some(&true) {
        lanes.block(parcel.lane(), parcel.dead_letter(&route.name, "the destination did not take it".into()));
    }
}
