//! A payment: its attempts, its hold and its capture.

use serde_json::{Value, json};

use super::{
    dispute, refund,
    story::{Api, DAY, Object, Story},
};

pub struct Payment {
    /// The oldest integrations make charges without one.
    intent: Option<Object>,
    /// The latest attempt.
    pub charge: Object,
    state: &'static str,
    failure_code: Option<&'static str>,
    metadata: Value,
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

/// An order in a shop, however it ends.
pub fn order(story: &mut Story) {
    let (amount, reference) = (story.between(5, 500) * 100, story.id("order"));
    let mut payment = Payment::new(amount, Some(reference));
    if story.api != Api::Of2020 || story.one_in(2) {
        payment.create_intent(story, None);
        for _ in 0..story.pick(&[0, 0, 0, 1, 2]) {
            payment.decline(story);
        }
    }
    match story.between(1, 10) {
        1 if payment.intent.is_none() => payment.decline(story),
        1 if story.one_in(2) => payment.cancel_intent(story),
        1 => {}
        2..=5 => payment.hold(story),
        6 => {
            payment.start_debit(story);
            if !story.one_in(4) {
                let clears = !story.one_in(3);
                payment.settle_debit(story, clears);
            }
        }
        _ => payment.pay(story),
    }
    payment.finish(story);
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
            "id": story.id("pi"), "object": "payment_intent", "status": "requires_payment_method",
            "amount": self.amount, "amount_capturable": 0, "amount_received": 0, "currency": story.currency,
            "customer": story.customer, "last_payment_error": null, "metadata": self.metadata,
            "created": story.now, "livemode": false,
        }));
        if story.api != Api::Basil {
            intent.set(json!({"invoice": invoice}));
        }
        story.emit("payment_intent.created", &intent);
        self.intent = Some(intent);
    }

    fn move_intent(&mut self, story: &mut Story, step: &str, changes: Value) {
        if let Some(intent) = &mut self.intent {
            story.emit(&format!("payment_intent.{step}"), intent.set(changes));
        }
    }

    fn attempt(&mut self, story: &mut Story, status: &str, outcome: Value) {
        story.maybe_later();
        self.charge = Object::new(json!({
            "id": story.id("ch"), "object": "charge", "status": status, "paid": status == "succeeded",
            "amount": self.amount, "amount_captured": 0, "amount_refunded": 0, "captured": false, "refunded": false,
            "currency": story.currency, "customer": story.customer, "failure_code": null, "metadata": self.metadata,
            "payment_intent": self.intent.as_ref().map(|intent| intent.get("id")),
            "created": story.now, "livemode": false,
        }));
        story.emit(&format!("charge.{status}"), self.charge.set(outcome));
    }

    pub fn decline(&mut self, story: &mut Story) {
        if story.one_in(3) {
            self.move_intent(
                story,
                "requires_action",
                json!({"status": "requires_action", "last_payment_error": null}),
            );
            story.later();
        }
        let code = story.pick(&["card_declined", "expired_card", "incorrect_cvc"]);
        self.attempt(story, "failed", json!({"failure_code": code}));
        self.fail(story, code);
    }

    fn fail(&mut self, story: &mut Story, code: &'static str) {
        let failure = json!({"status": "requires_payment_method", "last_payment_error": {"code": code}});
        self.move_intent(story, "payment_failed", failure);
        (self.state, self.failure_code) = ("failed", Some(code));
        // An intent's events have no previous values, so only time tells two attempts apart.
        story.later();
    }

    pub fn pay(&mut self, story: &mut Story) {
        self.attempt(story, "succeeded", json!({"captured": true, "amount_captured": self.amount}));
        self.succeed(story, self.amount);
        if story.one_in(3) {
            story.maybe_later();
            let settled = json!({"balance_transaction": story.id("txn")});
            story.emit_change("charge.updated", self.charge.set(settled));
        }
    }

    fn succeed(&mut self, story: &mut Story, captured: i64) {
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

    fn hold(&mut self, story: &mut Story) {
        self.attempt(story, "succeeded", json!({}));
        let held = json!({"status": "requires_capture", "amount_capturable": self.amount, "last_payment_error": null});
        self.move_intent(story, "amount_capturable_updated", held);
        (self.state, self.failure_code) = ("authorized", None);
        story.maybe_later();
        match story.between(1, 7) {
            1 => {}
            2 => self.release(story),
            3 => {
                story.now += 7 * DAY;
                story.emit("charge.expired", &self.charge);
                self.release(story);
            }
            4 => self.capture(story, self.amount),
            // Then a full refund has the same amount as the released hold.
            5 => self.capture(story, self.amount / 2),
            _ => {
                let part = story.between(1, self.amount - 1);
                self.capture(story, part);
            }
        }
    }

    fn capture(&mut self, story: &mut Story, amount: i64) {
        if story.api == Api::Basil && amount > 1 && story.one_in(3) {
            let first = story.between(1, amount - 1);
            story.emit_change("charge.captured", self.charge.set(json!({"captured": true, "amount_captured": first})));
            let open = json!({"amount_received": first, "amount_capturable": self.amount - first});
            self.move_intent(story, "amount_capturable_updated", open);
            story.maybe_later();
        }
        story.emit_change("charge.captured", self.charge.set(json!({"captured": true, "amount_captured": amount})));
        self.succeed(story, amount);
        refund::of_hold(story, self);
    }

    fn release(&mut self, story: &mut Story) {
        refund::of_hold(story, self);
        self.cancel_intent(story);
    }

    pub fn cancel_intent(&mut self, story: &mut Story) {
        let canceled = json!({"status": "canceled", "amount_capturable": 0, "last_payment_error": null});
        self.move_intent(story, "canceled", canceled);
        (self.state, self.failure_code) = ("canceled", None);
    }

    /// Plays out what may follow a capture, and notes the row.
    pub fn finish(mut self, story: &mut Story) {
        if self.captured > 0 && story.one_in(2) {
            refund::several(story, &mut self);
        }
        if self.captured > self.refunded && story.one_in(5) {
            dispute::raise(story, &mut self);
        }
        self.vouch(story);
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
