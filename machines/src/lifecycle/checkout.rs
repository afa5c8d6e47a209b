use statig::prelude::*;

use super::{Rejection, Verdict, reject};

pub struct CheckoutMachine;

lifecycle! {
    CheckoutMachine takes CheckoutState;
    states CheckoutState { Open, Completed, Paid, Failed, Expired }
    implied { Failed => Completed }
    back { Failed => Completed | Paid }
}

#[state_machine(initial = "State::open()")]
impl CheckoutMachine {
    #[state]
    fn open(event: &CheckoutState) -> Outcome<State> {
        Transition((*event).into())
    }

    /// The buyer is done and the payment is still due, as with a bank debit.
    #[state]
    fn completed(context: &mut Verdict, event: &CheckoutState) -> Outcome<State> {
        match event {
            CheckoutState::Open | CheckoutState::Expired => reject(context, Rejection::CheckoutAlreadyCompleted),
            next => Transition((*next).into()),
        }
    }

    #[superstate]
    fn ended(context: &mut Verdict) -> Outcome<State> {
        reject(context, Rejection::CheckoutAlreadyEnded)
    }

    #[state(superstate = "ended")]
    fn paid(event: &CheckoutState) -> Outcome<State> {
        if *event == CheckoutState::Paid { Handled } else { Super }
    }

    #[state(superstate = "ended")]
    fn failed(event: &CheckoutState) -> Outcome<State> {
        if *event == CheckoutState::Failed { Handled } else { Super }
    }

    #[state(superstate = "ended")]
    fn expired(event: &CheckoutState) -> Outcome<State> {
        if *event == CheckoutState::Expired { Handled } else { Super }
    }
}
