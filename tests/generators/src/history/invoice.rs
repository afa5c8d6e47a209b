//! Invoices, and the payments that settle them.

use serde_json::{Value, json};

use super::{
    payment::Payment,
    story::{Object, Story},
};
use crate::{
    calendar::{DAY, rfc3339},
    stripe::ApiVersion,
};

pub struct Invoice {
    object: Object,
    subscription: Option<Value>,
    payment: Payment,
    attempts: i64,
    paid_at: Option<i64>,
}

/// An invoice that belongs to no subscription, however it ends.
pub fn one_off(story: &mut Story) {
    let amount = story.dice.between(5, 500) * 100;
    let mut invoice = Invoice::draft(story, amount, None);
    if story.dice.one_in(6) {
        story.maybe_later();
        story.emit("invoice.deleted", &invoice.object);
        return invoice.vouch(story, "deleted".into(), None);
    }
    invoice.finalize(story);
    for _ in 0..story.dice.between(0, 2) {
        invoice.decline(story);
    }
    if story.dice.one_in(3) {
        story.maybe_later();
        invoice.step(story, "invoice.marked_uncollectible", json!({"status": "uncollectible"}));
    }
    match story.dice.between(1, 4) {
        1 => {}
        2 => invoice.void(story),
        _ => invoice.pay(story),
    }
    invoice.finish(story);
}

impl Invoice {
    pub fn draft(story: &mut Story, amount: i64, subscription: Option<&Value>) -> Self {
        let mut object = Object::new(json!({
            "id": story.dice.id("in"), "object": "invoice", "status": "draft", "customer": story.customer,
            "currency": story.currency, "amount_due": amount, "amount_paid": 0, "attempt_count": 0,
            "billing_reason": if subscription.is_some() { "subscription_cycle" } else { "manual" },
            "next_payment_attempt": null, "status_transitions": {"paid_at": null}, "metadata": {},
            "period_start": story.now, "period_end": story.now, "created": story.now, "livemode": false,
        }));
        object.set(match story.api {
            ApiVersion::Basil => {
                json!({"parent": subscription.map(|id| json!({"subscription_details": {"subscription": id}}))})
            }
            _ => json!({"subscription": subscription, "payment_intent": null}),
        });
        story.emit("invoice.created", &object);
        let payment = Payment::new(amount, None);
        Self { object, subscription: subscription.cloned(), payment, attempts: 0, paid_at: None }
    }

    /// Many endpoints do not take `invoice.updated`, so it is not always there.
    fn step(&mut self, story: &mut Story, event_type: &str, changes: Value) {
        story.emit(event_type, self.object.set(changes));
        if story.dice.one_in(2) {
            story.emit_change("invoice.updated", &self.object);
        }
    }

    pub fn finalize(&mut self, story: &mut Story) {
        story.maybe_later();
        self.payment.create_intent(story, Some(self.object.get("id")));
        let changes = match story.api {
            ApiVersion::Basil => json!({"status": "open"}),
            _ => json!({"status": "open", "payment_intent": self.payment.id()}),
        };
        self.step(story, "invoice.finalized", changes);
    }

    pub fn decline(&mut self, story: &mut Story) {
        self.attempts += 1;
        let changes = json!({"attempt_count": self.attempts, "next_payment_attempt": story.now + 3 * DAY});
        self.step(story, "invoice.payment_failed", changes);
        self.payment.decline(story);
    }

    pub fn pay(&mut self, story: &mut Story) {
        self.payment.pay(story);
        (self.attempts, self.paid_at) = (self.attempts + 1, Some(story.now));
        let changes = json!({
            "status": "paid", "amount_paid": self.payment.amount, "attempt_count": self.attempts,
            "next_payment_attempt": null, "status_transitions": {"paid_at": story.now},
        });
        self.step(story, "invoice.paid", changes);
        story.emit("invoice.payment_succeeded", &self.object);
        if story.api == ApiVersion::Basil {
            let link = Object::new(json!({
                "id": story.dice.id("inpay"), "object": "invoice_payment", "status": "paid", "invoice": self.object.get("id"),
                "payment": {"type": "payment_intent", "payment_intent": self.payment.id()},
            }));
            story.emit("invoice_payment.paid", &link);
        }
    }

    pub fn void(&mut self, story: &mut Story) {
        story.maybe_later();
        self.step(story, "invoice.voided", json!({"status": "void", "next_payment_attempt": null}));
        self.payment.cancel_intent(story);
    }

    /// Notes the rows of a finalized invoice and of its payment.
    pub fn finish(self, story: &mut Story) {
        // From basil on, nothing links the two until the invoice is paid.
        let is_linked = story.api != ApiVersion::Basil || self.paid_at.is_some();
        self.vouch(story, self.object.get("status").clone(), is_linked.then(|| [self.payment.id()]));
        self.payment.vouch(story);
    }

    fn vouch(&self, story: &mut Story, state: Value, payment_ids: Option<[&Value; 1]>) {
        let row = json!({
            "id": self.object.get("id"), "state": state, "customer_id": story.customer,
            "subscription_id": self.subscription, "payment_ids": payment_ids, "amount_due": self.payment.amount,
            "amount_paid": self.payment.captured, "attempt_count": self.attempts, "paid_at": self.paid_at.map(rfc3339),
        });
        story.vouch("invoices", row);
    }
}
