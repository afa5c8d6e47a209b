//! The API, which alone has amounts.

use std::collections::BTreeMap;

use hookfold_machines::{
    Amount, Currency, Fact, Id, Metadata, Occasion, Parent, Statement, Text, Time,
    details::{Common, Dispute, Item, Payment, Refund, Subscription},
    lifecycle::{DisputeState, PaymentInput},
};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    GoCardless,
    decode::{Links, payment_input, refund_state, subscription_state},
};
use crate::{
    ApiRequest, DecodeError, Input, Lookup, Meaning,
    api::{Fetched, Routes},
    json,
    money::Quoted,
    recurring,
    stamp::{Stamp, refund_of},
};

impl Routes for GoCardless {
    fn example_url(&self) -> &'static str {
        "https://api.gocardless.com"
    }

    fn requests_per_second(&self) -> u32 {
        5
    }

    fn lookups(&self, fact: &Fact) -> Vec<Lookup> {
        let resource = match fact.says {
            Statement::Payment(_) | Statement::Dispute { .. } => "payments",
            Statement::Refund { .. } => "refunds",
            _ => "subscriptions",
        };
        vec![Lookup::new(resource, &fact.id, None)]
    }

    fn get(&self, lookup: &Lookup) -> ApiRequest {
        ApiRequest {
            path: vec![lookup.resource.clone(), lookup.id.as_str().into()],
            headers: vec![("GoCardless-Version", "2015-07-06".into())],
            ..ApiRequest::default()
        }
    }

    fn objects<'a>(&self, request: &ApiRequest, body: &'a str) -> Result<(Vec<&'a RawValue>, bool), DecodeError> {
        let mut answer: BTreeMap<String, &RawValue> = json::parse(body, "")?;
        Ok((vec![answer.remove(&request.resource).ok_or_else(|| DecodeError::missing(&request.resource))?], false))
    }
}

#[derive(Deserialize)]
struct Object {
    id: Id,
    status: Text,
    created_at: Option<Time>,
    currency: Option<Currency>,
    amount: Option<Quoted>,
    amount_refunded: Option<Quoted>,
    interval: Option<Quoted>,
    interval_unit: Option<Text>,
    metadata: Option<Metadata>,
    #[serde(default)]
    links: Links,
}

pub(super) fn decode(input: &Input, fetched: &Fetched) -> Result<Meaning, DecodeError> {
    let Object { id, status, created_at, currency, amount, amount_refunded, interval, interval_unit, metadata, links } =
        input.parse()?;
    let common =
        Common { reference: input.options.reference_in(metadata.as_ref())?, metadata, created_at, ..Common::default() };
    // Only events have the cause of a failure.
    let stamp = Stamp { occasion: Occasion::Fetched, ..Stamp::part(fetched.at, common) };
    let (name, status, amount) = (status.as_str(), Some(&status), amount.map(|it| it.0));

    Ok(match fetched.resource {
        "payments" => {
            let state = payment_input(name)
                .map(|it| if it == PaymentInput::Captured { PaymentInput::ShowsCapture } else { it });
            let amount_refunded = amount_refunded.map(|it| it.0);
            let details = Payment { currency: currency.clone(), amount, amount_refunded, ..Payment::default() };
            let payment = stamp.fact(id.clone(), Statement::Payment(stamp.snapshot(state, status, details)));
            let chargeback = (name == "charged_back").then(|| {
                let stamp = Stamp { common: Common::default(), ..stamp };
                let snapshot = stamp.snapshot(
                    Some(DisputeState::Lost),
                    status,
                    Dispute { currency, amount, ..Dispute::default() },
                );
                stamp.fact(id.clone(), Statement::Dispute { of: Some(Parent::Payment(id)), snapshot })
            });
            Meaning::Facts([payment].into_iter().chain(chargeback).collect())
        }
        "refunds" => stamp.only(
            id,
            refund_of(links.payment, stamp.snapshot(refund_state(name), status, Refund { currency, amount })),
        ),
        _ => {
            let item = Item {
                price_id: None,
                quantity: Amount::try_from(1_i64).ok(),
                unit_amount: amount,
                interval: interval_unit.and_then(|unit| Text::new(unit.as_str().trim_end_matches("ly")).ok()),
                interval_count: interval.map(|it| it.0),
            };
            let details = Subscription { currency, ..recurring::with_items(vec![item], "amount")? };
            stamp.only(id, Statement::Subscription(stamp.snapshot(subscription_state(name), status, details)))
        }
    })
}
