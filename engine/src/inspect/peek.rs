//! What a source's events look like, for someone who writes a projection. It shows no values.

use std::collections::BTreeMap;

use hookfold_log::{Log, Origin, SourceName};
use serde::Serialize;

use crate::{error::Error, sources::Definitions};

/// A sender may use ids as keys, or as types.
const MAX_DISTINCT: usize = 2000;

#[derive(Debug, Default, Serialize)]
pub struct Peek {
    /// Records by type. A repeat counts, unless NATS dropped it.
    pub types: BTreeMap<String, u64>,
    /// For the type that was asked for: how often each pointer has a value of each type.
    pub pointers: BTreeMap<String, BTreeMap<&'static str, u64>>,
    /// How many of the records that were looked into have been reduced.
    pub reduced: u64,
    /// There were too many types or pointers to list them all.
    pub is_cut_short: bool,
}

impl Peek {
    pub(crate) async fn read(
        log: &Log,
        source: &SourceName,
        definitions: &Definitions,
        wanted_type: Option<&str>,
        progress: &(dyn Fn(u64, u64) + Sync),
    ) -> Result<Self, Error> {
        let options = definitions.options(source.as_str());
        let mut peek = Self::default();
        let last = log.last_sequence().await?;
        let mut reader = log.read_after_sequence(0).await?;
        for done in 0..last {
            let record = reader.next().await?.record;
            progress(done, last);
            let is_event = record.source == *source && !matches!(record.origin, Origin::Control | Origin::Foreign);
            let Some(provider) = definitions.provider(&record.provider).filter(|_| is_event) else { continue };
            let event = provider.read(&record.body, &record.context, options);
            let event_type = event.kind.as_ref().map_or("", |kind| kind.as_str());
            match entry_in(&mut peek.types, event_type.into()) {
                Some(count) => *count += 1,
                None => peek.is_cut_short = true,
            }
            if wanted_type.is_some_and(|wanted| wanted.eq_ignore_ascii_case(event_type)) {
                peek.reduced += u64::from(record.reduced.is_some());
                peek.note_pointers(provider.pointers_in(&record.body, &record.context, options));
            }
        }
        Ok(peek)
    }

    fn note_pointers(&mut self, pointers: Vec<(String, &'static str)>) {
        for (pointer, value_type) in pointers {
            match entry_in(&mut self.pointers, pointer) {
                Some(counts) => *counts.entry(value_type).or_default() += 1,
                None => self.is_cut_short = true,
            }
        }
    }
}

/// `None` if there is no room for it.
fn entry_in<T: Default>(map: &mut BTreeMap<String, T>, key: String) -> Option<&mut T> {
    (map.len() < MAX_DISTINCT || map.contains_key(&key)).then(|| map.entry(key).or_default())
}
