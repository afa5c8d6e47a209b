//! Payouts. Paddle does not say which transactions are in one.

use hookfold_machines::{Currency, Id, Occasion, Text, kind};
use serde::Deserialize;

use super::tables::PAYOUT;
use crate::{DecodeError, Meaning, json, money::QuotedSigned, stamp::Stamp};

pub(super) const KEPT: &str = "id status amount currency_code remittance_reference";

#[derive(Deserialize)]
struct Payout {
    id: Option<Id>,
    status: Option<Text>,
    amount: Option<QuotedSigned>,
    currency_code: Option<Currency>,
    remittance_reference: Option<Text>,
}

pub(super) fn decode(data: &str, mut stamp: Stamp) -> Result<Meaning, DecodeError> {
    let Payout { id, status, amount, currency_code, remittance_reference } = json::parse(data, "data")?;
    let Some(id) = id else { return Ok(Meaning::WITHOUT_ID) };
    // It holds no time of its own.
    stamp.common.created_at = (stamp.occasion == Occasion::Created).then_some(stamp.at);
    let payout = kind::Payout::new(status.as_ref().and_then(|status| PAYOUT.get(status.as_str())), status.as_ref())
        .currency(currency_code)
        .amount(amount.map(|amount| amount.0))
        .bank_reference(remittance_reference);
    Ok(stamp.only(id, stamp.observe(payout)))
}
