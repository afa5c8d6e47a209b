use statig::prelude::*;

use super::rejection::{Rejection, Verdict, reject};

lifecycle! {
    RefundMachine has RefundState { Pending, Succeeded, Failed, Canceled }
    late { Succeeded }
}

const ALREADY_ENDED: Rejection =
    Rejection::new("refund_already_ended", "the refund had failed or was canceled, and a later event says otherwise");

#[state_machine(initial = "State::pending()")]
impl RefundMachine {
    /// Even a refund that succeeded can fail weeks later, or wait again when a bank returns it.
    #[superstate]
    fn standing(event: &RefundState) -> Outcome<State> {
        Transition((*event).into())
    }

    #[state(superstate = "standing")]
    fn pending() -> Outcome<State> {
        Super
    }

    #[state(superstate = "standing")]
    fn succeeded() -> Outcome<State> {
        Super
    }

    #[superstate]
    fn ended(context: &mut Verdict) -> Outcome<State> {
        reject(context, ALREADY_ENDED)
    }

    #[state(superstate = "ended")]
    fn failed(event: &RefundState) -> Outcome<State> {
        if *event == RefundState::Failed { Handled } else { Super }
    }

    #[state(superstate = "ended")]
    fn canceled(event: &RefundState) -> Outcome<State> {
        if *event == RefundState::Canceled { Handled } else { Super }
    }
}

impl RefundState {
    /// Whether the money is with the buyer or on its way.
    pub(crate) fn stands(self) -> bool {
        matches!(self, Self::Pending | Self::Succeeded)
    }
}
