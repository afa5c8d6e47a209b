use statig::prelude::*;

use super::rejection::{Rejection, Verdict, reject};

lifecycle! {
    InvoiceMachine has InvoiceState { Draft, Open, Paid, Uncollectible, Void, Deleted }
    implied { Uncollectible => Open, Void => Open, Deleted => Draft }
    back { Paid => Open | Void }
}

const ALREADY_FINALIZED: Rejection =
    Rejection::new("invoice_already_finalized", "the invoice was finalized, and a later event treats it as a draft");
const ALREADY_WRITTEN_OFF: Rejection = Rejection::new(
    "invoice_already_written_off",
    "the invoice was written off, and a later event says that it is open",
);
const ALREADY_CLOSED: Rejection =
    Rejection::new("invoice_already_closed", "the invoice was paid, void or deleted, and a later event says otherwise");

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
            InvoiceState::Draft | InvoiceState::Deleted => reject(context, ALREADY_FINALIZED),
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
            InvoiceState::Open => reject(context, ALREADY_WRITTEN_OFF),
            _ => Super,
        }
    }

    #[superstate]
    fn closed(context: &mut Verdict) -> Outcome<State> {
        reject(context, ALREADY_CLOSED)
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
