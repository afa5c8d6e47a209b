//! What other objects' events have said about an aggregate's rows.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::pages::Pages;
use crate::{Entry, Id, Key, Row, Statement, Time, kind::FieldSet};

#[derive(Default)]
pub(super) struct Links {
    /// The newest for each object.
    references: BTreeMap<Key, Arc<Entry>>,
    /// The payments of each invoice.
    ids: BTreeMap<Key, BTreeSet<Id>>,
    /// For each object, the newest that has each set of columns.
    supplements: BTreeMap<Key, BTreeMap<FieldSet, Arc<Entry>>>,
    pages: BTreeMap<Key, Pages>,
    resolved: BTreeSet<Key>,
}

impl Links {
    pub fn add(&mut self, link: Arc<Entry>) {
        let key = link.fact.key();
        match &link.fact.says {
            Statement::InvoicePayment { payment_id } => {
                self.ids.entry(key).or_default().insert(payment_id.clone());
            }
            Statement::Accepted { .. } => {
                self.resolved.insert(key);
            }
            Statement::Supplement { values, reference } => {
                let stated = values.iter().map(|(_, value)| value.is_some()).chain([reference.is_some()]);
                keep_newest(self.supplements.entry(key).or_default(), FieldSet::of(stated), &link);
            }
            Statement::Page { after, .. } => self.pages.entry(key).or_default().add(after.clone(), &link),
            _ => keep_newest(&mut self.references, key, &link),
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.references.extend(other.references);
        self.ids.extend(other.ids);
        self.supplements.extend(other.supplements);
        self.pages.extend(other.pages);
        self.resolved.extend(other.resolved);
    }

    pub fn complete(&self, key: &Key, row: &mut Row) {
        if let Some(Statement::Reference { reference, .. }) = self.references.get(key).map(|link| &link.fact.says) {
            row.common.reference = Some(reference.clone());
        }
        let mut supplements = Vec::from_iter(self.supplements.get(key).into_iter().flat_map(BTreeMap::values));
        supplements.sort_by_key(|link| age_of(link));
        for link in supplements.into_iter().rev() {
            if let Statement::Supplement { values, reference } = &link.fact.says {
                row.values.fill_from(values, &[]);
                row.common.reference = row.common.reference.take().or(reference.clone());
            }
        }
    }

    pub fn pages_of(&self, key: &Key) -> Option<&Pages> {
        self.pages.get(key)
    }

    pub fn is_resolved(&self, key: &Key) -> bool {
        self.resolved.contains(key)
    }

    pub fn ids_of(&self, key: &Key) -> Option<&BTreeSet<Id>> {
        self.ids.get(key)
    }
}

pub(super) fn keep_newest<K: Ord>(links: &mut BTreeMap<K, Arc<Entry>>, key: K, link: &Arc<Entry>) {
    if links.get(&key).is_none_or(|known| age_of(link) >= age_of(known)) {
        links.insert(key, link.clone());
    }
}

fn age_of(link: &Entry) -> (Time, &Id) {
    (link.fact.at, &link.event_id)
}
