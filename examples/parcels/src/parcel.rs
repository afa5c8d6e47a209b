use hookfold_core::{
    Rejection, Verdict, kind, lifecycle, reject,
    statig::{self, prelude::*},
};

kind! {
    /// A parcel on its way to a buyer.
    Parcel in "parcels" follows ParcelMachine {
        customer_id: Id .customer(),
        grams: Count,
        currency: Currency,
        postage: Money,
        /// When the courier expects to deliver it.
        due_at: Time,
        signed_by: Text .personal(),
    }
}

lifecycle! {
    ParcelMachine has ParcelState { Labelled, InTransit, Delivered, Returned }
    implied { Delivered => InTransit }
}

const ALREADY_SENT: Rejection = Rejection::new("parcel_already_sent", "the parcel had left, and is now said to be new");
const ALREADY_DELIVERED: Rejection =
    Rejection::new("parcel_already_delivered", "the parcel was delivered, and is now said to be on its way");
const ALREADY_RETURNED: Rejection =
    Rejection::new("parcel_already_returned", "the parcel was returned, and a later event says otherwise");

#[state_machine(initial = "State::labelled()")]
impl ParcelMachine {
    #[state]
    fn labelled(event: &ParcelState) -> Outcome<State> {
        Transition((*event).into())
    }

    #[state]
    fn in_transit(context: &mut Verdict, event: &ParcelState) -> Outcome<State> {
        match event {
            ParcelState::Labelled => reject(context, ALREADY_SENT),
            next => Transition((*next).into()),
        }
    }

    #[state]
    fn delivered(context: &mut Verdict, event: &ParcelState) -> Outcome<State> {
        match event {
            ParcelState::Labelled | ParcelState::InTransit => reject(context, ALREADY_DELIVERED),
            next => Transition((*next).into()),
        }
    }

    #[state]
    fn returned(context: &mut Verdict, event: &ParcelState) -> Outcome<State> {
        match event {
            ParcelState::Returned => Handled,
            _ => reject(context, ALREADY_RETURNED),
        }
    }
}
