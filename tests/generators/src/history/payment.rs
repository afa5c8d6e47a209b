//! A payment: its attempts, its hold and its capture.

use serde_json::{Value, json};

use super::story::{Object, Story};
use crate::stripe::ApiVersion;

pub struct Payment {
    /// The oldest integrations make charges without one.
    pub intent: Option<Object>,
    /// The latest attempt.
    pub charge: Object,
    pub state: &'static str,
    pub failure_code: Option<&'static str>,
    pub metadata: Value,
    pub reference: Option<String>,
    pub amount: i64,
    pub captured: i64,
    pub refunded: i64,
    /// The released hold, where the API version reports it as a refund.
    pub released: i64,
    /// Every Refund object of the charge, that of a released hold too.
    pub refunds: Vec<Object>,
    /// Previous values then no longer link the charge's events, so only time can tell a rise from a fall.
    pub has_fallen_silently: bool,
    pub dispute_state: Option<&'static str>,
}

impl Payment {
    pub fn new(amount: i64, order_id: Option<String>) -> Self {
        Self {
            intent: None,
            charge: Object::new(Value::Null),
            state: "pending",
            failure_code: None,
            metadata: order_id.as_ref().map_or(json!({}), |id| json!({"order_id": id})),
            reference: order_id,
            amount,
            captured: 0,
            refunded: 0,
            released: 0,
            refunds: Vec::new(),
            has_fallen_silently: false,
            dispute_state: None,
        }
    }

    pub fn id(&self) -> &Value {
        self.intent.as_ref().unwrap_or(&self.charge).get("id")
    }

    pub fn create_intent(&mut self, story: &mut Story, invoice: Option<&Value>) {
        let mut intent = Object::new(json!({
            "id": story.dice.id("pi"), "object": "payment_intent", "status": "requires_payment_method",
            "amount": self.amount, "amount_capturable": 0, "amount_received": 0, "currency": story.currency,
            "customer": story.customer, "last_payment_error": null, "metadata": self.metadata,
            "created": story.now, "livemode": false,
        }));
        if story.api != ApiVersion::Basil {
            intent.set(json!({"invoice": invoice}));
        }
        story.emit("payment_intent.created", &intent);
        self.intent = Some(intent);
    }

    pub fn move_intent(&mut self, story: &mut Story, step: &str, changes: Value) {
        if let Some(intent) = &mut self.intent {
            story.emit(&format!("payment_intent.{step}"), intent.set(changes));
        }
    }

    pub fn attempt(&mut self, story: &mut Story, status: &str, outcome: Value) {
        story.maybe_later();
        self.charge = Object::new(json!({
            "id": story.dice.id("ch"), "object": "charge", "status": status, "paid": status == "succeeded",
            "amount": self.amount, "amount_captured": 0, "amount_refunded": 0, "captured": false, "refunded": false,
            "currency": story.currency, "customer": story.customer, "failure_code": null, "metadata": self.metadata,
            "payment_intent": self.intent.as_ref().map(|intent| intent.get("id")),
            "created": story.now, "livemode": false,
        }));
        story.emit(&format!("charge.{status}"), self.charge.set(outcome));
    }

    pub fn decline(&mut self, story: &mut Story) {
        if story.dice.one_in(3) {
            self.move_intent(
                story,
                "requires_action",
                json!({"status": "requires_action", "last_payment_error": null}),
            );
            story.later();
        }
        let code = story.dice.pick(&["card_declined", "expired_card", "incorrect_cvc"]);
        self.attempt(story, "failed", json!({"failure_code": code}));
        self.fail(story, code);
    }

    pub fn fail(&mut self, story: &mut Story, code: &'static str) {
        let failure = json!({"status": "requires_payment_method", "last_payment_error": {"code": code}});
        self.move_intent(story, "payment_failed", failure);
        (self.state, self.failure_code) = ("failed", Some(code));
        // An intent's events have no previous values, so only time tells two attempts apart.
        story.later();
    }

    pub fn pay(&mut self, story: &mut Story) {
        self.attempt(story, "succeeded", json!({"captured": true, "amount_captured": self.amount}));
        self.succeed(story, self.amount);
        if story.dice.one_in(3) {
            story.maybe_later();
            let settled = json!({"balance_transaction": story.dice.id("txn")});
            story.emit_change("charge.updated", self.charge.set(settled));
        }
    }

    pub fn succeed(&mut self, story: &mut Story, captured: i64) {
        let success = json!({
            "status": "succeeded", "amount_received": captured, "amount_capturable": 0, "last_payment_error": null,
        });
        self.move_intent(story, "succeeded", success);
        (self.state, self.captured, self.failure_code) = ("captured", captured, None);
    }

    /// A bank debit says `captured` before any money has moved.
    pub fn start_debit(&mut self, story: &mut Story) {
        self.attempt(story, "pending", json!({"captured": true, "amount_captured": self.amount}));
        self.move_intent(story, "processing", json!({"status": "processing", "last_payment_error": null}));
        (self.state, self.failure_code) = ("pending", None);
    }

    pub fn settle_debit(&mut self, story: &mut Story, clears: bool) {
        if clears {
            story.maybe_later();
            story.emit("charge.succeeded", self.charge.set(json!({"status": "succeeded", "paid": true})));
            self.succeed(story, self.amount);
        } else {
            story.later();
            let code = "insufficient_funds";
            story.emit("charge.failed", self.charge.set(json!({"status": "failed", "failure_code": code})));
            self.fail(story, code);
        }
    }

    pub fn cancel_intent(&mut self, story: &mut Story) {
        let canceled = json!({"status": "canceled", "amount_capturable": 0, "last_payment_error": null});
        self.move_intent(story, "canceled", canceled);
        (self.state, self.failure_code) = ("canceled", None);
    }

    pub fn vouch(self, story: &mut Story) {
        let state = match self.refunded {
            0 => self.state,
            all if all == self.captured => "refunded",
            _ => "partially_refunded",
        };
        let row = json!({
            "id": self.id(), "state": state, "amount": self.amount, "amount_captured": self.captured,
            "amount_refunded": self.refunded, "customer_id": story.customer, "dispute_state": self.dispute_state,
            "failure_code": self.failure_code, "reference": self.reference,
        });
        story.vouch("payments", row);
    }
}
