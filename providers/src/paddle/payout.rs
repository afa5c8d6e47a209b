//! Payouts. Paddle does not say which transactions are in one.

use hookfold_machines::{Currency, Id, Occasion, Text, kind};
use serde::Deserialize;

use super::tables::PAYOUT;
use crate::{Meaning, json, money::QuotedSigned, stamp::Stamp};

pub(super) const KEPT: &str = "id status amount currency_code remittance_reference";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payout {
    #[serde(deserialize_with = "json::lenient")]
    id: Option<Id>,
    #[serde(deserialize_with = "json::lenient")]
    status: Option<Text>,
    #[serde(deserialize_with = "json::lenient")]
    amount: Option<QuotedSigned>,
    #[serde(deserialize_with = "json::lenient")]
    currency_code: Option<Currency>,
    #[serde(deserialize_with = "json::lenient")]
    remittance_reference: Option<Text>,
}

pub(super) fn decode(data: &str, mut stamp: Stamp) -> Meaning {
    let Payout { id, status, amount, currency_code, remittance_reference } =
        json::parse(data, "data").unwrap_or_default();
    let Some(id) = id else { return Meaning::WITHOUT_ID };
    // It holds no time of its own.
    stamp.common.created_at = (stamp.occasion == Occasion::Created).then_some(stamp.at);
    let payout = kind::Payout::new(status.as_ref().and_then(|status| PAYOUT.get(status.as_str())), status.as_ref())
        .currency(currency_code)
        .amount(amount.map(|amount| amount.0))
        .bank_reference(remittance_reference);
    stamp.only(id, stamp.observe(payout))
}
