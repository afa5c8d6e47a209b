use statig::prelude::*;

use super::{Rejection, Verdict, reject};

pub struct InvoiceMachine;

lifecycle! {
    InvoiceMachine takes InvoiceState;
    states InvoiceState { Draft, Open, Paid, Uncollectible, Void, Deleted }
    implied { Uncollectible => Open, Void => Open, Deleted => Draft }
    back { Paid => Open | Void }
}

#[state_machine(initial = "State::draft()")]
impl InvoiceMachine {
    #[state]
    fn draft(event: &InvoiceState) -> Outcome<State> {
        Transition((*event).into())
    }

    /// Finalized and unpaid. Only a draft can be deleted.
    #[superstate]
    fn owed(context: &mut Verdict, event: &InvoiceState) -> Outcome<State> {
        match event {
            InvoiceState::Draft | InvoiceState::Deleted => reject(context, Rejection::InvoiceAlreadyFinalized),
            next => Transition((*next).into()),
        }
    }

    #[state(superstate = "owed")]
    fn open() -> Outcome<State> {
        Super
    }

    #[state(superstate = "owed")]
    fn uncollectible(context: &mut Verdict, event: &InvoiceState) -> Outcome<State> {
        match event {
            InvoiceState::Open => reject(context, Rejection::InvoiceAlreadyWrittenOff),
            _ => Super,
        }
    }

    #[superstate]
    fn closed(context: &mut Verdict) -> Outcome<State> {
        reject(context, Rejection::InvoiceAlreadyClosed)
    }

    #[state(superstate = "closed")]
    fn paid(event: &InvoiceState) -> Outcome<State> {
        if *event == InvoiceState::Paid { Handled } else { Super }
    }

    #[state(superstate = "closed")]
    fn void(event: &InvoiceState) -> Outcome<State> {
        if *event == InvoiceState::Void { Handled } else { Super }
    }

    #[state(superstate = "closed")]
    fn deleted(event: &InvoiceState) -> Outcome<State> {
        if *event == InvoiceState::Deleted { Handled } else { Super }
    }
}
