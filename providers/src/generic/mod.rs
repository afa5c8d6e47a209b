//! hookfold's own format, for senders that you control. `docs/providers/generic.md` describes it.

mod decode;

use std::sync::LazyLock;

use hookfold_machines::{Id, Kind, Lines};

use crate::{
    AllowList, CannotSign, DecodeError, Delivery, Dialect, Dispensable, Draft, Encoding, Event, Input, Layout, Mode,
    Node, SignatureError, Signed,
};

pub(crate) use decode::{facts, fields_of};

const TIMESTAMP: &str = "X-Timestamp";
const SIGNATURE: &str = "X-Signature";

/// The envelope, the fields of an item and of a line, and each kind's fields but for the personal `metadata`.
static KEPT: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let envelope = "id event_id type created sequence data provider_status";
    let item = "price_id quantity unit_amount interval interval_count";
    let line = "lines product_id tax_included recurring proration";
    let fields = Kind::BUILT_IN.iter().flat_map(|&kind| fields_of(kind)).filter(|name| *name != METADATA);
    Vec::from_iter([envelope, item, line].into_iter().chain(fields))
});
const METADATA: &str = "metadata";

pub(crate) struct Generic;

impl Dialect for Generic {
    fn name(&self) -> &'static str {
        "generic"
    }

    fn mode(&self) -> Mode {
        Mode::LiveUnlessStated
    }

    fn verify(&self, delivery: &Delivery) -> Result<(), SignatureError> {
        let (signature, timestamp) = (delivery.header(SIGNATURE)?, delivery.header(TIMESTAMP)?);
        delivery.check_timestamped((TIMESTAMP, Some(timestamp)), ".", &Encoding::Hex.macs(SIGNATURE, [signature])?)
    }

    fn sign(&self, draft: &Draft) -> Result<Signed, CannotSign> {
        let mac = draft.secret.hmac(&[draft.timestamp().as_bytes(), b".", draft.body]);
        Ok(draft.with([(SIGNATURE, hex::encode(mac)), (TIMESTAMP, draft.timestamp())]))
    }

    fn event_id(&self, input: &Input) -> Option<Id> {
        decode::event_id(input.body).ok()
    }

    fn decode(&self, input: &Input) -> Result<Event, DecodeError> {
        decode::event(input)
    }

    fn dispensable(&self) -> Vec<Dispensable> {
        // A sender may have used the name for something else before it was read.
        let added =
            Kind::BUILT_IN.iter().flat_map(|kind| kind.description().own_columns()).filter(|column| column.is_added());
        let columns = added.flat_map(|column| Dispensable::all(column.name));
        columns.chain(Dispensable::behind(Lines::FIELD, Lines::FIELD)).collect()
    }

    fn has_connected_accounts(&self) -> bool {
        true
    }

    fn object_pointer(&self, _: &Input) -> String {
        "/data".into()
    }

    fn layout(&self, input: &Input, body: &Node, _: &str) -> Layout {
        let has_own_mode = body.at("/data/livemode").is_some_and(|mode| !mode.is_null());
        Layout {
            livemode: Some(if has_own_mode { "/data/livemode" } else { "/livemode" }),
            account: Some("/data/account"),
            sequence: Some("/sequence".into()),
            ..Layout::of_object(self.object_pointer(input))
        }
    }

    fn allow_list(&self, input: &Input) -> AllowList {
        let mut list = AllowList::new(&KEPT, &[METADATA]);
        for column in
            input.kinds.iter().filter(|kind| !kind.is_built_in()).flat_map(|kind| kind.description().own_columns())
        {
            let pointers = if column.is_personal() { &mut list.personal_pointers } else { &mut list.pointers };
            pointers.push(format!("/data/{}", column.name));
        }
        list
    }

    fn kinds_on_request(&self) -> &'static [Kind] {
        &[Kind::PAYOUT]
    }
}
