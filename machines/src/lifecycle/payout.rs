use statig::prelude::*;

use super::{Rejection, Verdict, reject};

pub struct PayoutMachine;

lifecycle! {
    PayoutMachine takes PayoutState;
    states PayoutState { Pending, InTransit, Paid, Failed, Canceled }
    implied {}
}

#[state_machine(initial = "State::pending()")]
impl PayoutMachine {
    #[state]
    fn pending(event: &PayoutState) -> Outcome<State> {
        Transition((*event).into())
    }

    #[state]
    fn in_transit(context: &mut Verdict, event: &PayoutState) -> Outcome<State> {
        match event {
            PayoutState::Pending => reject(context, Rejection::PayoutAlreadySent),
            next => Transition((*next).into()),
        }
    }

    /// A bank can return it days later.
    #[state]
    fn paid(context: &mut Verdict, event: &PayoutState) -> Outcome<State> {
        match event {
            PayoutState::Paid | PayoutState::Failed => Transition((*event).into()),
            _ => reject(context, Rejection::PayoutAlreadyPaid),
        }
    }

    #[superstate]
    fn ended(context: &mut Verdict) -> Outcome<State> {
        reject(context, Rejection::PayoutAlreadyEnded)
    }

    #[state(superstate = "ended")]
    fn failed(event: &PayoutState) -> Outcome<State> {
        if *event == PayoutState::Failed { Handled } else { Super }
    }

    #[state(superstate = "ended")]
    fn canceled(event: &PayoutState) -> Outcome<State> {
        if *event == PayoutState::Canceled { Handled } else { Super }
    }
}
