//! Orders a tie by what each observation says the previous values were.
//!
//! Taking whichever observation fits next is not enough: after A→B, B→A and A→C the object is at C, yet
//! A→C fits first. And any link may be missing. So each link has a cost, by how badly it fits, and
//! the cheapest chain through the whole tie wins. Among equals, event ids decide.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashSet},
};

use super::rank::goes_backwards;
use crate::{Observation, Occasion};

/// Real ties have a handful of events. Past either limit the tie stays in event id order, as a guess.
const MAX_TIE: usize = u128::BITS as usize;
const MAX_LINKS_TRIED: usize = 100_000;

/// The order that a tie was given.
pub(super) struct Arrangement {
    /// Places in the tie. Empty if it stays in event id order.
    chain: Vec<u8>,
    pub certainty: Certainty,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Certainty {
    Certain,
    /// An equally good order ends with other personal values, and is otherwise the same.
    GuessOfPersonalValues,
    /// An equally good order ends with other values.
    Guess,
}

impl Arrangement {
    /// `tie` comes sorted by event id, and follows `previous`.
    pub fn of(previous: Option<&Observation>, tie: &[&Observation]) -> Self {
        cheapest_chain(previous, tie).unwrap_or_else(|| {
            let differs = |last: &&Observation| tie.iter().any(|item| item.disagrees_with(last));
            let certainty = if tie.last().is_some_and(differs) { Certainty::Guess } else { Certainty::Certain };
            Self { chain: Vec::new(), certainty }
        })
    }

    pub fn order_of<'a>(&self, tie: &[&'a Observation]) -> Vec<&'a Observation> {
        let mut ordered = tie.to_vec();
        self.apply_to(&mut ordered);
        ordered
    }

    pub fn apply_to<T: Clone>(&self, tie: &mut [T]) {
        let chain: Vec<_> = self.chain.iter().filter_map(|&index| tie.get(usize::from(index)).cloned()).collect();
        for (slot, item) in tie.iter_mut().zip(chain) {
            *slot = item;
        }
    }
}

/// Dijkstra's search over partial chains. It is a guess if an equally cheap chain ends differently.
fn cheapest_chain(previous: Option<&Observation>, tie: &[&Observation]) -> Option<Arrangement> {
    if tie.len() > MAX_TIE {
        return None;
    }
    let links = Links::new(previous, tie);
    let end_of = |chain: &[u8]| tie.get(usize::from(*chain.last()?));
    let mut queue = BinaryHeap::from([Reverse(Partial::default())]);
    let mut seen = HashSet::new();
    let mut best: Option<Partial> = None;
    let mut links_tried = 0;

    while let Some(Reverse(partial)) = queue.pop() {
        if best.as_ref().is_some_and(|best| partial.cost > best.cost) {
            break;
        }
        // Only the cheapest way on from a chain is queued, and each of the others when its turn can come.
        queue.extend(links.next_alternative(&partial).map(Reverse));
        if !seen.insert((partial.used, partial.chain.last().copied())) {
            continue;
        }
        links_tried += (0_u8..).take(tie.len()).filter(|&next| links.may_follow(partial.used, next)).count();
        if links_tried > MAX_LINKS_TRIED {
            return None;
        }
        queue.extend(links.extend(&partial, 0).map(Reverse));
        if partial.chain.len() == tie.len() {
            match &best {
                None => best = Some(partial),
                Some(best) if end_of(&best.chain)?.disagrees_with(end_of(&partial.chain)?) => {
                    return Some(Arrangement { chain: best.chain.clone(), certainty: Certainty::Guess });
                }
                Some(_) => {}
            }
        }
    }
    best.map(|best| Arrangement { chain: best.chain, certainty: Certainty::Certain })
}

/// The start of a chain. The order of the fields is the order of the search.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Partial {
    cost: u32,
    chain: Vec<u8>,
    /// A bit for each observation in the chain.
    used: u128,
    /// Which of the ways on its last link was.
    choice: usize,
}

/// Every link within one tie.
struct Links {
    /// The cost and the end of each way on, cheapest first: from before the tie, and then from each observation.
    ways_on: Vec<Vec<(u32, u8)>>,
    /// Observations that say the same are interchangeable, so they are only tried in one order.
    earlier_twins: Vec<u128>,
}

impl Links {
    fn new(previous: Option<&Observation>, tie: &[&Observation]) -> Self {
        let ways_on_from = |last: Option<&Observation>| {
            let cost = |next| match last {
                Some(last) => link(last, next) as u32 + u32::from(shows_step_early(last, next)),
                None => first_link(previous, next) as u32,
            };
            let mut ways: Vec<_> = tie.iter().copied().map(cost).zip(0..).collect();
            ways.sort_unstable();
            ways
        };
        let earlier_twins_of = |(index, item)| {
            let twins = (0..index).zip(tie).filter(|(_, other)| are_twins(item, other));
            twins.map(|(earlier, _): (usize, _)| 1 << earlier).sum()
        };
        Self {
            ways_on: [None].into_iter().chain(tie.iter().copied().map(Some)).map(ways_on_from).collect(),
            earlier_twins: tie.iter().copied().enumerate().map(earlier_twins_of).collect(),
        }
    }

    fn may_follow(&self, used: u128, next: u8) -> bool {
        used & 1 << next == 0 && self.earlier_twins.get(usize::from(next)).is_some_and(|twins| used & twins == *twins)
    }

    fn ways_on(&self, chain: &[u8]) -> &[(u32, u8)] {
        self.ways_on.get(chain.last().map_or(0, |&last| usize::from(last) + 1)).map_or(&[], Vec::as_slice)
    }

    /// By the cheapest way on that is open, but for the first `passed`.
    fn extend(&self, start: &Partial, passed: usize) -> Option<Partial> {
        let mut ways = self.ways_on(&start.chain).iter().enumerate().skip(passed);
        let (choice, &(cost, next)) = ways.find(|(_, (_, next))| self.may_follow(start.used, *next))?;
        let chain = [start.chain.as_slice(), &[next]].concat();
        Some(Partial { cost: start.cost + cost, chain, used: start.used | 1 << next, choice })
    }

    /// The same chain, with its last link replaced by the next cheapest.
    fn next_alternative(&self, partial: &Partial) -> Option<Partial> {
        let (last, chain) = partial.chain.split_last()?;
        let (cost, _) = self.ways_on(chain).get(partial.choice)?;
        let start =
            Partial { cost: partial.cost - cost, chain: chain.into(), used: partial.used ^ 1 << last, choice: 0 };
        self.extend(&start, partial.choice + 1)
    }
}

#[derive(Clone, Copy)]
enum Link {
    /// The next observation starts from exactly these values.
    Exact = 0,
    /// It tells the same change again: a provider may make two events for one.
    Repeat = 2,
    /// The fields that it changes start from these values, and others differ.
    Partial = 4,
    Broken = 8,
    BrokenAndBackwards = 10,
}

fn link(last: &Observation, next: &Observation) -> Link {
    let start = next.before.as_deref().unwrap_or(&next.now);
    let changed = start.differences(&next.now);
    let mismatched = start.differences(&last.now) & last.covered() & next.covered();
    if mismatched.is_empty() {
        Link::Exact
    } else if are_twins(last, next) {
        Link::Repeat
    } else if !changed.is_empty() && (mismatched & changed).is_empty() {
        Link::Partial
    } else if goes_backwards(&last.now, &next.now) {
        Link::BrokenAndBackwards
    } else {
        Link::Broken
    }
}

fn first_link(previous: Option<&Observation>, next: &Observation) -> Link {
    let Some(previous) = previous else { return Link::Exact };
    match link(previous, next) {
        // It announces a step, so looking like the old observation is no sign that it came first. But if
        // that observation had just taken the step, this may be its announcement, a moment later.
        Link::Exact if next.occasion == Occasion::Step && next.before.is_none() => {
            let Observation { before, now, .. } = previous;
            let has_stepped = before.as_ref().is_some_and(|before| before.claimed_state() != now.claimed_state());
            if has_stepped { Link::Repeat } else { Link::Broken }
        }
        link => link,
    }
}

/// Whether `last` merely shows a state that `next` announces. The announcement more likely came first,
/// which settles a tie that previous values leave open.
fn shows_step_early(last: &Observation, next: &Observation) -> bool {
    let only_shows = last.occasion == Occasion::Update && last.before.is_none();
    let announces = next.occasion == Occasion::Step && next.before.is_none();
    only_shows && announces && last.now.claimed_state() == next.now.claimed_state()
}

pub(super) fn are_twins(a: &Observation, b: &Observation) -> bool {
    let start_alike = match (&a.before, &b.before) {
        (Some(a), Some(b)) => a.looks_like(b),
        (a, b) => a.is_none() && b.is_none(),
    };
    a.occasion == b.occasion && a.now.looks_like(&b.now) && start_alike
}
