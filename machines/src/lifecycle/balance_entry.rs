use statig::prelude::*;

use super::{Rejection, Verdict, reject};

pub struct BalanceEntryMachine;

lifecycle! {
    BalanceEntryMachine takes BalanceEntryState;
    states BalanceEntryState { Pending, Available }
    implied {}
}

#[state_machine(initial = "State::pending()")]
impl BalanceEntryMachine {
    #[state]
    fn pending(event: &BalanceEntryState) -> Outcome<State> {
        Transition((*event).into())
    }

    /// Its money can be paid out.
    #[state]
    fn available(context: &mut Verdict, event: &BalanceEntryState) -> Outcome<State> {
        match event {
            BalanceEntryState::Available => Handled,
            BalanceEntryState::Pending => reject(context, Rejection::EntryAlreadyAvailable),
        }
    }
}
