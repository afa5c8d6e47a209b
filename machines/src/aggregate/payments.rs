//! Which payment each charge, refund, dispute and balance entry belongs to. That can change: a charge is a payment of
//! its own until an event names its intent, and its refunds go with it.

use std::collections::{BTreeMap, BTreeSet};

use super::verdicts::{Judge, Verdicts};
use crate::{
    Doubt, Entity, Id, Key, Kind, Parent,
    kind::Dispute,
    object::ObjectHistory,
    payment::{Orphan, Payment},
};

type Objects = BTreeMap<Key, Box<ObjectHistory>>;

#[derive(Default)]
pub(super) struct Payments {
    by_id: BTreeMap<Id, Box<Payment>>,
    payment_of: BTreeMap<Key, Id>,
    /// By payment. They tell its fee, and are no members.
    entries: BTreeMap<Id, BTreeSet<Key>>,
    /// The objects that have named each charge.
    children_of_charge: BTreeMap<Id, BTreeSet<Key>>,
    orphans: BTreeMap<Key, Orphan>,
}

impl Payments {
    pub fn note_parent(&mut self, child: &Key, parent: Option<&Parent>) {
        if let Some(Parent::Charge(charge)) = parent {
            self.children_of_charge.entry(charge.clone()).or_default().insert(child.clone());
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.by_id.extend(other.by_id);
        self.payment_of.extend(other.payment_of);
        self.entries.extend(other.entries);
        self.orphans.extend(other.orphans);
        self.children_of_charge.extend(other.children_of_charge);
    }

    /// Returns the other entities that the `changed` objects may have changed.
    pub fn settle(&mut self, changed: &BTreeSet<Key>, objects: &Objects, verdicts: &mut Verdicts) -> BTreeSet<Key> {
        let mut affected = BTreeSet::new();
        for key in changed.iter().filter(|key| key.kind == Kind::PAYMENT && objects.contains_key(key)) {
            if self.payment_of.get(key) != find_payment(key, objects) {
                affected.extend(self.children_of_charge.get(&key.id).into_iter().flatten().cloned());
            }
        }

        let mut payment_ids = BTreeSet::new();
        for key in changed.union(&affected) {
            payment_ids.extend(self.assign(key, objects).into_iter().flatten());
        }
        for id in payment_ids {
            let Some(payment) = self.by_id.get_mut(&id) else { continue };
            affected.extend(payment.settle());
            affected.insert(Key::payment(&id));
            verdicts.follow(Judge::Payment(id), payment.rejections());
        }
        affected
    }

    pub fn entity(&mut self, id: &Id) -> Option<Entity> {
        self.by_id.get_mut(id)?.entity()
    }

    pub fn get(&self, id: &Id) -> Option<&Payment> {
        self.by_id.get(id).map(Box::as_ref)
    }

    /// Gives a refund or a dispute what depends on its payment, or on its having none.
    pub fn complete(&mut self, key: &Key, entity: &mut Entity, object: &ObjectHistory) {
        match self.payment_of.get(key).and_then(|id| self.by_id.get(id)) {
            Some(payment) if key.kind == Kind::DISPUTE => {
                entity.row.values.set(Dispute::AMOUNT_LOST, payment.loss_of(key));
                if payment.is_exceeded_by(key) {
                    entity.row.add_doubt(Doubt::RefundExceedsCapture);
                }
            }
            Some(_) => {}
            None => {
                self.orphans.entry(key.clone()).or_insert_with(|| Orphan::new(key.clone())).complete(entity, object)
            }
        }
    }

    pub fn payment_of(&self, member: &Key) -> Option<&Id> {
        self.payment_of.get(member)
    }

    pub fn entries_of(&self, id: &Id) -> impl Iterator<Item = &Key> {
        self.entries.get(id).into_iter().flatten()
    }

    pub fn is_hold(&self, key: &Key) -> bool {
        self.payment_of(key).and_then(|id| self.by_id.get(id)).is_some_and(|payment| payment.is_hold(key))
    }

    /// Tells its payment of an object's news. Returns the payment that it was in, and the one that it is in.
    fn assign(&mut self, key: &Key, objects: &Objects) -> [Option<Id>; 2] {
        let now = find_payment(key, objects).cloned();
        let before = match &now {
            Some(id) => self.payment_of.insert(key.clone(), id.clone()),
            None => self.payment_of.remove(key),
        };
        if key.kind == Kind::BALANCE_ENTRY {
            if let Some(entries) = before.as_ref().and_then(|id| self.entries.get_mut(id)) {
                entries.remove(key);
            }
            if let Some(id) = &now {
                self.entries.entry(id.clone()).or_default().insert(key.clone());
            }
            return [before, now];
        }
        if before != now
            && let Some(payment) = before.as_ref().and_then(|id| self.by_id.get_mut(id))
        {
            payment.note(key, None);
        }
        if let Some(id) = &now {
            let payment = self.by_id.entry(id.clone()).or_insert_with(|| Box::new(Payment::new(id.clone())));
            payment.note(key, objects.get(key).map(Box::as_ref));
        }
        [before, now]
    }
}

/// A charge's payment is the one that it last named, or else itself. That of any other object is the one that it
/// last named, or that of a charge which it named and which was seen.
fn find_payment<'a>(key: &Key, objects: &'a Objects) -> Option<&'a Id> {
    let (key, object) = objects.get_key_value(key)?;
    if key.kind == Kind::PAYMENT {
        return Some(object.parents().next().map_or(&key.id, Parent::id));
    }
    object.parents().find_map(|parent| match parent {
        Parent::Payment(id) => Some(id),
        Parent::Charge(id) => find_payment(&Key::payment(id), objects),
    })
}
