//! One observation, put to its object's lifecycle.

use std::sync::Arc;

use chrono::TimeDelta;
use strum::VariantArray;

use crate::{
    Common, Doubt, Entry, Id, Observation, Occasion, Rejection, Text, Time,
    evidence::{Capture, Evidence},
    kind::Values,
    lifecycle::{CheckoutState, PaymentState, StateInfo},
    order::{Moment, Placed},
};

const JUST_MADE: TimeDelta = TimeDelta::minutes(1);

/// The object after one observation.
pub(crate) struct Step {
    pub entry: Arc<Entry>,
    /// What the event said.
    pub observation: Arc<Observation>,
    /// The same, with what the event left out taken from the step before.
    completed: Arc<Observation>,
    pub moment: Moment,
    /// `None` while only unknown statuses were seen.
    pub state: Option<&'static StateInfo>,
    /// The state was entered now, rather than found so.
    pub is_witnessed: bool,
    /// A fetch that only confirmed what was known.
    pub only_confirms: bool,
    pub doubt: Option<Doubt>,
    /// The time of the latest step that did more than confirm.
    pub updated_at: Time,
}

pub(super) enum Outcome {
    Taken(Arc<Step>),
    Rejected(Rejection),
    /// An impossible copy says nothing against the event that carries it, and nor does an implied step.
    PassedOver,
}

impl Step {
    pub(super) fn after(last: Option<&Self>, next: &Placed, moment: Moment) -> Outcome {
        let observation = &next.observation;
        let last = last.filter(|last| !last.is_removal());
        let last_state = last.and_then(|step| step.state);
        let is_awaited = |state: &StateInfo| observation.only_from.iter().any(|name| name == state.name);
        if !observation.only_from.is_empty() && !last_state.is_some_and(is_awaited) {
            return Outcome::PassedOver;
        }
        let state = match next_state(last_state, observation) {
            Ok(state) => state,
            Err(_) if matches!(observation.occasion, Occasion::Copy | Occasion::Implied) => return Outcome::PassedOver,
            Err(rejection) => return Outcome::Rejected(rejection),
        };

        let completed = last.and_then(|last| observation.completed_from(&last.completed));
        let completed = completed.map_or_else(|| observation.clone(), Arc::new);
        let is_as_before = |last: &&Self| last.state == state && last.completed.now.has_values_of(&completed.now);
        let confirmed = if observation.is_fetched() { last.filter(is_as_before) } else { None };
        let doubt = doubt_of(next, last).or(capture_doubt(&completed, state));
        Outcome::Taken(Arc::new(Self {
            entry: next.entry.clone(),
            observation: observation.clone(),
            completed,
            moment,
            state,
            is_witnessed: witnesses(observation, last.and_then(Self::sure_state), state),
            only_confirms: confirmed.is_some(),
            doubt,
            updated_at: confirmed.map_or(moment.0, |last| last.updated_at),
        }))
    }

    /// `None` if the object may have left it long before, as an old order that is edited may still show as open.
    fn sure_state(&self) -> Option<&'static StateInfo> {
        let is_just_made = self.common().created_at.is_some_and(|made| self.at().get() - made.get() < JUST_MADE);
        self.state.filter(|_| self.observation.occasion != Occasion::Implied || is_just_made)
    }

    pub fn is_removal(&self) -> bool {
        self.observation.occasion == Occasion::Removed
    }

    pub fn provider_status(&self) -> Option<&Text> {
        self.completed.now.provider_status.as_ref()
    }

    /// The columns that are null because their latest value did not fit.
    pub fn unfit(&self) -> &[String] {
        &self.completed.unfit
    }

    /// Those that outlast the event which raised them.
    pub fn lasting_doubts(&self) -> impl Iterator<Item = Doubt> {
        let unfit = (!self.unfit().is_empty()).then_some(Doubt::UnfitValue);
        unfit.into_iter().chain(self.completed.is_undated.then_some(Doubt::UndatedEvent))
    }

    /// The object's id.
    pub fn id(&self) -> &Id {
        &self.entry.fact.id
    }

    /// The provider's time for the event.
    pub fn at(&self) -> Time {
        self.entry.fact.at
    }

    pub fn common(&self) -> &Common {
        &self.completed.common
    }

    pub fn values(&self) -> &Values {
        &self.completed.now.values
    }

    pub fn evidence(&self) -> Evidence {
        self.completed.now.evidence
    }

    /// `S` is the state type of the object's lifecycle.
    pub fn typed_state<S: VariantArray + Copy>(&self) -> Option<S> {
        self.state?.typed()
    }

    /// `I` is the input type of the object's lifecycle. `None` for an unknown status.
    pub fn typed_claim<I: VariantArray + Copy>(&self) -> Option<I> {
        self.observation.now.claim?.typed()
    }
}

fn doubt_of(next: &Placed, last: Option<&Step>) -> Option<Doubt> {
    let image = &next.observation.now;
    let is_status_unknown = match image.says_nothing_of_state() {
        true => last.is_some_and(|last| last.doubt == Some(Doubt::UnknownStatus)),
        false => image.claim.is_none(),
    };
    if next.observation.is_of_unknown_type {
        Some(Doubt::UnknownEvent)
    } else if is_status_unknown {
        Some(Doubt::UnknownStatus)
    } else {
        next.is_guess().then_some(Doubt::UnclearOrder)
    }
}

/// For a payment that may be captured already, and for a checkout that may not be paid yet.
fn capture_doubt(completed: &Observation, state: Option<&StateInfo>) -> Option<Doubt> {
    let guesses: [&str; 2] = [PaymentState::Authorized.into(), CheckoutState::Paid.into()];
    let is_guess = completed.now.evidence.capture == Some(Capture::Unknown) && guesses.contains(&state?.name);
    is_guess.then_some(Doubt::UnknownCapture)
}

fn next_state(
    state: Option<&'static StateInfo>,
    observation: &Observation,
) -> Result<Option<&'static StateInfo>, Rejection> {
    // An unknown status leaves the state as it was.
    let Some(claim) = observation.now.claim else { return Ok(state) };
    let Some(state) = state else { return Ok(Some(claim.state)) };
    match claim.step_from(state, observation.now.evidence.reversal) {
        _ if observation.occasion == Occasion::Resolved => Ok(Some(claim.state)),
        // The provider's answer outranks the lifecycle.
        Err(_) if observation.is_fetched() => Ok(Some(claim.state)),
        outcome => outcome.map(Some),
    }
}

/// Whether the object entered `state` with this observation.
fn witnesses(observation: &Observation, last_state: Option<&StateInfo>, state: Option<&StateInfo>) -> bool {
    match observation.occasion {
        Occasion::Created | Occasion::Step | Occasion::Resolved => true,
        // What a fetch finds may be years old.
        Occasion::Fetched | Occasion::Removed => false,
        Occasion::Update | Occasion::Copy | Occasion::Implied => {
            let stated_before = observation.before.as_ref().and_then(|before| before.claimed_state());
            [last_state, stated_before].into_iter().flatten().any(|earlier| Some(earlier) != state)
        }
    }
}
