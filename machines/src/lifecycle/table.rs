//! A lifecycle as data, so that one fold serves every kind, built in or declared.

use std::{collections::BTreeSet, fmt};

use strum::VariantArray;

use super::{machine::Lifecycle, rejection::Rejection};
use crate::evidence::Reversal;

const STEP_NOT_ALLOWED: Rejection =
    Rejection::new("step_not_allowed", "a later event names a state that no declared step leads to");

/// Made once for each kind, and never freed.
#[derive(Debug)]
pub struct StepTable {
    pub(crate) states: &'static [StateInfo],
    claims: Vec<Claim>,
}

#[derive(Debug)]
pub(crate) struct StateInfo {
    pub name: &'static str,
    index: usize,
    /// An earlier state that an entity in this one has certainly been in.
    pub implies: Option<&'static str>,
    /// Within a tie, a lower rank never follows a higher one. States that can alternate share a rank.
    pub rank: usize,
    /// Below zero for an early state and above it for a late one. See [`Lifecycle::EARLY`].
    pub usual_order: isize,
}

/// What an event says of its object's state.
pub(crate) struct Claim {
    pub name: &'static str,
    index: usize,
    /// The state of an object of which nothing else is known.
    pub state: &'static StateInfo,
    /// One for each state that the object may be in.
    outcomes: Vec<Outcome>,
}

#[derive(Clone, Copy)]
enum Outcome {
    Enters(&'static StateInfo),
    Rejected(Rejection),
    /// Rejected, unless the event says that an earlier step is reversed.
    BackEdge(Rejection),
}

impl StepTable {
    /// Tries every claim in every state.
    pub fn of<L: Lifecycle>() -> Self {
        let leads = |from, to| L::Claim::VARIANTS.iter().any(|&input| L::step(from, input) == Ok(to));
        let describe = |(index, &state): (usize, &L::State)| StateInfo {
            name: state.into(),
            index,
            implies: L::implied_by(state).map(Into::into),
            rank: rank_of(state, L::State::VARIANTS, leads),
            usual_order: usual_order_of::<L>(state),
        };
        let states: &[StateInfo] = Vec::from_iter(L::State::VARIANTS.iter().enumerate().map(describe)).leak();
        let info_of = |state: L::State| states.iter().find(|info| info.name == Into::<&str>::into(state));

        let claim_of = |(index, &input): (usize, &L::Claim)| {
            let outcome_in = |&state: &L::State| match L::step(state, input) {
                Ok(next) => info_of(next).map(Outcome::Enters),
                Err(rejection) if L::is_back_edge(state, input.into()) => Some(Outcome::BackEdge(rejection)),
                Err(rejection) => Some(Outcome::Rejected(rejection)),
            };
            let outcomes = L::State::VARIANTS.iter().filter_map(outcome_in).collect();
            Some(Claim { name: input.into(), index, state: info_of(input.into())?, outcomes })
        };
        Self { states, claims: L::Claim::VARIANTS.iter().enumerate().filter_map(claim_of).collect() }
    }

    /// A machine whose claims are its states. Any path along `steps` is allowed as one step.
    pub(crate) fn declared(
        names: &[&'static str],
        steps: &[(&'static str, &'static str)],
        rejection_of: impl Fn(&str, &str) -> Option<Rejection>,
    ) -> Self {
        let paths = paths_along(names, steps);
        let leads = |from, to| from == to || paths.contains(&(from, to));
        // In the order of a life, for lists and diagrams.
        let mut names = names.to_vec();
        let all = names.clone();
        names.sort_by_key(|&name| rank_of(name, &all, leads));
        let describe = |(index, &name): (usize, &&'static str)| StateInfo {
            name,
            index,
            implies: None,
            rank: rank_of(name, &all, leads),
            usual_order: 0,
        };
        let states: &[StateInfo] = Vec::from_iter(names.iter().enumerate().map(describe)).leak();

        let claim_of = |state: &'static StateInfo| {
            let outcome_in = |from: &StateInfo| match leads(from.name, state.name) {
                true => Outcome::Enters(state),
                false => Outcome::Rejected(rejection_of(from.name, state.name).unwrap_or(STEP_NOT_ALLOWED)),
            };
            Claim { name: state.name, index: state.index, state, outcomes: states.iter().map(outcome_in).collect() }
        };
        Self { states, claims: states.iter().map(claim_of).collect() }
    }

    pub(crate) fn state(&self, name: &str) -> Option<&'static StateInfo> {
        self.states.iter().find(|state| state.name == name)
    }

    pub(crate) fn claim(&self, name: &str) -> Option<&Claim> {
        self.claims.iter().find(|claim| claim.name == name)
    }

    /// Each once.
    pub(crate) fn rejections(&self) -> Vec<Rejection> {
        let mut rejections = Vec::new();
        for outcome in self.claims.iter().flat_map(|claim| &claim.outcomes) {
            if let Outcome::Rejected(rejection) | Outcome::BackEdge(rejection) = outcome
                && !rejections.contains(rejection)
            {
                rejections.push(*rejection);
            }
        }
        rejections
    }

    /// A state that no claim leaves as it is.
    pub(crate) fn state_without_repeat(&self) -> Option<&'static str> {
        let repeats = |state: &StateInfo| {
            self.claims.iter().any(|claim| claim.state == state && claim.step_from(state, None) == Ok(state))
        };
        self.states.iter().find(|state| !repeats(state)).map(|state| state.name)
    }

    /// Each step from one state to another, without the back edges.
    pub(crate) fn steps(&self) -> Vec<(&'static str, &'static str)> {
        let mut steps = Vec::new();
        for from in self.states {
            for to in self.states {
                if from != to && self.claims.iter().any(|claim| claim.step_from(from, None) == Ok(to)) {
                    steps.push((from.name, to.name));
                }
            }
        }
        steps
    }
}

/// The number of states that lead to `state` and cannot follow it. Final states share the last rank: none of
/// them follows another, so their order would only hide a contradiction.
fn rank_of<S: Copy + PartialEq>(state: S, all: &[S], leads: impl Fn(S, S) -> bool) -> usize {
    let is_final = all.iter().all(|&other| other == state || !leads(state, other));
    if is_final {
        return all.len();
    }
    all.iter().filter(|&&other| leads(other, state) && !leads(state, other)).count()
}

fn usual_order_of<L: Lifecycle>(state: L::State) -> isize {
    let early = L::EARLY.iter().rev().zip((isize::MIN..0).rev());
    let late = L::LATE.iter().zip(1..);
    early.chain(late).find(|(listed, _)| **listed == state).map_or(0, |(_, order)| order)
}

/// Warshall's transitive closure.
fn paths_along<S: Copy + Ord>(states: &[S], steps: &[(S, S)]) -> BTreeSet<(S, S)> {
    let mut paths = BTreeSet::from_iter(steps.iter().copied());
    for &between in states {
        for &from in states {
            for &to in states {
                if paths.contains(&(from, between)) && paths.contains(&(between, to)) {
                    paths.insert((from, to));
                }
            }
        }
    }
    paths
}

impl StateInfo {
    /// `S` is the state type of its own lifecycle.
    pub fn typed<S: VariantArray + Copy>(&self) -> Option<S> {
        S::VARIANTS.get(self.index).copied()
    }
}

impl Claim {
    /// `I` is the claim type of its own lifecycle.
    pub fn typed<I: VariantArray + Copy>(&self) -> Option<I> {
        I::VARIANTS.get(self.index).copied()
    }

    pub fn step_from(&self, state: &StateInfo, reversal: Option<Reversal>) -> Result<&'static StateInfo, Rejection> {
        match self.outcomes.get(state.index).copied() {
            Some(Outcome::Enters(next)) => Ok(next),
            Some(Outcome::BackEdge(_)) if reversal.is_some() => Ok(self.state),
            Some(Outcome::Rejected(rejection) | Outcome::BackEdge(rejection)) => Err(rejection),
            None => Err(STEP_NOT_ALLOWED),
        }
    }
}

/// Only the states of one lifecycle are ever compared, and so it is with claims.
impl PartialEq for StateInfo {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl PartialEq for Claim {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl fmt::Debug for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lifecycle::{CheckoutMachine, DisputeMachine, InvoiceMachine, RefundMachine, SubscriptionMachine};

    /// The states by rank, with `<` between ranks.
    fn ranks(table: &StepTable) -> String {
        let mut states = Vec::from_iter(table.states);
        states.sort_by_key(|state| state.rank);
        let names = |rank: &[&StateInfo]| Vec::from_iter(rank.iter().map(|state| state.name)).join(" ");
        Vec::from_iter(states.chunk_by(|a, b| a.rank == b.rank).map(names)).join(" < ")
    }

    #[test]
    fn ranks_follow_from_the_steps() {
        let cases = [
            (StepTable::of::<RefundMachine>(), "pending succeeded < failed canceled"),
            (StepTable::of::<DisputeMachine>(), "open under_review lost closed < won"),
            (
                StepTable::of::<SubscriptionMachine>(),
                "incomplete < trialing active past_due unpaid paused < canceled expired",
            ),
            (StepTable::of::<InvoiceMachine>(), "draft < open < uncollectible < paid void deleted"),
            (StepTable::of::<CheckoutMachine>(), "open < completed < paid failed expired"),
            (
                StepTable::declared(
                    &["a", "b", "c", "d"],
                    &[("a", "b"), ("b", "c"), ("c", "b"), ("c", "d")],
                    |_, _| None,
                ),
                "a < b c < d",
            ),
        ];
        for (table, expected) in cases {
            assert_eq!(ranks(&table), expected);
        }
    }
}
