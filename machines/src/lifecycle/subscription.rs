use statig::prelude::*;

use super::rejection::{Rejection, Verdict, reject};

lifecycle! {
    SubscriptionMachine has SubscriptionState { Incomplete, Trialing, Active, PastDue, Unpaid, Paused, Canceled, Expired }
}

const ALREADY_STARTED: Rejection = Rejection::new(
    "subscription_already_started",
    "the subscription had started, and a later event says that it is incomplete",
);
const ALREADY_ENDED: Rejection = Rejection::new(
    "subscription_already_ended",
    "the subscription was canceled or had expired, and a later event says otherwise",
);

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
            SubscriptionState::Incomplete => reject(context, ALREADY_STARTED),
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
        reject(context, ALREADY_ENDED)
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
