use hookfold_core::{
    AllowList, Amount, CannotSign, Common, Currency, DecodeError, Delivery, Dialect, Draft, Encoding, Event, Id, Input,
    Occasion, SignatureError, Signed, Stamp, Text, Time,
};
use serde::Deserialize;

use crate::parcel::{Parcel, ParcelState};

const SIGNATURE: &str = "courier-signature";

pub struct Courier;

#[derive(Deserialize)]
struct Envelope {
    id: Id,
    #[serde(rename = "type")]
    event_type: Text,
}

#[derive(Deserialize)]
struct Scan {
    time: Time,
    parcel: Scanned,
}

#[derive(Deserialize)]
struct Scanned {
    number: Id,
    status: Text,
    order: Option<Text>,
    recipient: Option<Id>,
    grams: Option<Amount>,
    currency: Option<Currency>,
    postage: Option<Amount>,
    eta: Option<Time>,
    signature: Option<Text>,
}

impl Dialect for Courier {
    fn name(&self) -> &'static str {
        "courier"
    }

    fn verify(&self, delivery: &Delivery) -> Result<(), SignatureError> {
        delivery.check_body(SIGNATURE, Encoding::Hex, "")
    }

    fn sign(&self, draft: &Draft) -> Result<Signed, CannotSign> {
        Ok(draft.with([(SIGNATURE, Encoding::Hex.encode(draft.secret.hmac(&[draft.body])))]))
    }

    fn event_id(&self, input: &Input) -> Option<Id> {
        Some(input.parse::<Envelope>().ok()?.id)
    }

    fn decode(&self, input: &Input) -> Result<Event, DecodeError> {
        let Envelope { event_type, .. } = input.parse()?;
        if event_type.as_str() != "parcel.scanned" {
            return Ok(Event::untracked(event_type));
        }
        let Scan { time, parcel } = input.parse()?;
        let state = match parcel.status.as_str() {
            "label_printed" => Some(ParcelState::Labelled),
            "collected" | "at_depot" | "out_for_delivery" => Some(ParcelState::InTransit),
            "delivered" => Some(ParcelState::Delivered),
            "returned_to_sender" => Some(ParcelState::Returned),
            // The row keeps its state, and is in doubt.
            _ => None,
        };
        let object = Parcel::new(state, Some(&parcel.status))
            .customer_id(parcel.recipient)
            .grams(parcel.grams)
            .currency(parcel.currency)
            .postage(parcel.postage)
            .due_at(parcel.eta)
            .signed_by(parcel.signature);
        let common = Common { reference: parcel.order, ..Common::default() };
        Ok(Stamp::whole(time, Occasion::Step, common).event(event_type, parcel.number, object))
    }

    fn allow_list(&self, _: &Input) -> AllowList {
        AllowList::new(&["id type time parcel number status order recipient grams currency postage eta"], &[])
            .personal("/parcel/signature")
    }
}
