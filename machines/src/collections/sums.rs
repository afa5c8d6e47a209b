use rpds::RedBlackTreeMapSync;

use crate::{Amount, Id};

/// An amount for each id, and what they add up to. Cheap to clone.
#[derive(Clone, Default)]
pub(crate) struct Sums {
    amounts: RedBlackTreeMapSync<Id, Amount>,
    /// No number of `i64` amounts can overflow it.
    sum: i128,
}

impl Sums {
    /// `None` takes it out.
    pub fn place(&mut self, id: &Id, amount: Option<Amount>) {
        self.sum += amount.map_or(0, i128::from) - self.get(id).map_or(0, i128::from);
        match amount {
            Some(amount) => self.amounts.insert_mut(id.clone(), amount),
            None => _ = self.amounts.remove_mut(id),
        }
    }

    pub fn get(&self, id: &Id) -> Option<Amount> {
        self.amounts.get(id).copied()
    }

    pub fn is_empty(&self) -> bool {
        self.amounts.is_empty()
    }

    pub fn sum(&self) -> i128 {
        self.sum
    }
}
