//! How far each destination has come. It is kept in NATS, so it outlives the database.

use chrono::Utc;
use hookfold_log::{self as log, Log, Position};
use hookfold_projections::Cursor;

use super::lanes::Saved;
use crate::{
    error::Error,
    feed::published::{Published, last_published},
    records::PUSH_POSITIONS,
    sources::{Filters, Policy},
};

pub(crate) async fn register_all(log: &Log, policy: &Policy) -> Result<(), Error> {
    for (destination, filters) in &policy.destinations {
        match register(log, destination, filters).await {
            // It has a position, and its own worker reports that it cannot be read.
            Ok(_) | Err(Error::Log(log::Error::Damaged(_))) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// The destination's position. A new one starts where the feed stands.
pub(super) async fn register(log: &Log, destination: &str, filters: &Filters) -> Result<Position<Saved>, Error> {
    let mut position = read(log, destination).await?;
    if position.get().is_some() {
        return Ok(position);
    }
    let start = match filters.forwards() {
        true => Cursor::after_record(Published::read(log).await?.through.record()),
        false => last_published(log, &log.feed_end().await?).await?,
    };
    match log.save(&mut position, Saved { began: start, read: start, ..Saved::default() }).await {
        Ok(()) => Ok(position),
        // The relay and the destination's own worker both see to it.
        Err(log::Error::Overtaken) => read(log, destination).await,
        Err(error) => Err(error.into()),
    }
}

/// Each destination whose changes do not get through, and why. It needs no engine to be running.
pub(crate) async fn push_troubles(log: &Log, policy: &Policy) -> Result<Vec<(String, String)>, Error> {
    let mut troubles = Vec::new();
    for destination in policy.destinations.keys() {
        let trouble = saved_of(log, destination).await?.and_then(|saved| saved.trouble.describe(Utc::now()));
        troubles.extend(trouble.map(|trouble| (destination.clone(), trouble)));
    }
    Ok(troubles)
}

/// `None` until an engine has run with it.
pub(crate) async fn saved_of(log: &Log, destination: &str) -> Result<Option<Saved>, Error> {
    Ok(read(log, destination).await?.get().cloned())
}

/// Up to where the destination needs no change any more.
pub(crate) async fn settled_by(log: &Log, destination: &str) -> Result<Cursor, Error> {
    Ok(saved_of(log, destination).await?.map(|saved| saved.settled()).unwrap_or_default())
}

/// Up to where no destination that ever had a position needs a change any more.
pub(crate) async fn settled_by_all(log: &Log) -> Result<Option<Cursor>, Error> {
    match log.positions_of(PUSH_POSITIONS).await {
        Ok(positions) => Ok(positions.iter().map(Saved::settled).min()),
        Err(log::Error::Damaged(_)) => Ok(Some(Cursor::default())),
        Err(error) => Err(error.into()),
    }
}

async fn read(log: &Log, destination: &str) -> Result<Position<Saved>, Error> {
    Ok(log.position(&format!("{PUSH_POSITIONS}.{destination}")).await?)
}
