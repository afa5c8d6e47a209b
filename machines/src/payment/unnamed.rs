//! Refunds that only a running total has shown.
//!
//! Each refund that is known by id explains the earliest rise of the total by its own amount, and its reversal
//! explains a fall. The rises that nothing explains are refunds whose events we lack.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use super::flows::Flow;
use crate::collections::SharedList;

#[derive(Default)]
pub(super) struct UnnamedRefunds {
    rises: SharedList<Flow>,
    by_amount: BTreeMap<i64, SameAmount>,
    /// Indexes into `rises`, as are those of `changed`.
    unexplained: BTreeSet<usize>,
    sum: i128,
    changed: BTreeSet<usize>,
}

#[derive(Default)]
struct SameAmount {
    /// Indexes of the rises, in order.
    rises: Vec<usize>,
    /// So many of the first ones are explained. It may be more than there are.
    explanations: usize,
}

impl UnnamedRefunds {
    pub fn follow(&mut self, rises: &SharedList<Flow>) {
        let kept = self.rises.shared_with(rises);
        let before = mem::replace(&mut self.rises, rises.clone());
        for (index, &Flow { amount, .. }) in before.iter_from(kept) {
            self.by_amount.entry(amount).or_default().rises.pop();
            self.mark_explained(index, amount);
        }
        for (index, &Flow { amount, .. }) in rises.iter_from(kept) {
            let same = self.by_amount.entry(amount).or_default();
            same.rises.push(index);
            if same.rises.len() > same.explanations {
                self.mark_unexplained(index, amount);
            }
        }
    }

    pub fn add_explanation(&mut self, amount: i64) {
        let same = self.by_amount.entry(amount).or_default();
        let next = same.rises.get(same.explanations).copied();
        same.explanations += 1;
        if let Some(index) = next {
            self.mark_explained(index, amount);
        }
    }

    pub fn remove_explanation(&mut self, amount: i64) {
        let same = self.by_amount.entry(amount).or_default();
        same.explanations = same.explanations.saturating_sub(1);
        if let Some(&index) = same.rises.get(same.explanations) {
            self.mark_unexplained(index, amount);
        }
    }

    /// `None` if it is explained.
    pub fn get(&self, index: usize) -> Option<&Flow> {
        if self.unexplained.contains(&index) { self.rises.get(index) } else { None }
    }

    pub fn all(&self) -> impl Iterator<Item = usize> {
        self.unexplained.iter().copied()
    }

    pub fn last(&self) -> Option<&Flow> {
        self.get(*self.unexplained.last()?)
    }

    pub fn sum(&self) -> i128 {
        self.sum
    }

    /// The indexes for which [`UnnamedRefunds::get`] may give something else than when this was last called.
    pub fn take_changed(&mut self) -> BTreeSet<usize> {
        mem::take(&mut self.changed)
    }

    fn mark_explained(&mut self, index: usize, amount: i64) {
        if self.unexplained.remove(&index) {
            self.sum -= i128::from(amount);
            self.changed.insert(index);
        }
    }

    fn mark_unexplained(&mut self, index: usize, amount: i64) {
        if self.unexplained.insert(index) {
            self.sum += i128::from(amount);
            self.changed.insert(index);
        }
    }
}
