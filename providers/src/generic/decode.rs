use std::collections::BTreeMap;

use hookfold_machines::{
    Amount, Coverage, Fact, Id, Kind, Occasion, Parent, Snapshot, Statement, Text, Time, View,
    details::{Common, Details, Fields, InputOf, Payment, Subscription},
    lifecycle::{PaymentInput, PaymentState},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

use crate::{DecodeError, Event, Ignored, Meaning, Options, json, recurring};

/// Fields that hookfold works out, whatever a sender says.
const NOT_STATED: [&str; 4] = ["exponent", "extra", "capture_open", "total_counts_holds"];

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
    let meaning = event_id(body).and_then(|_| meaning(&envelope, options)).unwrap_or_else(Meaning::Unreadable);
    Ok(Event { kind: Some(envelope.kind), occurred_at: envelope.created, meaning })
}

fn meaning(envelope: &Envelope, options: &Options) -> Result<Meaning, DecodeError> {
    let event_type = envelope.kind.as_str().to_ascii_lowercase();
    let Some((Ok(kind), status)) = event_type.split_once('.').map(|(kind, status)| (kind.parse::<Kind>(), status))
    else {
        return Ok(Meaning::Ignored(Ignored::UntrackedObject));
    };
    let at = envelope.created.ok_or_else(|| DecodeError::missing("created"))?;
    let json = envelope.data.ok_or_else(|| DecodeError::missing("data"))?.get();

    let mut common: Common = json::parse(json, "data")?;
    common.livemode = common.livemode.or(envelope.livemode);
    if options.excludes(common.livemode) {
        return Ok(Meaning::Ignored(Ignored::OtherMode));
    }
    if common.reference.is_none() {
        common.reference = options.reference_in(common.metadata.as_ref())?;
    }

    let names: Names = json::parse(json, "data")?;
    let of = names.payment_id.map(Parent::Payment);
    let data = Data { json, common, provider_status: names.provider_status.or(Text::new(status).ok()) };
    let state = match status {
        "authorised" => "authorized",
        "cancelled" => "canceled",
        status => status,
    };
    let mut links = Vec::new();
    let says = match kind {
        Kind::Payment => Statement::Payment(payment(data.snapshot(state.parse().ok().map(payment_input))?)),
        Kind::Refund => Statement::Refund { of, may_be_hold: false, snapshot: data.snapshot(state.parse().ok())? },
        Kind::Dispute => Statement::Dispute { of, snapshot: data.snapshot(state.parse().ok())? },
        Kind::Subscription => Statement::Subscription(subscription(data.snapshot(state.parse().ok())?)?),
        Kind::Invoice => Statement::Invoice(data.snapshot(state.parse().ok())?),
        Kind::Checkout => {
            let snapshot = data.snapshot(state.parse().ok())?;
            links = Fact::reference_links(&snapshot.now.details, snapshot.common.reference.as_ref(), at);
            Statement::Checkout(snapshot)
        }
        _ => return Ok(Meaning::Ignored(Ignored::UntrackedObject)),
    };
    let fact = Fact { id: names.id, at, sequence: envelope.sequence, says };
    Ok(Meaning::Facts([fact].into_iter().chain(links).collect()))
}

struct Data<'a> {
    json: &'a str,
    common: Common,
    provider_status: Option<Text>,
}

impl Data<'_> {
    fn snapshot<D: Details>(self, input: Option<InputOf<D>>) -> Result<Snapshot<D>, DecodeError> {
        let columns: BTreeMap<String, Option<IgnoredAny>> = json::parse(self.json, "data")?;
        let stated_columns = || D::NAMES.iter().chain(Common::NAMES).filter(|name| !NOT_STATED.contains(name));
        let is_column = |name: &String| stated_columns().any(|column| column == name);
        let cleared = columns.into_iter().filter(|(name, value)| value.is_none() && is_column(name));
        Ok(Snapshot {
            occasion: Occasion::Step,
            coverage: Coverage::Part { cleared: cleared.map(|(name, _)| name).collect() },
            common: self.common,
            now: View { input, provider_status: self.provider_status, details: json::parse(self.json, "data")? },
            before: None,
        })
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
    (details.capture_open, details.total_counts_holds) = (None, None);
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
