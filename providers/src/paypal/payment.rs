//! Authorizations, captures and sales, each a payment by its own id; and their refunds and disputes.

use hookfold_machines::{
    Id, Parent, Statement, Text, Time, details,
    lifecycle::{DisputeState, PaymentInput, RefundState},
};
use serde::Deserialize;

use super::envelope::{Money, Resource};
use crate::{DecodeError, Meaning, json};

#[derive(Deserialize)]
struct Payment {
    id: Id,
    amount: Option<Money>,
    status_details: Option<StatusDetails>,
}

#[derive(Deserialize)]
struct StatusDetails {
    reason: Option<Text>,
}

pub(super) fn decode(mut resource: Resource) -> Result<Meaning, DecodeError> {
    let payment: Payment = resource.parse()?;
    let is_authorization = resource.event_type.starts_with("PAYMENT.AUTHORIZATION.");
    let input = match resource.status_name().as_str() {
        "PENDING" => Some(PaymentInput::Pending),
        "DENIED" | "DECLINED" | "FAILED" => Some(PaymentInput::Failed),
        "CREATED" | "AUTHORIZED" => Some(PaymentInput::Authorized),
        // The money is counted on the capture's row.
        "CAPTURED" | "PARTIALLY_CAPTURED" if is_authorization => Some(PaymentInput::ShowsHold),
        "VOIDED" | "EXPIRED" => Some(PaymentInput::Canceled),
        // It says so again when a hold on the money is lifted, which may follow a refund.
        "COMPLETED" => Some(PaymentInput::ShowsCapture),
        "PARTIALLY_REFUNDED" => Some(PaymentInput::PartiallyRefunded),
        "REFUNDED" => Some(PaymentInput::Refunded),
        _ => None,
    };
    // A buyer's complaint puts a completed capture on hold.
    resource.stamp.may_undo = input == Some(PaymentInput::Pending);
    let (currency, amount) = Money::read(payment.amount)?;
    let failure_code = payment.status_details.and_then(|details| details.reason);
    let details = details::Payment { currency, amount, failure_code, ..Default::default() };
    let Resource { stamp, status, .. } = resource;
    Ok(stamp.only(payment.id, Statement::Payment(stamp.snapshot(input, status.as_ref(), details))))
}

#[derive(Deserialize)]
struct Refund {
    id: Id,
    amount: Option<Money>,
    capture_id: Option<Id>,
    sale_id: Option<Id>,
    #[serde(default)]
    links: Vec<Link>,
}

#[derive(Deserialize)]
struct Link {
    rel: Option<String>,
    href: Option<String>,
}

pub(super) fn refund(resource: Resource) -> Result<Meaning, DecodeError> {
    let refund: Refund = resource.parse()?;
    let state = match resource.status_name().as_str() {
        "PENDING" => Some(RefundState::Pending),
        "COMPLETED" => Some(RefundState::Succeeded),
        "FAILED" => Some(RefundState::Failed),
        "CANCELLED" => Some(RefundState::Canceled),
        _ => None,
    };
    let up = refund.links.iter().find(|link| link.rel.as_deref() == Some("up"));
    let linked = up.and_then(|link| Id::new(link.href.as_ref()?.rsplit('/').next()?).ok());
    let (currency, amount) = Money::read(refund.amount)?;
    let says = Statement::Refund {
        of: refund.capture_id.or(refund.sale_id).or(linked).map(Parent::Payment),
        may_be_hold: false,
        may_be_dispute: resource.event_type.ends_with(".REVERSED"),
        snapshot: resource.stamp.snapshot(state, resource.status.as_ref(), details::Refund { currency, amount }),
    };
    Ok(resource.stamp.only(refund.id, says))
}

#[derive(Deserialize)]
struct Dispute {
    dispute_id: Id,
    #[serde(default)]
    disputed_transactions: Vec<Disputed>,
    dispute_amount: Option<Money>,
    reason: Option<Text>,
    dispute_life_cycle_stage: Option<Text>,
    dispute_outcome: Option<Outcome>,
    #[serde(default, deserialize_with = "json::lenient")]
    seller_response_due_date: Option<Time>,
}

#[derive(Deserialize)]
struct Disputed {
    seller_transaction_id: Option<Id>,
}

#[derive(Deserialize)]
struct Outcome {
    outcome_code: Option<Text>,
}

pub(super) fn dispute(mut resource: Resource) -> Result<Meaning, DecodeError> {
    let dispute: Dispute = resource.parse()?;
    let outcome = dispute.dispute_outcome.and_then(|outcome| outcome.outcome_code);
    let state = match (resource.status_name().as_str(), outcome.as_ref().map(Text::as_str)) {
        ("OPEN" | "WAITING_FOR_SELLER_RESPONSE", _) => Some(DisputeState::Open),
        ("WAITING_FOR_BUYER_RESPONSE" | "UNDER_REVIEW", _) => Some(DisputeState::UnderReview),
        ("RESOLVED", Some("RESOLVED_BUYER_FAVOUR" | "ACCEPTED")) => Some(DisputeState::Lost),
        ("RESOLVED", Some("RESOLVED_SELLER_FAVOUR" | "CANCELED_BY_BUYER" | "DENIED")) => Some(DisputeState::Won),
        ("RESOLVED", Some("RESOLVED_WITH_PAYOUT" | "NONE")) => Some(DisputeState::Closed),
        _ => None,
    };
    let (currency, amount) = Money::read(dispute.dispute_amount)?;
    let is_inquiry = dispute.dispute_life_cycle_stage.is_some_and(|stage| stage.as_str() == "INQUIRY");
    let details = details::Dispute {
        currency,
        amount,
        reason: dispute.reason,
        respond_by: dispute.seller_response_due_date,
        inquiry: (is_inquiry && state != Some(DisputeState::Lost)).then_some(true),
    };
    // Either side can appeal.
    resource.stamp.may_undo = true;
    let of = dispute.disputed_transactions.into_iter().find_map(|it| it.seller_transaction_id).map(Parent::Payment);
    let snapshot = resource.stamp.snapshot(state, resource.status.as_ref(), details);
    Ok(resource.stamp.only(dispute.dispute_id, Statement::Dispute { of, snapshot }))
}
