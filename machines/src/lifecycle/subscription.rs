use statig::prelude::*;

use super::{Rejection, Verdict, reject};

pub struct SubscriptionMachine;

lifecycle! {
    SubscriptionMachine takes SubscriptionState;
    states SubscriptionState { Incomplete, Trialing, Active, PastDue, Unpaid, Paused, Canceled, Expired }
    implied {}
}

#[state_machine(initial = "State::incomplete()")]
impl SubscriptionMachine {
    #[state]
    fn incomplete(event: &SubscriptionState) -> Outcome<State> {
        Transition((*event).into())
    }

    /// The live states alternate freely. Even a trial can come back.
    #[superstate]
    fn live(context: &mut Verdict, event: &SubscriptionState) -> Outcome<State> {
        match event {
            SubscriptionState::Incomplete => reject(context, Rejection::SubscriptionAlreadyStarted),
            next => Transition((*next).into()),
        }
    }

    #[state(superstate = "live")]
    fn trialing() -> Outcome<State> {
        Super
    }

    #[state(superstate = "live")]
    fn active() -> Outcome<State> {
        Super
    }

    #[state(superstate = "live")]
    fn past_due() -> Outcome<State> {
        Super
    }

    #[state(superstate = "live")]
    fn unpaid() -> Outcome<State> {
        Super
    }

    #[state(superstate = "live")]
    fn paused() -> Outcome<State> {
        Super
    }

    #[superstate]
    fn ended(context: &mut Verdict) -> Outcome<State> {
        reject(context, Rejection::SubscriptionAlreadyEnded)
    }

    #[state(superstate = "ended")]
    fn canceled(event: &SubscriptionState) -> Outcome<State> {
        if *event == SubscriptionState::Canceled { Handled } else { Super }
    }

    #[state(superstate = "ended")]
    fn expired(event: &SubscriptionState) -> Outcome<State> {
        if *event == SubscriptionState::Expired { Handled } else { Super }
    }
}
