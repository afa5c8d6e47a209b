//! The payment of an invoice: its intent, a charge for each attempt, and its refunds.

use serde_json::{Value, json};

use super::{
    catalog::Currency,
    customer::Customer,
    ledger::{Kind, Transaction},
    stripe::Stripe,
};
use crate::{json::with, stripe::ApiVersion};

pub struct Payment {
    /// The intent's.
    pub id: String,
    pub amount: i64,
    pub currency: Currency,
    pub latest_charge: Option<String>,
    created: i64,
    refunded: i64,
    /// The fields that the intent and its charges have in common.
    shared: Value,
    billing_details: Value,
    /// The charge that succeeded, as last told.
    charge: Value,
}

impl Payment {
    pub fn new(stripe: &mut Stripe, customer: &Customer, invoice: &str, amount: i64) -> Self {
        let shared = json!({
            "amount": amount, "currency": customer.currency.code(), "customer": customer.id,
            "metadata": {}, "livemode": true,
        });
        Self {
            id: stripe.dice.id("pi"),
            amount,
            currency: customer.currency,
            latest_charge: None,
            created: stripe.now,
            refunded: 0,
            shared: match stripe.version {
                ApiVersion::Of2020 | ApiVersion::Acacia => with(shared, json!({"invoice": invoice})),
                ApiVersion::Basil => shared,
            },
            billing_details: json!({"name": customer.name, "email": customer.email, "address": customer.address}),
            charge: Value::Null,
        }
    }

    pub fn decline(&mut self, stripe: &mut Stripe) {
        let (id, message) = (stripe.dice.id("ch"), "Your card has insufficient funds.");
        let outcome = json!({"status": "failed", "failure_code": "card_declined", "failure_message": message});
        let charge = with(self.attempt(&id, stripe.now), outcome);
        stripe.emit("charge.failed", &charge);
        let error = json!({
            "type": "card_error", "code": "card_declined", "decline_code": "insufficient_funds",
            "message": message, "charge": id,
        });
        let outcome = json!({"status": "requires_payment_method", "last_payment_error": error});
        stripe.emit("payment_intent.payment_failed", &with(self.intent(), outcome));
    }

    pub fn succeed(&mut self, stripe: &mut Stripe) {
        let (id, kind) = (stripe.dice.id("ch"), Kind::Charge { payment_intent: self.id.clone() });
        let transaction = Transaction::book(stripe, kind, &id, self.currency, self.amount);
        let outcome = json!({
            "status": "succeeded", "paid": true, "captured": true, "amount_captured": self.amount,
            "balance_transaction": transaction.id,
        });
        self.charge = with(self.attempt(&id, stripe.now), outcome);
        stripe.emit("charge.succeeded", &self.charge);
        let outcome = json!({"status": "succeeded", "amount_received": self.amount});
        stripe.emit("payment_intent.succeeded", &with(self.intent(), outcome));
    }

    /// Refunds a percentage of what is left.
    pub fn refund(&mut self, stripe: &mut Stripe, percent: i64) {
        let (id, amount) = (stripe.dice.id("re"), (self.amount - self.refunded) * percent / 100);
        let transaction = Transaction::book(stripe, Kind::Refund, &id, self.currency, -amount);
        let refund = json!({
            "id": id, "object": "refund", "status": "succeeded", "amount": amount, "currency": self.currency.code(),
            "charge": self.latest_charge, "payment_intent": self.id, "balance_transaction": transaction.id,
            "reason": "requested_by_customer", "created": stripe.now, "metadata": {},
            "destination_details": {"type": "card", "card": {"type": "refund", "reference_status": "pending"}},
        });
        stripe.emit("refund.created", &refund);

        self.refunded += amount;
        let changes = json!({"amount_refunded": self.refunded, "refunded": self.refunded == self.amount});
        let charge = with(self.charge.clone(), changes);
        stripe.emit_change("charge.refunded", &self.charge, &charge);
        self.charge = charge;

        // The bank's reference follows, and moves no money.
        stripe.now += stripe.dice.between(60, 600);
        let reference = stripe.dice.between(100_000_000_000, 999_999_999_999).to_string();
        let card = json!({"type": "refund", "reference_status": "available", "reference": reference});
        let traced = with(refund.clone(), json!({"destination_details": {"type": "card", "card": card}}));
        stripe.emit_change("refund.updated", &refund, &traced);
    }

    /// A new charge, before its outcome.
    fn attempt(&mut self, id: &str, now: i64) -> Value {
        self.latest_charge = Some(id.into());
        let fields = json!({
            "id": id, "object": "charge", "payment_intent": self.id, "created": now, "paid": false, "captured": false,
            "amount_captured": 0, "amount_refunded": 0, "refunded": false, "disputed": false,
            "balance_transaction": null, "failure_code": null, "failure_message": null,
            "billing_details": self.billing_details,
            "payment_method_details": {"type": "card", "card": {"brand": "visa", "last4": "4242"}},
        });
        with(self.shared.clone(), fields)
    }

    fn intent(&self) -> Value {
        let fields = json!({
            "id": self.id, "object": "payment_intent", "created": self.created, "capture_method": "automatic",
            "amount_capturable": 0, "amount_received": 0, "latest_charge": self.latest_charge,
            "last_payment_error": null, "canceled_at": null, "payment_method_types": ["card"],
        });
        with(self.shared.clone(), fields)
    }
}
