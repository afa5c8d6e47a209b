use std::collections::BTreeMap;

use hookfold_machines::{
    Amount, Coverage, Fact, Id, Kind, Parent, Snapshot, Statement, Text, Time, View,
    details::{Checkout, Common, Details, Dispute, Fields, InputOf, Invoice, Payment, Refund, Subscription},
    lifecycle::{PaymentInput, PaymentState},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

use crate::{
    DecodeError, Event, Ignored, Meaning, Options, json, recurring,
    stamp::{Stamp, refund_of},
};

/// Fields that hookfold works out, whatever a sender says.
const NOT_STATED: [&str; 6] =
    ["exponent", "extra", "capture_open", "total_counts_holds", "adds_up", "captures_silently"];

#[derive(Deserialize)]
struct Identity {
    id: Option<Id>,
    event_id: Option<Id>,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(rename = "type")]
    kind: Text,
    created: Option<Time>,
    sequence: Option<i64>,
    livemode: Option<bool>,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
}

/// The columns of `data` that are neither common nor details.
#[derive(Deserialize)]
struct Names {
    id: Id,
    payment_id: Option<Id>,
    provider_status: Option<Text>,
}

pub(super) fn event_id(body: &str) -> Result<Id, DecodeError> {
    let identity: Identity = json::parse(body, "")?;
    identity.id.or(identity.event_id).ok_or_else(|| DecodeError::missing("id"))
}

pub(super) fn event(body: &str, options: &Options) -> Result<Event, DecodeError> {
    let envelope: Envelope = json::parse(body, "")?;
    let meaning = event_id(body).and_then(|_| meaning(&envelope, options));
    Ok(Event::of(Some(envelope.kind), envelope.created, meaning))
}

fn meaning(envelope: &Envelope, options: &Options) -> Result<Meaning, DecodeError> {
    let event_type = envelope.kind.as_str().to_ascii_lowercase();
    let Some((Ok(kind), status)) = event_type.split_once('.').map(|(kind, status)| (kind.parse::<Kind>(), status))
    else {
        return Ok(Meaning::Ignored(Ignored::UntrackedObject));
    };
    let at = envelope.created.ok_or_else(|| DecodeError::missing("created"))?;
    let json = envelope.data.ok_or_else(|| DecodeError::missing("data"))?.get();

    let stamp = Stamp {
        sequence: envelope.sequence,
        ..Stamp::part(at, Common { livemode: envelope.livemode, ..Common::default() })
    };
    facts(kind, status, json, stamp, options)
}

/// The names that `data` may have for an entity of this kind.
pub(crate) fn columns_of(kind: Kind) -> Vec<&'static str> {
    let own = match kind {
        Kind::Payment => Payment::NAMES,
        Kind::Refund => Refund::NAMES,
        Kind::Dispute => Dispute::NAMES,
        Kind::Subscription => Subscription::NAMES,
        Kind::Invoice => Invoice::NAMES,
        _ => Checkout::NAMES,
    };
    let parent = matches!(kind, Kind::Refund | Kind::Dispute).then_some("payment_id");
    own.iter().chain(Common::NAMES).copied().filter(|name| !NOT_STATED.contains(name)).chain(parent).collect()
}

/// `json` has the table's columns, and `status` names a state.
pub(crate) fn facts(
    kind: Kind,
    status: &str,
    json: &str,
    mut stamp: Stamp,
    options: &Options,
) -> Result<Meaning, DecodeError> {
    let mut common: Common = json::parse(json, "data")?;
    common.livemode = common.livemode.or(stamp.common.livemode);
    if options.excludes(common.livemode) {
        return Ok(Meaning::Ignored(Ignored::OtherMode));
    }
    if common.reference.is_none() {
        common.reference = options.reference_in(common.metadata.as_ref())?;
    }

    let names: Names = json::parse(json, "data")?;
    let stated: BTreeMap<String, Option<IgnoredAny>> = json::parse(json, "data")?;
    let nulls = stated.into_iter().filter(|(name, value)| value.is_none() && columns_of(kind).contains(&name.as_str()));
    (stamp.common, stamp.coverage) = (common, Coverage::Part { cleared: nulls.map(|(name, _)| name).collect() });
    let data = Data { json, stamp: &stamp, provider_status: names.provider_status.or(Text::new(status).ok()) };
    let state = match status {
        "authorised" => "authorized",
        "cancelled" => "canceled",
        status => status,
    };
    let mut links = Vec::new();
    let says = match kind {
        Kind::Payment => Statement::Payment(payment(data.snapshot(state.parse().ok().map(payment_input))?)),
        Kind::Refund => refund_of(names.payment_id, data.snapshot(state.parse().ok())?),
        Kind::Dispute => Statement::Dispute {
            of: names.payment_id.map(Parent::Payment),
            snapshot: data.snapshot(state.parse().ok())?,
        },
        Kind::Subscription => Statement::Subscription(subscription(data.snapshot(state.parse().ok())?)?),
        Kind::Invoice => Statement::Invoice(data.snapshot(state.parse().ok())?),
        Kind::Checkout => {
            let snapshot = data.snapshot(state.parse().ok())?;
            links = Fact::reference_links(&snapshot.now.details, snapshot.common.reference.as_ref(), stamp.at);
            Statement::Checkout(snapshot)
        }
        _ => return Ok(Meaning::Ignored(Ignored::UntrackedObject)),
    };
    let fact = stamp.fact(names.id, says);
    Ok(Meaning::Facts([fact].into_iter().chain(links).collect()))
}

struct Data<'a> {
    json: &'a str,
    stamp: &'a Stamp,
    provider_status: Option<Text>,
}

impl Data<'_> {
    fn snapshot<D: Details>(self, input: Option<InputOf<D>>) -> Result<Snapshot<D>, DecodeError> {
        Ok(self.stamp.snapshot(input, self.provider_status.as_ref(), json::parse(self.json, "data")?))
    }
}

fn payment_input(state: PaymentState) -> PaymentInput {
    match state {
        PaymentState::Pending => PaymentInput::Pending,
        PaymentState::Authorized => PaymentInput::Authorized,
        PaymentState::Captured => PaymentInput::Captured,
        PaymentState::PartiallyRefunded => PaymentInput::PartiallyRefunded,
        PaymentState::Refunded => PaymentInput::Refunded,
        PaymentState::Failed => PaymentInput::Failed,
        PaymentState::Canceled => PaymentInput::Canceled,
    }
}

fn payment(mut snapshot: Snapshot<Payment>) -> Snapshot<Payment> {
    let View { input, details, .. } = &mut snapshot.now;
    // These two columns start at 0, so a 0 says nothing.
    details.amount_captured.take_if(|amount| *amount == Amount::ZERO);
    details.amount_refunded.take_if(|amount| *amount == Amount::ZERO);
    if *input == Some(PaymentInput::Captured) && details.amount_captured.is_none() {
        details.amount_captured = details.amount.take();
    }
    (details.capture_open, details.total_counts_holds, details.adds_up, details.captures_silently) = Default::default();
    snapshot
}

/// Fills the columns that follow from `items`, unless the sender gave them.
fn subscription(mut snapshot: Snapshot<Subscription>) -> Result<Snapshot<Subscription>, DecodeError> {
    let details = &mut snapshot.now.details;
    let Some(items) = &details.items else { return Ok(snapshot) };
    let first = items.first().cloned().unwrap_or_default();
    details.plan_id = details.plan_id.take().or(first.price_id);
    details.quantity = details.quantity.or(first.quantity);
    if details.monthly_amount.is_none() {
        let monthly = recurring::monthly_amount(items.iter().cloned());
        details.monthly_amount = monthly.map_err(|invalid| DecodeError::invalid("data.items", invalid))?;
    }
    // What the old items gave no longer holds.
    if let Coverage::Part { cleared } = &mut snapshot.coverage {
        cleared.extend(["plan_id", "quantity", "monthly_amount"].map(String::from));
    }
    Ok(snapshot)
}
