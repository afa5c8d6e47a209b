//! Which objects an event makes us ask for.

use chrono::TimeDelta;
use hookfold_log::Origin;
use hookfold_machines::Ledger;
use hookfold_projections::{Answer, PendingFetch, Writes};
use hookfold_providers::Lookup;
use serde::Deserialize;

use crate::decode::Decoded;

/// A fetch is dated to the second, and must sort after the event that it is to settle.
const DELAY: TimeDelta = TimeDelta::seconds(2);
/// A provider's clock may be ahead of ours. Beyond this, the event's time is wrong.
const MAX_SKEW: TimeDelta = TimeDelta::minutes(1);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Refetch {
    #[default]
    Never,
    /// Also when an event is thin, or leaves a row without its amount.
    InDoubt,
    Always,
}

fn fetch_id(source: &str, lookup: &str) -> String {
    format!("fetch-{source}-{lookup}")
}

impl Refetch {
    /// `ledger` has the event already.
    pub(crate) fn note(self, event: &Decoded, ledger: Option<&mut Ledger>, writes: &mut Writes) {
        let source = event.source.as_str();
        writes
            .answers
            .extend(event.answers.iter().map(|it| Answer { id: fetch_id(source, it), sent_at: event.received_at }));
        // An answer never asks for another, or a status that we do not know would be fetched for ever.
        let Some(api) = event.api.filter(|_| self != Self::Never && event.origin != Origin::Fetched) else { return };

        let mut lookups = Vec::from_iter(event.event.lookup.clone());
        if let Some((own, ledger)) = event.facts().first().zip(ledger) {
            lookups.extend(ledger.unsettled(own).into_iter().flat_map(|fact| api.lookups(fact)));
            if self == Self::Always && event.origin == Origin::Webhook {
                lookups.extend(api.lookups(own));
            }
        }
        let occurred_at = event.event.occurred_at.map_or(event.received_at, |time| time.get());
        let fresh_after = occurred_at.clamp(event.received_at, event.received_at + MAX_SKEW) + DELAY;
        for lookup in lookups {
            let id = fetch_id(source, &lookup.to_string());
            let Lookup { resource, id: object_id, account } = lookup;
            let fresh_after = writes.fetches.get(&id).map_or(fresh_after, |known| known.fresh_after.max(fresh_after));
            let (source, sequence, event_id) = (source.into(), event.mark.sequence, event.id.clone());
            let fetch =
                PendingFetch { id, source, resource, object_id, account, sequence, event_id, fresh_after, attempts: 0 };
            writes.fetches.insert(fetch.id.clone(), fetch);
        }
    }
}
