use statig::prelude::*;

use super::rejection::{Rejection, Verdict, reject};

lifecycle! {
    BalanceEntryMachine has BalanceEntryState { Pending, Available }
}

const ALREADY_AVAILABLE: Rejection = Rejection::new(
    "entry_already_available",
    "the balance entry was available, and a later event says that it is pending",
);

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
            BalanceEntryState::Pending => reject(context, ALREADY_AVAILABLE),
        }
    }
}
