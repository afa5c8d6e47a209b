//! An adjustment is a refund, a step of a dispute, or a credit, which moves no money.

use hookfold_machines::{
    Currency, Id, Parent, Statement, Text,
    details::{Dispute, Refund},
    lifecycle::{DisputeState, RefundState},
};
use serde::Deserialize;

use crate::{
    DecodeError, Meaning, json,
    money::Quoted,
    stamp::{Stamp, refund_of},
};

#[derive(Deserialize)]
struct Adjustment {
    id: Id,
    action: Text,
    status: Text,
    transaction_id: Id,
    currency_code: Option<Currency>,
    totals: Option<Totals>,
}

#[derive(Deserialize)]
struct Totals {
    total: Option<Quoted>,
}

pub(super) fn decode(data: &str, mut stamp: Stamp) -> Result<Meaning, DecodeError> {
    let Adjustment { id, action, status, transaction_id, currency_code: currency, totals } = json::parse(data, "data")?;
    let amount = totals.and_then(|totals| Some(totals.total?.0));
    let state = match (action.as_str(), status.as_str()) {
        ("refund", name) => {
            let state = match name {
                "pending_approval" => Some(RefundState::Pending),
                "approved" => Some(RefundState::Succeeded),
                "rejected" | "reversed" => Some(RefundState::Failed),
                _ => None,
            };
            let snapshot = stamp.snapshot(state, Some(&status), Refund { currency, amount });
            return Ok(stamp.only(id, refund_of(Some(transaction_id), snapshot)));
        }
        ("chargeback", "approved") => Some(DisputeState::Lost),
        ("chargeback", "reversed") | ("chargeback_reverse", "approved") => Some(DisputeState::Won),
        ("chargeback_warning", "approved") | ("chargeback", "pending_approval") => Some(DisputeState::Open),
        ("chargeback_warning", "reversed") | ("chargeback_warning_reverse", "approved") => Some(DisputeState::Closed),
        (action, _) if action.starts_with("chargeback") => None,
        _ => return Ok(Meaning::UNTRACKED),
    };
    let inquiry = action.as_str().starts_with("chargeback_warning").then_some(true);
    // A reversal is a second adjustment that names only the transaction, so that is the dispute's id.
    stamp.may_undo = true;
    let snapshot = stamp.snapshot(state, Some(&status), Dispute { currency, amount, inquiry, ..Dispute::default() });
    Ok(stamp.only(transaction_id.clone(), Statement::Dispute { of: Some(Parent::Payment(transaction_id)), snapshot }))
}
