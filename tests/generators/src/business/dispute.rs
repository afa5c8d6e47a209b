//! A chargeback of a whole payment.

use serde_json::json;

use super::{
    ledger::{Kind, Transaction},
    payment::Payment,
    stripe::Stripe,
};
use crate::{
    calendar::{DAY, midnight},
    json::with,
};

#[derive(Clone, Copy)]
pub enum Verdict {
    Won,
    Lost,
}

/// Takes up to 60 days.
pub fn chargeback(stripe: &mut Stripe, payment: &Payment, verdict: Verdict) {
    let Payment { amount, currency, .. } = *payment;
    let (id, due_by) = (stripe.dice.id("du"), midnight(stripe.now) + 14 * DAY - 1);
    let withdrawal = Transaction::book(stripe, Kind::Dispute, &id, currency, -amount);
    let opened = json!({
        "id": id, "object": "dispute", "status": "needs_response", "reason": "subscription_canceled",
        "amount": amount, "currency": currency.code(), "charge": payment.latest_charge, "payment_intent": payment.id,
        "balance_transactions": [withdrawal.to_json(stripe.now)], "is_charge_refundable": false,
        "evidence_details": {"due_by": due_by, "has_evidence": false, "past_due": false, "submission_count": 0},
        "created": stripe.now, "metadata": {}, "livemode": true,
    });
    stripe.emit("charge.dispute.created", &opened);
    stripe.emit("charge.dispute.funds_withdrawn", &opened);

    stripe.now = stripe.in_days(3, 10);
    let opened = with(opened, json!({"balance_transactions": [withdrawal.to_json(stripe.now)]}));
    let evidence = json!({"due_by": due_by, "has_evidence": true, "past_due": false, "submission_count": 1});
    let answered = with(opened.clone(), json!({"status": "under_review", "evidence_details": evidence}));
    stripe.emit_change("charge.dispute.updated", &opened, &answered);

    stripe.now = stripe.in_days(30, 50);
    match verdict {
        Verdict::Lost => {
            let lost = with(answered.clone(), json!({"status": "lost"}));
            stripe.emit_change("charge.dispute.closed", &answered, &lost);
        }
        Verdict::Won => {
            let reversal = Transaction::book(stripe, Kind::DisputeReversal, &id, currency, amount);
            let transactions = [withdrawal, reversal].map(|transaction| transaction.to_json(stripe.now));
            let changes = json!({"status": "won", "balance_transactions": transactions, "is_charge_refundable": true});
            let won = with(answered.clone(), changes);
            stripe.emit_change("charge.dispute.closed", &answered, &won);
            stripe.emit("charge.dispute.funds_reinstated", &won);
        }
    }
}
