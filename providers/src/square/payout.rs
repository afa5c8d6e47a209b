//! Payouts. Only Square's API tells which payments are in one.

use chrono::NaiveDate;
use hookfold_machines::{Common, Currency, Id, Occasion, Text, Time, kind};
use serde::Deserialize;

use super::tables::PAYOUT;
use crate::{Meaning, date, json, stamp::Stamp};

pub(super) const KEPT: &str = "
    payout id status version created_at updated_at amount_money currency currency_code arrival_date end_to_end_id";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Data {
    #[serde(deserialize_with = "json::lenient")]
    id: Option<Id>,
    #[serde(deserialize_with = "json::lenient")]
    object: Option<Wrapper>,
}

#[derive(Deserialize)]
struct Wrapper {
    payout: Payout,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payout {
    #[serde(deserialize_with = "json::lenient")]
    id: Option<Id>,
    #[serde(deserialize_with = "json::lenient")]
    status: Option<Text>,
    #[serde(deserialize_with = "json::lenient")]
    version: Option<i64>,
    #[serde(deserialize_with = "json::lenient")]
    created_at: Option<Time>,
    #[serde(deserialize_with = "json::lenient")]
    updated_at: Option<Time>,
    #[serde(deserialize_with = "json::lenient")]
    amount_money: Option<Money>,
    #[serde(deserialize_with = "json::lenient")]
    arrival_date: Option<NaiveDate>,
    #[serde(deserialize_with = "json::lenient")]
    end_to_end_id: Option<Text>,
}

#[derive(Default, Deserialize)]
struct Money {
    /// Negative for a withdrawal.
    amount: Option<i64>,
    currency: Option<Currency>,
    /// Square's examples have this name, and its schema the other.
    currency_code: Option<Currency>,
}

/// `sent_at` is the event's time.
pub(super) fn decode(event_type: &str, data: &str, sent_at: Time, account: Option<Id>) -> Meaning {
    let data: Data = json::parse(data, "data").unwrap_or_default();
    // Of an event that release 0.1.0 reduced, only the id and the type are left.
    let payout = data.object.map(|object| object.payout).unwrap_or_default();
    let Some(id) = payout.id.or(data.id) else { return Meaning::WITHOUT_ID };
    let status = payout.status.or_else(|| Text::new(&event_type.strip_prefix("payout.")?.to_ascii_uppercase()).ok());

    let Money { amount, currency, currency_code } = payout.amount_money.unwrap_or_default();
    let columns = kind::Payout::new(status.as_ref().and_then(|status| PAYOUT.get(status.as_str())), status.as_ref())
        .currency(currency.or(currency_code))
        .amount(amount)
        .arrives_at(payout.arrival_date.and_then(date::start_of))
        .bank_reference(payout.end_to_end_id);
    let common = Common { account, created_at: payout.created_at, ..Common::default() };
    let at = payout.updated_at.unwrap_or(sent_at);
    let stamp = Stamp { sequence: payout.version, ..Stamp::whole(at, Occasion::Step, common) };
    stamp.only(id, stamp.observe(columns))
}
