//! Keeps the newest of several observations or links.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use crate::{Entry, Id, Time};

/// The two objects with the latest observations, latest first. Whichever object asks, one of them is another.
#[derive(Default)]
pub(super) struct Newest(Vec<(Id, Time)>);

impl Newest {
    pub fn note(&mut self, id: &Id, at: Time) {
        match self.0.iter_mut().find(|(known, _)| known == id) {
            Some((_, latest)) => *latest = at.max(*latest),
            None => self.0.push((id.clone(), at)),
        }
        self.0.sort_by_key(|(_, at)| Reverse(*at));
        self.0.truncate(2);
    }

    pub fn absorb(&mut self, other: Self) {
        for (id, at) in other.0 {
            self.note(&id, at);
        }
    }

    pub fn of_others_than(&self, id: &Id) -> Option<Time> {
        self.0.iter().find(|(other, _)| other != id).map(|(_, at)| *at)
    }
}

pub(super) fn keep_newest<K: Ord>(links: &mut BTreeMap<K, Arc<Entry>>, key: K, link: &Arc<Entry>) {
    if links.get(&key).is_none_or(|known| age_of(link) >= age_of(known)) {
        links.insert(key, link.clone());
    }
}

pub(super) fn age_of(link: &Entry) -> (Time, &Id) {
    (link.fact.at, &link.event_id)
}
