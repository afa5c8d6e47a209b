//! Decides which events one transaction folds, so that it is short and a slow aggregate holds up no other.
//!
//! Invariant: within an aggregate, and among the copies of one event, the log's order is kept. So time decides
//! only when an event is folded, and never what comes of it.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use hookfold_log::SourceName;
use hookfold_machines::{Fact, FactStore, Id, Key};

use crate::records::Decoded;

/// An aggregate whose events take longer than this in one batch is slow.
const AGGREGATE_TIME: Duration = Duration::from_millis(50);
/// What all the slow aggregates get in one batch.
const SLOW_TIME: Duration = Duration::from_millis(150);
const SLOW_EVENTS: usize = 250;
/// What the others get.
const BATCH_TIME: Duration = Duration::from_millis(400);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    /// Other aggregates may overtake a slow one.
    ByAggregate,
    /// The batch ends at the first event that must wait.
    Strict,
}

/// Near enough to one name for each aggregate, to keep its time by: the payment if there is one, or else the object.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct AggregateName(SourceName, Key);

impl AggregateName {
    pub fn of(event: &Decoded) -> Option<Self> {
        Some(Self(event.source.clone(), event.all_facts().next()?.keys().last()?))
    }
}

pub(crate) struct Batch {
    /// In the log's order. Those that find no time are left for the next batch.
    pub events: Vec<Arc<Decoded>>,
    pub budget: TimeBudget,
}

pub(crate) struct TimeBudget {
    order: Order,
    deferred: Deferred,
    known_slow: HashSet<AggregateName>,
    slow_time: Duration,
    batch_time: Duration,
    aggregate_time: HashMap<AggregateName, Duration>,
}

/// The objects and ids of the events that are left waiting, each with the sequence of the first such event.
#[derive(Default)]
struct Deferred {
    objects: HashMap<SourceName, HashMap<Key, u64>>,
    ids: HashMap<(SourceName, Id), u64>,
    earliest: Option<u64>,
}

impl Batch {
    pub fn choose<'a>(
        waiting: impl Iterator<Item = &'a Arc<Decoded>>,
        slow: &HashSet<AggregateName>,
        limit: usize,
        order: Order,
    ) -> Self {
        let known_slow = if order == Order::Strict { HashSet::new() } else { slow.clone() };
        let mut events = Vec::new();
        let mut deferred = Deferred::default();
        let mut passed_over = Vec::new();
        let mut slow_places = (limit / 4).clamp(1, SLOW_EVENTS);
        for event in waiting {
            let is_slow = !known_slow.is_empty() && AggregateName::of(event).is_some_and(|it| known_slow.contains(&it));
            if events.len() >= limit {
                break;
            } else if is_slow && slow_places == 0 {
                passed_over.push(event);
            } else {
                // Only an event that is overtaken can hold one back, and most of a long backlog is not.
                passed_over.drain(..).for_each(|earlier| deferred.add(earlier));
                slow_places -= usize::from(is_slow);
                events.push(event.clone());
            }
        }
        let budget = TimeBudget {
            order,
            deferred,
            known_slow,
            slow_time: Duration::ZERO,
            batch_time: Duration::ZERO,
            aggregate_time: HashMap::new(),
        };
        Self { events, budget }
    }
}

impl TimeBudget {
    /// Whether `event` may be folded now. If not, none that depends on it may. `store` holds its aggregate.
    pub fn admits(&mut self, event: &Decoded, store: Option<&FactStore>) -> bool {
        let is_admitted = self.has_time_for(event) && !self.deferred.precedes(event, store);
        if !is_admitted {
            self.deferred.add(event);
        }
        is_admitted
    }

    fn has_time_for(&self, event: &Decoded) -> bool {
        if self.order == Order::Strict {
            return self.batch_time < BATCH_TIME;
        }
        match AggregateName::of(event) {
            Some(aggregate) if self.known_slow.contains(&aggregate) => self.slow_time < SLOW_TIME,
            Some(aggregate) if self.aggregate_time.get(&aggregate).is_some_and(|time| *time > AGGREGATE_TIME) => false,
            _ => self.batch_time < BATCH_TIME,
        }
    }

    pub fn note_time(&mut self, event: &Decoded, time: Duration) {
        match AggregateName::of(event) {
            Some(aggregate) if self.known_slow.contains(&aggregate) => self.slow_time += time,
            Some(aggregate) => {
                *self.aggregate_time.entry(aggregate).or_default() += time;
                self.batch_time += time;
            }
            None => self.batch_time += time,
        }
    }

    /// The aggregates that have turned out to be slow.
    pub fn into_slow(self) -> HashSet<AggregateName> {
        if self.order == Order::Strict {
            return HashSet::new();
        }
        let slow = self.aggregate_time.into_iter().filter(|(_, time)| *time > AGGREGATE_TIME);
        slow.map(|(aggregate, _)| aggregate).collect()
    }
}

impl Deferred {
    fn add(&mut self, event: &Decoded) {
        let sequence = event.mark.sequence;
        self.earliest = Some(self.earliest.map_or(sequence, |earliest| earliest.min(sequence)));
        let note = |first: &mut u64| *first = sequence.min(*first);
        note(self.ids.entry((event.source.clone(), event.id.clone())).or_insert(sequence));
        let objects = self.objects.entry(event.source.clone()).or_default();
        for key in event.all_facts().flat_map(Fact::keys) {
            note(objects.entry(key).or_insert(sequence));
        }
    }

    /// Whether one of them must be folded before `event`.
    fn precedes(&self, event: &Decoded, store: Option<&FactStore>) -> bool {
        let is_earlier = |first: Option<&u64>| first.is_some_and(|first| *first < event.mark.sequence);
        // The search below reads every relative, which the backlog of one large payment cannot afford.
        if !is_earlier(self.earliest.as_ref()) {
            return false;
        }
        let Some(objects) = self.objects.get(&event.source) else { return false };
        let keys = || event.all_facts().flat_map(Fact::keys);
        is_earlier(self.ids.get(&(event.source.clone(), event.id.clone())))
            || keys().any(|key| is_earlier(objects.get(&key)))
            || store.is_some_and(|store| store.relatives(keys()).any(|key| is_earlier(objects.get(key))))
    }
}
