//! Which objects an event makes us ask for.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use hookfold_log::Origin;
use hookfold_machines::{Fact, FactStore, Id};
use hookfold_projections::{Answer, LetterId, PendingFetch, Writes};
use hookfold_providers::{Api, Lookup};
use serde::{Deserialize, Serialize};

use crate::{records::Decoded, sources::Refetch};

/// A fetch is dated to the second, and must sort after the event that it is to settle.
const DELAY: TimeDelta = TimeDelta::seconds(2);
/// A provider's clock may be ahead of ours. Beyond this, the event's time is wrong.
const MAX_SKEW: TimeDelta = TimeDelta::minutes(1);

/// By id.
pub(super) type Fetches = BTreeMap<String, PendingFetch>;

/// A fetch has the id of the dead letter that it would become.
fn fetch_id(source: &str, lookup: String) -> String {
    LetterId::Fetch { source: source.into(), lookup }.to_string()
}

/// It settles the fetch that `event` is the answer to, if any.
pub(super) fn answer_in(event: &Decoded) -> Option<Answer> {
    Some(Answer { id: fetch_id(event.source.as_str(), event.answers.clone()?), sent_at: event.received_at })
}

/// `store` has the event already.
pub(crate) fn note_fetches(policy: Refetch, event: &Decoded, store: &mut FactStore, writes: &mut Writes) {
    let Some((asker, api)) = Asker::of(policy, event).zip(event.api) else { return };
    asker.ask_for_own(&mut writes.fetches);
    if let Some(own) = event.facts().first() {
        asker.ask_for_unsettled(api, store, own, &mut writes.fetches);
    }
}

/// An event of a source that may ask its provider.
#[derive(Serialize, Deserialize)]
pub(super) struct Asker {
    pub source: String,
    pub provider: String,
    sequence: u64,
    event_id: Id,
    fresh_after: DateTime<Utc>,
    /// What it asks for whatever its rows become.
    own: Vec<Lookup>,
    /// An answer asks only for its object's lists, or a status that we do not know would be fetched for ever.
    pub is_answer: bool,
}

impl Asker {
    pub fn of(policy: Refetch, event: &Decoded) -> Option<Self> {
        let api = event.api.filter(|_| policy != Refetch::Never)?;
        let mut own = Vec::from_iter(event.event.lookup.clone());
        if policy == Refetch::Always && event.origin == Origin::Webhook {
            own.extend(event.facts().first().into_iter().flat_map(|fact| api.lookups(fact)));
        }
        let occurred_at = event.event.occurred_at.map_or(event.received_at, |time| time.get());
        Some(Self {
            source: event.source.to_string(),
            provider: api.provider().name().into(),
            sequence: event.mark.sequence,
            event_id: event.id.clone(),
            fresh_after: occurred_at.clamp(event.received_at, event.received_at + MAX_SKEW) + DELAY,
            own,
            is_answer: event.origin == Origin::Fetched,
        })
    }

    pub fn ask_for_own(&self, fetches: &mut Fetches) {
        self.own.iter().for_each(|lookup| self.ask(lookup.clone(), fetches));
    }

    /// For the rows of the aggregate of `own`, the event's first fact.
    pub fn ask_for_unsettled(&self, api: Api, store: &mut FactStore, own: &Fact, fetches: &mut Fetches) {
        if !self.is_answer {
            store.unsettled(own).into_iter().flat_map(|fact| api.lookups(fact)).for_each(|it| self.ask(it, fetches));
        }
    }

    /// A fetch names the newest event that asked for it, in whatever order they ask.
    fn ask(&self, lookup: Lookup, fetches: &mut Fetches) {
        let id = fetch_id(&self.source, lookup.to_string());
        let Lookup { resource, id: object_id, account } = lookup;
        let fetch = fetches.entry(id).or_insert_with_key(|id| PendingFetch {
            id: id.clone(),
            source: self.source.clone(),
            resource,
            object_id,
            account,
            sequence: self.sequence,
            event_id: self.event_id.clone(),
            fresh_after: self.fresh_after,
            attempts: 0,
        });
        fetch.fresh_after = fetch.fresh_after.max(self.fresh_after);
        if fetch.sequence < self.sequence {
            fetch.sequence = self.sequence;
            fetch.event_id = self.event_id.clone();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fetch_names_its_newest_asker_in_either_order() {
        let asker = |sequence: u64| Asker {
            source: "shop".into(),
            provider: "stripe".into(),
            sequence,
            event_id: Id::new(&format!("evt_{sequence}")).unwrap(),
            fresh_after: DateTime::from_timestamp(sequence.cast_signed(), 0).unwrap(),
            own: vec![Lookup { resource: "charges".into(), id: Id::new("ch_1").unwrap(), account: None }],
            is_answer: false,
        };
        for order in [[1, 2], [2, 1]] {
            let mut fetches = Fetches::new();
            order.into_iter().for_each(|sequence| asker(sequence).ask_for_own(&mut fetches));
            let (_, fetch) = fetches.pop_first().unwrap();
            assert_eq!((fetch.sequence, fetch.event_id.as_str(), fetch.fresh_after.timestamp()), (2, "evt_2", 2));
        }
    }
}
