//! Which objects an event makes us ask for.

use chrono::TimeDelta;
use hookfold_log::Origin;
use hookfold_machines::FactStore;
use hookfold_projections::{Answer, LetterId, PendingFetch, Writes};
use hookfold_providers::Lookup;

use crate::{records::Decoded, sources::Refetch};

/// A fetch is dated to the second, and must sort after the event that it is to settle.
const DELAY: TimeDelta = TimeDelta::seconds(2);
/// A provider's clock may be ahead of ours. Beyond this, the event's time is wrong.
const MAX_SKEW: TimeDelta = TimeDelta::minutes(1);

/// A fetch has the id of the dead letter that it would become.
fn fetch_id(event: &Decoded, lookup: String) -> String {
    LetterId::Fetch { source: event.source.to_string(), lookup }.to_string()
}

/// Settles the fetch that `event` is the answer to, if any.
pub(super) fn note_answer(event: &Decoded, writes: &mut Writes) {
    if let Some(lookup) = &event.answers {
        writes.answers.push(Answer { id: fetch_id(event, lookup.clone()), sent_at: event.received_at });
    }
}

/// `store` has the event already.
pub(crate) fn note_fetches(policy: Refetch, event: &Decoded, store: &mut FactStore, writes: &mut Writes) {
    if policy == Refetch::Never {
        return;
    }
    let Some(api) = event.api else { return };

    let mut lookups = Vec::from_iter(event.event.lookup.clone());
    // An answer asks only for its object's lists, or a status that we do not know would be fetched for ever.
    if event.origin != Origin::Fetched
        && let Some(own) = event.facts().first()
    {
        lookups.extend(store.unsettled(own).into_iter().flat_map(|fact| api.lookups(fact)));
        if policy == Refetch::Always && event.origin == Origin::Webhook {
            lookups.extend(api.lookups(own));
        }
    }
    let occurred_at = event.event.occurred_at.map_or(event.received_at, |time| time.get());
    let fresh_after = occurred_at.clamp(event.received_at, event.received_at + MAX_SKEW) + DELAY;
    for lookup in lookups {
        let id = fetch_id(event, lookup.to_string());
        let fresh_after = writes.fetches.get(&id).map_or(fresh_after, |known| known.fresh_after.max(fresh_after));
        let Lookup { resource, id: object_id, account } = lookup;
        let fetch = PendingFetch {
            id: id.clone(),
            source: event.source.to_string(),
            resource,
            object_id,
            account,
            sequence: event.mark.sequence,
            event_id: event.id.clone(),
            fresh_after,
            attempts: 0,
        };
        writes.fetches.insert(id, fetch);
    }
}
