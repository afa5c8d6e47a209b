//! Orders a tie of a kind that has personal columns.
//!
//! Invariant: an erasure changes no other column. So the order is that of the observations without their personal
//! values, which only choose among observations that are otherwise the same.

use super::chain::{Arrangement, Certainty, are_twins};
use crate::Observation;

/// `tie` comes sorted by event id, and follows `previous`.
pub(super) fn arrange(previous: Option<(&Observation, Certainty)>, tie: &[&Observation]) -> Arrangement {
    let erased = Vec::from_iter(tie.iter().map(|item| item.without_personal_values()));
    let erased = Vec::from_iter(&erased);
    let start = previous.filter(|(_, certainty)| *certainty != Certainty::Guess);
    let public = Arrangement::of(start.map(|(previous, _)| previous.without_personal_values()).as_ref(), &erased);
    if public.certainty == Certainty::Guess {
        return public;
    }

    let start = previous.filter(|(_, certainty)| *certainty == Certainty::Certain);
    let whole = Arrangement::of(start.map(|(previous, _)| previous), tie);
    let is_same = |(a, b): (&Observation, &Observation)| are_twins(a, b) && a.coverage == b.coverage;
    let only_swaps_twins = public.order_of(&erased).into_iter().zip(whole.order_of(&erased)).all(is_same);
    let ends = public.order_of(tie).pop().zip(whole.order_of(tie).pop());
    let ends_alike = ends.is_none_or(|(public, whole)| !public.disagrees_with(whole));

    let is_certain = whole.certainty == Certainty::Certain && (only_swaps_twins || ends_alike);
    let mut chosen = if only_swaps_twins { whole } else { public };
    chosen.certainty = if is_certain { Certainty::Certain } else { Certainty::GuessOfPersonalValues };
    chosen
}
