//! One observation, put to its object's lifecycle.

use std::sync::Arc;

use chrono::TimeDelta;
use strum::VariantArray;

use super::shares::{Shares, Tally};
use crate::{
    Amount, Common, Doubt, Entry, Gap, GapCause, Id, Image, Kind, Observation, Occasion, Rejection, Text, Time,
    evidence::{Capture, Evidence},
    kind::{Dispute, Values},
    lifecycle::{CheckoutState, DisputeState, PaymentState, StateInfo},
    order::{Moment, Placed},
};

const JUST_MADE: TimeDelta = TimeDelta::minutes(1);

/// How much of a checkout its payments have paid.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Tendered {
    /// Or nothing says otherwise.
    #[default]
    InFull,
    /// Some of its parts are paid or pending, and some are not.
    InPart,
    Nothing,
}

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
    shares: Shares,
}

pub(super) enum Outcome {
    Taken(Arc<Step>),
    Rejected(Rejection),
    /// An impossible copy says nothing against the event that carries it, and nor does an implied step.
    PassedOver,
}

impl Step {
    pub(super) fn after(last: Option<&Self>, next: &Placed, moment: Moment, tendered: Tendered) -> Outcome {
        let overruled = overruled_by(tendered, &next.observation);
        let observation = overruled.as_ref().unwrap_or(&next.observation);
        let last = last.filter(|last| !last.is_removal());
        let last_state = last.and_then(|step| step.state);
        let is_awaited = |state: &StateInfo| observation.only_from.iter().any(|name| name == state.name);
        if !observation.only_from.is_empty() && !last_state.is_some_and(is_awaited) {
            return Outcome::PassedOver;
        }
        let mut state = match next_state(last_state, observation) {
            Ok(state) => state,
            Err(_) if matches!(observation.occasion, Occasion::Copy | Occasion::Implied) => return Outcome::PassedOver,
            Err(rejection) => return Outcome::Rejected(rejection),
        };

        let completed = last.and_then(|last| observation.completed_from(&last.completed));
        let mut completed = completed.map_or_else(|| observation.clone(), Arc::new);
        let mut shares = last.map(|last| last.shares.clone()).unwrap_or_default();
        if observation.share.is_some() {
            state = add_share(&mut shares, observation, Arc::make_mut(&mut completed)).or(state);
        }
        let is_as_before = |last: &&Self| last.state == state && last.completed.now.has_values_of(&completed.now);
        let confirmed = if observation.is_fetched() { last.filter(is_as_before) } else { None };
        let doubt = doubt_of(next, last).or(capture_doubt(&completed, state)).or(shares.doubt());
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
            shares,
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

    /// Those that no later event has closed.
    pub fn gaps(&self) -> &[Gap] {
        &self.completed.gaps
    }

    /// Those that outlast the event which raised them.
    pub fn lasting_doubts(&self) -> impl Iterator<Item = Doubt> {
        self.gaps().iter().map(Gap::doubt).chain(self.completed.is_undated.then_some(Doubt::UndatedEvent))
    }

    /// For a step that tells of one share of a dispute: what all shares add up to.
    pub fn tally(&self) -> Option<Tally> {
        self.observation.share.as_ref().and_then(|_| self.shares.tally())
    }

    /// For such a step: what the dispute holds, if that is the sum of several chargebacks.
    pub fn held_by_several(&self) -> Option<Amount> {
        self.observation.share.as_ref().and_then(|_| self.shares.held_by_several())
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

/// While part of a checkout is paid and part is not, one payment makes it neither paid nor failed.
/// Nor does a capture that was later denied make it paid. `None` if the observation stands as it is.
fn overruled_by(tendered: Tendered, observation: &Observation) -> Option<Arc<Observation>> {
    let now = &observation.now;
    let is_overruled = match tendered {
        Tendered::InFull => false,
        Tendered::InPart => true,
        Tendered::Nothing => now.state() == Some(CheckoutState::Paid.into()),
    };
    if !is_overruled || now.evidence.capture != Some(Capture::Separate) {
        return None;
    }
    let waiting = Image::in_state(CheckoutState::Completed.into(), now.provider_status.as_ref(), now.values.clone());
    let now = Image { evidence: now.evidence, ..waiting };
    Some(Arc::new(Observation { now, occasion: Occasion::Implied, ..observation.clone() }))
}

/// Gives `dispute` the amounts of all its shares. Returns its state, if one of them still holds money.
fn add_share(shares: &mut Shares, share: &Observation, dispute: &mut Observation) -> Option<&'static StateInfo> {
    if !shares.note(share.share.as_ref()?, &share.now) {
        dispute.gaps.push(Gap::new(GapCause::OverLimit, "chargebacks"));
    }
    if shares.doubt().is_some() {
        dispute.now.values.set(Dispute::AMOUNT, None);
        dispute.now.values.set(Dispute::AMOUNT_LOST, None);
    }
    let Tally { taken, held, lost } = shares.tally().filter(|tally| tally.taken > Amount::ZERO)?;
    dispute.now.values.set(Dispute::AMOUNT, Some(taken));
    dispute.now.values.set(Dispute::AMOUNT_LOST, (lost > Amount::ZERO).then_some(lost));
    let state = if lost > Amount::ZERO { DisputeState::Lost } else { DisputeState::Open };
    Kind::DISPUTE.description().lifecycle.state(state.into()).filter(|_| held > Amount::ZERO)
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
