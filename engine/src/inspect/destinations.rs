//! How each destination is doing.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use hookfold_projections::{Attempt, ChangeFilter, Cursor, Database, Topic};
use itertools::Itertools;
use serde::Serialize;

use crate::{
    error::Error,
    feed::{Backlog, Route, saved_of},
    sources::Filters,
};

const RECENT: u16 = 50;

#[derive(Debug, Serialize)]
pub struct DestinationStatus {
    pub name: String,
    pub filters: Filters,
    #[serde(flatten)]
    pub owed: Backlog,
    pub dead_letters: usize,
    /// `None` if no attempt that is on record has succeeded.
    pub last_success_at: Option<DateTime<Utc>>,
    /// Why its changes do not get through.
    pub trouble: Option<String>,
}

/// An attempt, with what it carried.
#[derive(Debug, Serialize)]
pub struct RecentAttempt {
    #[serde(flatten)]
    pub attempt: Attempt,
    /// These are unknown for a change that is no longer kept.
    pub source: Option<String>,
    #[serde(flatten)]
    pub topic: Topic,
}

impl DestinationStatus {
    pub(crate) async fn read(route: &Route) -> Result<Self, Error> {
        let saved = saved_of(&route.outbox.log, &route.name).await?;
        let owed = match &saved {
            Some(saved) => Backlog::read(route, saved).await?,
            None => Backlog { backlog: 0, backlog_is_exact: false, oldest_owed_at: None },
        };
        let saved = saved.unwrap_or_default();
        let pause = saved.trouble.paused_until.filter(|until| *until > Utc::now());
        let pause = pause.map(|until| format!("it has asked for a pause until {}", until.format("%F %T UTC")));
        Ok(Self {
            name: route.name.clone(),
            filters: route.filters.clone(),
            owed,
            dead_letters: saved.heads.values().filter(|is_dead| **is_dead).count(),
            last_success_at: route.outbox.database.last_success(&route.name).await?,
            trouble: pause.or_else(|| saved.trouble.describe(Utc::now())),
        })
    }
}

impl RecentAttempt {
    /// Newest first.
    pub(crate) async fn all(destination: &str, database: &Database) -> Result<Vec<Self>, Error> {
        let attempts = database.recent_attempts(destination, RECENT).await?;
        let cursors = attempts.iter().map(|attempt| attempt.cursor).unique().collect_vec();
        let mut carried = HashMap::new();
        for change in database.changes_at(&cursors, &ChangeFilter::default()).await? {
            carried.insert(change.cursor(), (change.source.clone(), Topic::of_change(&change)));
        }
        for sequence in cursors.into_iter().filter_map(Cursor::event).collect_vec() {
            let Some(event) = database.events_after(sequence.saturating_sub(1), 1).await?.0.pop() else { continue };
            let topic = Topic { entity_kind: Some("event".into()), entity_id: Some(event.event_id), reference: None };
            carried.insert(Cursor::of_event(event.sequence), (event.source, topic));
        }
        let with_topic = |attempt: Attempt| {
            let (source, topic) = carried.get(&attempt.cursor).cloned().unzip();
            Self { attempt, source, topic: topic.unwrap_or_default() }
        };
        Ok(attempts.into_iter().map(with_topic).collect())
    }
}
