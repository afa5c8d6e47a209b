//! Payments, refunds and disputes.

use hookfold_machines::{
    Amount, Currency, Fact, Id, Parent, Statement, Text, Time, details,
    lifecycle::{DisputeState, PaymentInput, RefundState},
};
use serde::Deserialize;
use serde_json::Value;

use super::envelope::Entity;
use crate::{DecodeError, json, stamp::Stamp};

#[derive(Deserialize)]
struct Payment {
    currency: Option<Currency>,
    amount: Option<Amount>,
    amount_refunded: Option<Amount>,
    /// A flag, or `"1"`.
    #[serde(default)]
    captured: Value,
    #[serde(default, deserialize_with = "json::unless_blank")]
    customer_id: Option<Id>,
    #[serde(default, deserialize_with = "json::unless_blank")]
    invoice_id: Option<Id>,
    #[serde(default, deserialize_with = "json::unless_blank")]
    error_code: Option<Text>,
    #[serde(default, deserialize_with = "json::unless_blank")]
    error_reason: Option<Text>,
}

impl Payment {
    fn is_uncaptured(&self) -> bool {
        self.captured == false || self.captured == "0"
    }
}

pub(super) fn decode(entity: &Entity) -> Result<Vec<Fact>, DecodeError> {
    let payment: Payment = entity.parse()?;
    let input = match entity.status.as_str() {
        "created" => Some(PaymentInput::Pending),
        "authorized" => Some(PaymentInput::Authorized),
        "failed" => Some(PaymentInput::Failed),
        "captured" if payment.amount_refunded > Some(Amount::ZERO) => Some(PaymentInput::PartiallyRefunded),
        "captured" => Some(PaymentInput::ShowsCapture),
        // A hold that lapses is called a refund.
        "refunded" if payment.is_uncaptured() => Some(PaymentInput::Canceled),
        "refunded" => Some(PaymentInput::Refunded),
        _ => None,
    };
    let is_refunded = matches!(input, Some(PaymentInput::PartiallyRefunded | PaymentInput::Refunded));
    let details = details::Payment {
        currency: payment.currency,
        amount: payment.amount,
        amount_captured: payment.amount.filter(|_| is_refunded),
        amount_refunded: payment.amount_refunded,
        customer_id: payment.customer_id,
        failure_code: payment.error_reason.or(payment.error_code),
        ..Default::default()
    };
    let Entity { id, status, stamp, .. } = entity;
    let link =
        payment.invoice_id.map(|invoice| stamp.fact(invoice, Statement::InvoicePayment { payment_id: id.clone() }));
    let fact = stamp.fact(id.clone(), Statement::Payment(stamp.snapshot(input, Some(status), details)));
    Ok([fact].into_iter().chain(link).collect())
}

/// A refund or a dispute.
#[derive(Deserialize)]
struct Claim {
    payment_id: Option<Id>,
    currency: Option<Currency>,
    amount: Option<Amount>,
    reason_code: Option<Text>,
    respond_by: Option<Time>,
    phase: Option<Text>,
}

pub(super) fn refund(entity: &Entity, payment: Option<&Entity>) -> Result<Fact, DecodeError> {
    let Claim { payment_id, currency, amount, .. } = entity.parse()?;
    let state = match entity.status.as_str() {
        "pending" => Some(RefundState::Pending),
        "processed" => Some(RefundState::Succeeded),
        "failed" | "reversed" => Some(RefundState::Failed),
        _ => None,
    };
    let says = Statement::Refund {
        of: payment_id.map(Parent::Payment),
        may_be_hold: payment.map(Entity::parse::<Payment>).transpose()?.is_some_and(|it| it.is_uncaptured()),
        may_be_dispute: false,
        snapshot: entity.stamp.snapshot(state, Some(&entity.status), details::Refund { currency, amount }),
    };
    Ok(entity.stamp.fact(entity.id.clone(), says))
}

pub(super) fn dispute(entity: &Entity) -> Result<Fact, DecodeError> {
    let Claim { payment_id, currency, amount, reason_code, respond_by, phase } = entity.parse()?;
    let state = entity.status.as_str().parse().ok();
    // Razorpay takes the money only for a loss.
    let inquiry = (state != Some(DisputeState::Lost)).then_some(true);
    let details = details::Dispute { currency, amount, reason: reason_code, respond_by, inquiry };
    // These phases challenge a win.
    let may_undo = phase.is_some_and(|phase| phase.as_str().ends_with("arbitration"));
    let stamp = Stamp { may_undo, ..entity.stamp.clone() };
    let snapshot = stamp.snapshot(state, Some(&entity.status), details);
    Ok(stamp.fact(entity.id.clone(), Statement::Dispute { of: payment_id.map(Parent::Payment), snapshot }))
}
