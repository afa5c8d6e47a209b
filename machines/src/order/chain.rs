//! Orders a tie by what each snapshot says the previous values were.
//!
//! Taking whichever snapshot fits next is not enough: after A→B, B→A and A→C the object is at C, yet
//! A→C fits first. And any link may be missing. So each link has a cost, by how badly it fits, and
//! the cheapest chain through the whole tie wins. Among equals, event ids decide.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashSet},
};

use super::{Placed, rank::progress};
use crate::{Occasion, Snapshot, details::Details};

/// Real ties have a handful of events. Past either limit the tie stays in event id order, as a guess.
const MAX_TIE: usize = u128::BITS as usize;
const MAX_LINKS_TRIED: usize = 100_000;

/// Reorders `tie`, which comes sorted by event id and follows `previous`.
pub(super) fn arrange<'a, D: Details>(previous: Option<&Placed<'a, D>>, tie: &mut [Placed<'a, D>]) {
    let guessed = match cheapest_chain(previous, tie) {
        Some((chain, guessed)) => {
            let chain: Vec<_> = chain.iter().map(|item| Placed::new(item.entry, item.snapshot)).collect();
            tie.iter_mut().zip(chain).for_each(|(slot, item)| *slot = item);
            guessed
        }
        None => tie.last().is_some_and(|last| tie.iter().any(|item| item.snapshot.disagrees_with(last.snapshot))),
    };
    if let Some(last) = tie.last_mut() {
        last.guessed = guessed;
    }
}

/// Dijkstra's search over partial chains. Also says whether an equally cheap chain ends differently.
fn cheapest_chain<'t, 'a, D: Details>(
    previous: Option<&Placed<'a, D>>,
    tie: &'t [Placed<'a, D>],
) -> Option<(Vec<&'t Placed<'a, D>>, bool)> {
    if tie.len() > MAX_TIE {
        return None;
    }
    // Snapshots that say the same are interchangeable, so they are only tried in one order.
    let earlier_twins: Vec<u128> = (0..)
        .zip(tie)
        .map(|(index, item)| (0..index).zip(tie).filter(|(_, other)| are_twins(item, other)).map(|(i, _)| 1 << i).sum())
        .collect();

    let mut queue = BinaryHeap::from([Reverse((0, Vec::<u8>::new(), 0_u128))]);
    let mut seen = HashSet::new();
    let mut best: Option<(u32, Vec<&Placed<D>>)> = None;
    let mut links_tried = 0;

    while let Some(Reverse((cost, chain, used))) = queue.pop() {
        if best.as_ref().is_some_and(|(best_cost, _)| cost > *best_cost) {
            break;
        }
        if !seen.insert((used, chain.last().copied())) {
            continue;
        }
        let last = chain.last().and_then(|&index| tie.get(usize::from(index)));
        if chain.len() == tie.len() {
            match &best {
                None => best = Some((cost, chain.iter().filter_map(|&index| tie.get(usize::from(index))).collect())),
                Some((_, best)) if best.last()?.snapshot.disagrees_with(last?.snapshot) => {
                    return Some((best.clone(), true));
                }
                Some(_) => {}
            }
        }
        for ((index, next), twins) in (0_u8..).zip(tie).zip(&earlier_twins) {
            if used & 1 << index == 0 && used & twins == *twins {
                let added = match last {
                    Some(last) => link(last, next) as u32 + u32::from(shows_step_early(last, next)),
                    None => first_link(previous, next) as u32,
                };
                let chain = [chain.as_slice(), &[index]].concat();
                queue.push(Reverse((cost + added, chain, used | 1 << index)));
                links_tried += 1;
            }
        }
        if links_tried > MAX_LINKS_TRIED {
            return None;
        }
    }
    best.map(|(_, chain)| (chain, false))
}

#[derive(Clone, Copy)]
enum Link {
    /// The next snapshot starts from exactly these values.
    Exact = 0,
    /// It tells the same change again: a provider may make two events for one.
    Repeat = 2,
    /// The fields that it changes start from these values, and others differ.
    Partial = 4,
    Broken = 8,
    BrokenAndBackwards = 10,
}

fn link<D: Details>(last: &Placed<D>, next: &Placed<D>) -> Link {
    let start = next.snapshot.before.as_deref().unwrap_or(&next.snapshot.now);
    let changed = start.differences(&next.snapshot.now);
    let mismatched = start.differences(&last.snapshot.now) & last.snapshot.covered() & next.snapshot.covered();
    if mismatched == 0 {
        Link::Exact
    } else if are_twins(last, next) {
        Link::Repeat
    } else if changed != 0 && mismatched & changed == 0 {
        Link::Partial
    } else if progress(&next.entry.fact.says) < progress(&last.entry.fact.says) {
        Link::BrokenAndBackwards
    } else {
        Link::Broken
    }
}

fn first_link<D: Details>(previous: Option<&Placed<D>>, next: &Placed<D>) -> Link {
    let Some(previous) = previous else { return Link::Exact };
    match link(previous, next) {
        // It announces a step, so looking like the old snapshot is no sign that it came first. But if
        // that snapshot had just taken the step, this may be its announcement, a moment later.
        Link::Exact if next.snapshot.occasion == Occasion::Step && next.snapshot.before.is_none() => {
            let Snapshot { before, now, .. } = previous.snapshot;
            let has_stepped = before.as_ref().is_some_and(|before| before.claimed_state() != now.claimed_state());
            if has_stepped { Link::Repeat } else { Link::Broken }
        }
        link => link,
    }
}

/// Whether `last` merely shows a state that `next` announces. The announcement more likely came first,
/// which settles a tie that previous values leave open.
fn shows_step_early<D: Details>(last: &Placed<D>, next: &Placed<D>) -> bool {
    let (last, next) = (last.snapshot, next.snapshot);
    let only_shows = last.occasion == Occasion::Update && last.before.is_none();
    let announces = next.occasion == Occasion::Step && next.before.is_none();
    only_shows && announces && last.now.claimed_state() == next.now.claimed_state()
}

fn are_twins<D: Details>(a: &Placed<D>, b: &Placed<D>) -> bool {
    let (a, b) = (a.snapshot, b.snapshot);
    a.occasion == b.occasion && a.now == b.now && a.before == b.before
}
