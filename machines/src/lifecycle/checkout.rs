use statig::prelude::*;

use super::rejection::{Rejection, Verdict, reject};

lifecycle! {
    CheckoutMachine has CheckoutState { Open, Completed, Paid, Failed, Expired }
    implied { Failed => Completed }
    back { Failed => Completed | Paid }
}

const ALREADY_COMPLETED: Rejection = Rejection::new(
    "checkout_already_completed",
    "the checkout was completed, and a later event says that it is open or expired",
);
const ALREADY_ENDED: Rejection = Rejection::new(
    "checkout_already_ended",
    "the checkout was paid, failed or expired, and a later event says otherwise",
);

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
            CheckoutState::Open | CheckoutState::Expired => reject(context, ALREADY_COMPLETED),
            next => Transition((*next).into()),
        }
    }

    #[superstate]
    fn ended(context: &mut Verdict) -> Outcome<State> {
        reject(context, ALREADY_ENDED)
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
