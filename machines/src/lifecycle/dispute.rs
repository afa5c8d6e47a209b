use statig::prelude::*;

use super::rejection::{Rejection, Verdict, reject};

lifecycle! {
    DisputeMachine has DisputeState { Open, UnderReview, Won, Lost, Closed }
    back { Won => Open | UnderReview | Lost | Closed }
    early { Open, UnderReview }
}

const ALREADY_WON: Rejection =
    Rejection::new("dispute_already_won", "the dispute was won, and a later event says otherwise");

#[state_machine(initial = "State::open()")]
impl DisputeMachine {
    /// Only a win is final: a loss can be appealed or overturned, and a closed inquiry can escalate.
    #[superstate]
    fn contestable(event: &DisputeState) -> Outcome<State> {
        Transition((*event).into())
    }

    #[state(superstate = "contestable")]
    fn open() -> Outcome<State> {
        Super
    }

    #[state(superstate = "contestable")]
    fn under_review() -> Outcome<State> {
        Super
    }

    #[state(superstate = "contestable")]
    fn lost() -> Outcome<State> {
        Super
    }

    #[state(superstate = "contestable")]
    fn closed() -> Outcome<State> {
        Super
    }

    #[state]
    fn won(context: &mut Verdict, event: &DisputeState) -> Outcome<State> {
        match event {
            DisputeState::Won => Handled,
            _ => reject(context, ALREADY_WON),
        }
    }
}
