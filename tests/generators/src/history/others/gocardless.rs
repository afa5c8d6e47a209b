//! GoCardless: an event names an object and a step, and has no amount, currency or status.

use serde_json::{Value, json};

use super::common::{MONTH, millis, without_nulls};
use crate::{history::story::Story, json::with};

/// A payment, refund or subscription.
struct Resource {
    kind: &'static str,
    id: String,
    reference: Option<String>,
}

pub fn chapter(story: &mut Story) {
    let reference = Some(story.dice.id("order"));
    if story.dice.one_in(3) {
        return subscription(story, reference);
    }
    let payment = Resource { kind: "payment", id: story.code("PM"), reference };
    payment.step(story, "created", "api", "payment_created");
    let state = match story.dice.between(1, 12) {
        1 => "pending",
        2 => {
            payment.step(story, "cancelled", "api", "payment_cancelled");
            "canceled"
        }
        3 => {
            payment.step(story, "customer_approval_denied", "customer", "customer_approval_denied");
            "canceled"
        }
        4 => {
            payment.step(story, "customer_approval_granted", "customer", "customer_approval_granted");
            collect(story, &payment)
        }
        _ => collect(story, &payment),
    };
    if state == "captured" {
        for _ in 0..story.dice.pick(&[0, 0, 1, 2]) {
            refund(story);
        }
        if story.dice.one_in(4) {
            charge_back(story, &payment);
        }
    }
    payment.vouch(story, state, None);
}

impl Resource {
    fn step(&self, story: &mut Story, action: &str, origin: &str, cause: &str) {
        self.tell(story, action, json!({"origin": origin, "cause": cause}), json!({}));
    }

    /// Returns the event's id.
    fn tell(&self, story: &mut Story, action: &str, details: Value, links: Value) -> String {
        story.soon();
        let id = story.code("EV");
        let event = json!({
            "id": id, "created_at": millis(story.now), "resource_type": format!("{}s", self.kind),
            "action": action, "links": with(json!({self.kind: self.id}), links), "details": details,
            "metadata": {}, "resource_metadata": without_nulls(json!({"order_id": self.reference})),
        });
        story.send(json!({"events": [event]}));
        id
    }

    /// A step that is part of a payout to the merchant.
    fn settle(&self, story: &mut Story, action: &str, cause: &str) {
        story.days_later();
        let payout = story.code("PO");
        let id = self.tell(story, action, json!({"origin": "gocardless", "cause": cause}), json!({"payout": payout}));
        story.row("balance_entries", json!({"id": id, "payout_id": payout, format!("{}_id", self.kind): self.id}));
    }

    fn vouch(&self, story: &mut Story, state: &str, subscription: Option<&str>) {
        let row = json!({"id": self.id, "state": state, "reference": self.reference, "subscription_id": subscription});
        story.row(&format!("{}s", self.kind), without_nulls(row));
    }
}

/// Submits a payment to the bank, perhaps several times, and gives the state that it ends in.
fn collect(story: &mut Story, payment: &Resource) -> &'static str {
    for retries_left in (0..3).rev() {
        story.later();
        payment.step(story, "submitted", "gocardless", "payment_submitted");
        story.days_later();
        // A bank can fail a payment before it is confirmed, after that, and even after it is paid out.
        let (confirmed, paid_out, fails) = match story.dice.between(1, 12) {
            1 => return "pending",
            2 | 3 => (false, false, true),
            4 => (true, story.dice.one_in(2), true),
            _ => (true, !story.dice.one_in(4), false),
        };
        if confirmed {
            payment.step(story, "confirmed", "gocardless", "payment_confirmed");
        }
        if paid_out {
            payment.settle(story, "paid_out", "payment_paid_out");
        }
        if !fails {
            return "captured";
        }
        story.later();
        let retries = retries_left > 0 && story.dice.one_in(2);
        let details = json!({
            "origin": "bank", "cause": "refer_to_payer", "scheme": "bacs", "reason_code": "ARUDD-0",
            "will_attempt_retry": retries,
        });
        payment.tell(story, "failed", details, json!({}));
        if retries {
            payment.step(story, "resubmission_requested", "gocardless", "payment_autoretried");
        }
        // The money comes out of a later payout, by when a retry may be under way.
        if paid_out {
            payment.settle(story, "late_failure_settled", "late_failure_settled");
        }
        if !retries {
            break;
        }
    }
    "failed"
}

/// Its events name no payment, so the payment stays captured.
fn refund(story: &mut Story) {
    let refund = Resource { kind: "refund", id: story.code("RF"), reference: None };
    story.later();
    refund.step(story, "created", "api", "payment_refunded");
    let state = story.dice.pick(&["pending", "succeeded", "succeeded", "failed"]);
    if state == "succeeded" || state == "failed" && story.dice.one_in(2) {
        story.days_later();
        refund.step(story, "paid", "gocardless", "refund_paid");
        refund.settle(story, "refund_settled", "refund_settled");
    }
    if state == "failed" {
        story.days_later();
        refund.step(story, "failed", "gocardless", "refund_failed");
        if story.dice.one_in(2) {
            refund.settle(story, "funds_returned", "refund_returned");
        }
    }
    refund.vouch(story, state, None);
}

/// The payer has the money back at once, and only the bank can undo that.
fn charge_back(story: &mut Story, payment: &Resource) {
    story.days_later();
    payment.step(story, "charged_back", "bank", "authorisation_disputed");
    if story.dice.one_in(2) {
        payment.settle(story, "chargeback_settled", "chargeback_settled");
    }
    let mut ending = json!({"state": "lost"});
    if story.dice.one_in(3) {
        story.days_later();
        payment.step(story, "chargeback_cancelled", "bank", "payment_confirmed");
        ending = json!({"state": "won", "amount_lost": null});
    }
    story.row("disputes", with(json!({"id": payment.id, "payment_id": payment.id}), ending));
}

/// There is no trial, and a failed payment leaves it active.
fn subscription(story: &mut Story, reference: Option<String>) {
    let subscription = Resource { kind: "subscription", id: story.code("SB"), reference };
    subscription.step(story, "created", "api", "subscription_created");
    for _ in 0..story.dice.between(0, 3) {
        let next = story.now + MONTH;
        let payment = Resource { kind: "payment", id: story.code("PM"), reference: None };
        payment.step(story, "created", "gocardless", "payment_created");
        let details = json!({"origin": "gocardless", "cause": "payment_created"});
        subscription.tell(story, "payment_created", details, json!({"payment": payment.id}));
        let state = collect(story, &payment);
        payment.vouch(story, state, Some(&subscription.id));
        match story.dice.between(1, 6) {
            1 => subscription.step(story, "amended", "api", "subscription_amended"),
            2 => {
                subscription.step(story, "paused", "api", "subscription_paused");
                story.days_later();
                subscription.step(story, "resumed", "api", "subscription_resumed");
            }
            _ => {}
        }
        story.wait_until(next);
    }
    story.later();
    let state = story.dice.pick(&["active", "active", "paused", "canceled", "expired"]);
    match state {
        "paused" => subscription.step(story, "paused", "api", "subscription_paused"),
        "canceled" => subscription.step(story, "cancelled", "api", "subscription_cancelled"),
        "expired" => subscription.step(story, "finished", "gocardless", "subscription_finished"),
        _ => {}
    }
    subscription.vouch(story, state, None);
}
