//! Balance transactions.

use serde_json::{Value, json};

use super::catalog::Currency;

#[derive(Clone, PartialEq)]
pub enum Kind {
    Charge { payment_intent: String },
    Refund,
    Dispute,
    DisputeReversal,
    Payout,
}

#[derive(Clone)]
pub struct Transaction {
    pub id: String,
    pub kind: Kind,
    pub currency: Currency,
    /// Negative when money leaves the balance.
    pub amount: i64,
    pub fee: i64,
    pub created: i64,
    pub available_on: i64,
    pub source: String,
}

impl Transaction {
    pub fn net(&self) -> i64 {
        self.amount - self.fee
    }

    /// As it reads at `now`.
    pub fn to_json(&self, now: i64) -> Value {
        let (transaction_type, reporting_category) = match self.kind {
            Kind::Charge { .. } => ("charge", "charge"),
            Kind::Refund => ("refund", "refund"),
            Kind::Dispute => ("adjustment", "dispute"),
            Kind::DisputeReversal => ("adjustment", "dispute_reversal"),
            Kind::Payout => ("payout", "payout"),
        };
        let fee_details = (self.fee != 0).then(|| {
            json!({
                "type": "stripe_fee", "amount": self.fee, "currency": self.currency.code(), "application": null,
                "description": if self.kind == Kind::Dispute { "Dispute fee" } else { "Stripe processing fees" },
            })
        });
        json!({
            "id": self.id, "object": "balance_transaction", "type": transaction_type, "source": self.source,
            "reporting_category": reporting_category, "currency": self.currency.code(), "exchange_rate": null,
            "amount": self.amount, "fee": self.fee, "fee_details": Vec::from_iter(fee_details), "net": self.net(),
            "created": self.created, "available_on": self.available_on, "description": null,
            "status": if self.available_on <= now { "available" } else { "pending" },
        })
    }
}
