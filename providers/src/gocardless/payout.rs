//! Payouts, and the entries that say which payments and refunds are in them.
//!
//! The API's `payout_items` are not read: they have no ids, and their amounts include fractions of a cent.

use chrono::NaiveDate;
use hookfold_machines::{
    Common, Fact, Id, Text, Time,
    kind::{BalanceEntry, EntryCategory, Payout},
    lifecycle::BalanceEntryState,
};
use serde::Deserialize;

use super::{links::Links, tables::PAYOUT};
use crate::{DecodeError, Input, date, stamp::Stamp};

pub(super) const KEPT: &str = "payout arrival_date";

/// A payment's field of this name is for the payer's bank statement, and may name them.
pub(super) const KEPT_OF_FETCHED: &str = "/reference";

pub(super) const RESOURCE: &str = "payouts";

/// What only a fetched payout has.
#[derive(Deserialize)]
struct Transfer {
    arrival_date: Option<NaiveDate>,
    reference: Option<Text>,
}

pub(super) fn fetched(input: &Input, name: &str, status: Option<&Text>) -> Result<Payout, DecodeError> {
    let Transfer { arrival_date, reference } = input.parse()?;
    let payout = Payout::new(PAYOUT.get(name), status)
        .arrives_at(arrival_date.and_then(date::start_of))
        .bank_reference(reference);
    Ok(payout)
}

/// `None` unless the event settles something in a payout. The entry has the event's id, and no amount.
pub(super) fn entry(event_id: &Id, action: &Text, links: &Links, at: Time) -> Option<Fact> {
    let payout_id = links.payout.clone()?;
    let category = match action.as_str() {
        "paid_out" => EntryCategory::Payment,
        "refund_settled" | "funds_returned" => EntryCategory::Refund,
        "chargeback_settled" => EntryCategory::Dispute,
        "late_failure_settled" => EntryCategory::Other,
        _ => return None,
    };
    let entry = BalanceEntry::new(Some(BalanceEntryState::Available), None)
        .category(category.text())
        .provider_type(Some(action.clone()))
        .refund_id(links.refund.clone())
        .dispute_id(links.payment.clone().filter(|_| category == EntryCategory::Dispute))
        .payout_id(Some(payout_id));
    let common = Common { account: links.organisation.clone(), created_at: Some(at), ..Common::default() };
    let stamp = Stamp::part(at, common);
    Some(stamp.fact(event_id.clone(), stamp.observe_under(links.payment.clone(), entry)))
}
