use statig::prelude::*;

use super::rejection::{Rejection, Verdict, reject};

lifecycle! {
    PayoutMachine has PayoutState { Pending, InTransit, Paid, Failed, Canceled }
}

const ALREADY_SENT: Rejection =
    Rejection::new("payout_already_sent", "the payout was sent, and a later event says that it is pending");
const ALREADY_PAID: Rejection = Rejection::new(
    "payout_already_paid",
    "the payout was paid, and a later event says that it is under way or canceled",
);
const ALREADY_ENDED: Rejection =
    Rejection::new("payout_already_ended", "the payout had failed or was canceled, and a later event says otherwise");

#[state_machine(initial = "State::pending()")]
impl PayoutMachine {
    #[state]
    fn pending(event: &PayoutState) -> Outcome<State> {
        Transition((*event).into())
    }

    #[state]
    fn in_transit(context: &mut Verdict, event: &PayoutState) -> Outcome<State> {
        match event {
            PayoutState::Pending => reject(context, ALREADY_SENT),
            next => Transition((*next).into()),
        }
    }

    /// A bank can return it days later.
    #[state]
    fn paid(context: &mut Verdict, event: &PayoutState) -> Outcome<State> {
        match event {
            PayoutState::Paid | PayoutState::Failed => Transition((*event).into()),
            _ => reject(context, ALREADY_PAID),
        }
    }

    #[superstate]
    fn ended(context: &mut Verdict) -> Outcome<State> {
        reject(context, ALREADY_ENDED)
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
