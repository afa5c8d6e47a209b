//! Adds a row's personal columns to a change as it is delivered.
//!
//! Invariant: they are read from the row and never stored with the change, so erasure need not reach the feed.

use std::collections::HashMap;

use hookfold_projections::{Database, EntityId, Error};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use super::cloud_event::CloudEvent;

/// A column that a change can carry in `data.current`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Include {
    Metadata,
    Extra,
}

impl Include {
    fn column(self) -> &'static str {
        match self {
            Self::Metadata => "metadata",
            Self::Extra => "extra",
        }
    }
}

pub(crate) async fn add_current(
    database: &Database,
    changes: &mut [CloudEvent],
    include: &[Include],
) -> Result<(), Error> {
    if include.is_empty() {
        return Ok(());
    }
    let names = include.iter().map(|it| it.column()).unique().collect_vec();
    let kinds = database.kinds();
    // The feed may still have changes of a projection that was dropped.
    let entity_of = |it: &CloudEvent| {
        Some(EntityId { source: it.data.source.clone(), kind: kinds.named(&it.data.kind)?, id: it.subject.clone() })
    };
    let entities = changes.iter().filter_map(entity_of).unique().collect_vec();
    let rows: HashMap<_, _> = database.columns_of(&entities, &names).await?.into_iter().collect();
    for change in changes {
        change.data.current =
            Some(entity_of(change).and_then(|entity| rows.get(&entity)).cloned().map_or(Value::Null, Value::Object));
    }
    Ok(())
}
