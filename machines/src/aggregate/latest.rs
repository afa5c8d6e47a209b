//! A row with no states shows only the latest value of each column. So of its many events, few can still count.
//!
//! Invariant: no later arrival makes a fact count again that is dropped here.

use std::{collections::HashSet, sync::Arc};

use super::Place;
use crate::{Coverage, Entry, Fact, Gap, Observation, Occasion};

/// The order within a tie depends on what came before it.
const INSTANTS_BEFORE_A_TIE: usize = 3;

/// Something that an observation hands on to those after it.
#[derive(PartialEq, Eq, Hash)]
enum Told<'a> {
    Time,
    Mode,
    Account,
    Column(&'a str),
    Gap(&'a Gap),
    NoDate,
    Removal,
}

/// `facts` are those of one object.
pub(super) fn drop_outdated(facts: &mut Vec<(Place, Arc<Entry>)>) {
    // One event without a sequence would put them all in the order of their times.
    let mut kept = still_counting(facts, |fact| (fact.sequence, fact.at));
    kept.extend(still_counting(facts, |fact| fact.at));
    facts.retain(|(place, entry)| entry.fact.is_link() || kept.contains(place));
}

fn still_counting<I: Ord>(facts: &[(Place, Arc<Entry>)], instant_of: impl Fn(&Fact) -> I) -> HashSet<Place> {
    let observed =
        facts.iter().filter_map(|(place, entry)| Some((instant_of(&entry.fact), *place, entry.fact.observation()?)));
    let mut newest_first = Vec::from_iter(observed);
    newest_first.sort_by(|a, b| b.0.cmp(&a.0));

    let mut kept = HashSet::new();
    let mut told = HashSet::new();
    let mut owed = 0;
    for tie in newest_first.chunk_by(|a, b| a.0 == b.0) {
        let observations = || tie.iter().map(|(.., observation)| &***observation);
        if observations().flat_map(told_by).any(|it| !told.contains(&it)) {
            owed = 1 + INSTANTS_BEFORE_A_TIE;
        }
        if owed > 0 {
            kept.extend(tie.iter().map(|(_, place, _)| *place));
            owed -= 1;
        }
        // A fetch may only confirm the values, and then the row keeps the time of the event before it.
        told.extend(observations().filter(|it| !it.is_fetched()).flat_map(told_by));
    }
    kept
}

fn told_by(observation: &Observation) -> impl Iterator<Item = Told<'_>> {
    let Observation { common, now, coverage, gaps, .. } = observation;
    let cleared = match coverage {
        Coverage::Part { cleared } => cleared.as_slice(),
        Coverage::Whole => &[],
    };
    let stated = now.values.iter().filter_map(|(column, value)| value.and(Some(column.name)));
    let others = [
        Some(Told::Time),
        common.livemode.and(Some(Told::Mode)),
        common.account.as_ref().and(Some(Told::Account)),
        observation.is_undated.then_some(Told::NoDate),
        (observation.occasion == Occasion::Removed).then_some(Told::Removal),
    ];
    let columns = stated.chain(cleared.iter().map(String::as_str)).map(Told::Column);
    others.into_iter().flatten().chain(columns).chain(gaps.iter().map(Told::Gap))
}
