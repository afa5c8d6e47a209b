//! Puts the observations of one provider object in their true order, whatever order they came in:
//!
//! 1. by the provider's sequence number if they all have one, and then by time;
//! 2. within a tie, by the one-way steps of the lifecycle (`rank`);
//! 3. then by what each says the previous values were (`chain`);
//! 4. then by event id, which is a guess.

mod chain;
mod personal;
mod rank;

use std::{collections::BTreeSet, mem, sync::Arc};

use chain::{Arrangement, Certainty};
use rank::Rank;
pub(crate) use rank::{Moment, moment_of};

use crate::{Entry, Fact, Id, Observation, Occasion, Time};

#[derive(Default)]
pub(crate) struct TrueOrder {
    placed: Vec<Placed>,
    /// Added since the last [`TrueOrder::settle`].
    waiting: Vec<Placed>,
    /// The time of the first placed observation that is no copy.
    first_own: Option<Time>,
    numbering: Numbering,
    /// The resolutions that later ones have corrected.
    replaced: BTreeSet<Id>,
    /// The highest time and sequence of any observation.
    highest: Option<(Time, Option<i64>)>,
    /// The time and sequence of the newest observation that nothing can outrank.
    newest_sure: Option<(Time, Option<i64>)>,
}

/// An observation and the entry that holds it.
#[derive(Clone)]
pub(crate) struct Placed {
    pub entry: Arc<Entry>,
    pub observation: Arc<Observation>,
    /// Of the tie that it ends.
    certainty: Certainty,
    rank: Rank,
    is_new: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Numbering {
    /// Every observation has the provider's sequence number.
    #[default]
    Complete,
    Incomplete,
}

/// Observations with the same place are a tie. The order of the fields is the order of their weight.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    sequence: Option<i64>,
    at: Time,
    turn: Turn,
    rank: Rank,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    /// A fetch is dated to the second, and must not mask a webhook from later in that second.
    Fetched,
    Created,
    Other,
    Removed,
    Resolved,
}

impl TrueOrder {
    pub fn add(&mut self, entry: Arc<Entry>, observation: Arc<Observation>) {
        let Fact { at, sequence, .. } = entry.fact;
        self.highest =
            Some(self.highest.map_or((at, sequence), |highest| (highest.0.max(at), highest.1.max(sequence))));
        if is_sure(&observation) {
            self.newest_sure = self.newest_sure.max(Some((at, sequence)));
        }
        self.replaced.extend(observation.replaces.clone());
        let rank = Rank::of(&observation);
        self.waiting.push(Placed { entry, observation, certainty: Certainty::Certain, rank, is_new: true });
    }

    /// Whether `fact` would be the last, if that is plain from its time and its sequence alike.
    pub fn will_be_last(&self, fact: &Fact) -> Option<bool> {
        let (at, sequence) = self.highest?;
        if fact.at > at && fact.sequence >= sequence && is_sure(fact.observation()?) {
            return Some(true);
        }
        let (at, sequence) = self.newest_sure?;
        (fact.at < at && fact.sequence <= sequence).then_some(false)
    }

    /// In true order, as of the last [`TrueOrder::settle`].
    pub fn placed(&self) -> &[Placed] {
        &self.placed
    }

    /// Places what is waiting. Returns how many of the first observations have certainly kept their places.
    pub fn settle(&mut self) -> usize {
        let own = self.waiting.iter().filter(|item| item.observation.occasion != Occasion::Copy);
        let first_own = own.map(|item| item.entry.fact.at).chain(self.first_own).min();
        let outranks_placed =
            first_own != self.first_own && self.placed.iter().any(|item| item.is_outranked(first_own));
        let replaces_any = self.waiting.iter().any(|item| !item.observation.replaces.is_empty());
        self.first_own = first_own;
        self.waiting.retain(|item| !item.is_outranked(first_own) && !self.replaced.contains(&item.entry.event_id));

        let ends_numbering = self.numbering == Numbering::Complete && Numbering::of(&self.waiting) != self.numbering;
        if outranks_placed || replaces_any || ends_numbering {
            self.start_over();
        }

        let numbering = self.numbering;
        let Some(first_new) = self.waiting.iter().map(|item| item.place(numbering)).min() else {
            return self.placed.len();
        };
        let kept = self.placed.partition_point(|item| item.place(numbering) < first_new);
        self.placed.append(&mut self.waiting);
        if let Some((before, rest)) = self.placed.split_at_mut_checked(kept) {
            // The sort is stable, so a tie that gains no member stays as it was arranged.
            rest.sort_by_key(|item| item.place(numbering));
            arrange_ties(before.last(), rest, numbering);
        }
        kept
    }

    /// For when a new observation has changed the rules for the old ones.
    fn start_over(&mut self) {
        let mut all = mem::take(&mut self.placed);
        all.retain(|item| !item.is_outranked(self.first_own) && !self.replaced.contains(&item.entry.event_id));
        all.iter_mut().for_each(|item| item.is_new = true);
        all.append(&mut self.waiting);
        self.numbering = Numbering::of(&all);
        self.waiting = all;
    }
}

fn is_sure(observation: &Observation) -> bool {
    !matches!(observation.occasion, Occasion::Copy | Occasion::Resolved)
}

impl Numbering {
    fn of(items: &[Placed]) -> Self {
        if items.iter().all(|item| item.entry.fact.sequence.is_some()) { Self::Complete } else { Self::Incomplete }
    }
}

/// Arranging a tie is costly. It depends only on its members and on what precedes it, so it is done again only
/// where one of those has changed.
fn arrange_ties<'a>(mut previous: Option<&'a Placed>, sorted: &'a mut [Placed], numbering: Numbering) {
    let end_of = |tie: &[Placed]| tie.last().map(|last| (Arc::as_ptr(&last.entry), last.certainty));
    let mut follows_change = false;
    for tie in sorted.chunk_by_mut(|a, b| a.place(numbering) == b.place(numbering)) {
        let has_new_member = tie.iter().any(|item| item.is_new);
        if has_new_member || follows_change {
            let old_end = end_of(tie);
            arrange(previous.map(|previous| (&*previous.observation, previous.certainty)), tie);
            follows_change = has_new_member || end_of(tie) != old_end;
        }
        previous = tie.last();
    }
}

fn arrange(previous: Option<(&Observation, Certainty)>, tie: &mut [Placed]) {
    for item in tie.iter_mut() {
        item.is_new = false;
        item.certainty = Certainty::Certain;
    }
    if tie.len() < 2 {
        return;
    }
    tie.sort_by(|a, b| a.entry.event_id.cmp(&b.entry.event_id));
    let observations = Vec::from_iter(tie.iter().map(|item| &*item.observation));
    let has_personal_columns = |item: &&Observation| item.now.values.iter().any(|(column, _)| column.is_personal());
    let arrangement = if observations.first().is_some_and(has_personal_columns) {
        personal::arrange(previous, &observations)
    } else {
        // A chain that started from a guess would pass for certain.
        let certain = previous.filter(|(_, certainty)| *certainty == Certainty::Certain);
        Arrangement::of(certain.map(|(previous, _)| previous), &observations)
    };
    arrangement.apply_to(tie);
    if let Some(last) = tie.last_mut() {
        last.certainty = arrangement.certainty;
    }
}

impl Placed {
    /// Whether it ends a tie only because of its event id, and another order would end with other values.
    pub fn is_guess(&self) -> bool {
        self.certainty != Certainty::Certain
    }

    fn place(&self, numbering: Numbering) -> Place {
        let fact = &self.entry.fact;
        let sequence = match numbering {
            Numbering::Complete => fact.sequence,
            Numbering::Incomplete => None,
        };
        let turn = match self.observation.occasion {
            Occasion::Fetched => Turn::Fetched,
            Occasion::Created => Turn::Created,
            Occasion::Resolved => Turn::Resolved,
            Occasion::Removed => Turn::Removed,
            _ => Turn::Other,
        };
        Place { sequence, at: fact.at, turn, rank: self.rank }
    }

    /// A copy inside another object's event may be stale, so it only tells of the time before the
    /// object's own first event.
    fn is_outranked(&self, first_own: Option<Time>) -> bool {
        self.observation.occasion == Occasion::Copy && first_own.is_some_and(|first| self.entry.fact.at >= first)
    }
}
