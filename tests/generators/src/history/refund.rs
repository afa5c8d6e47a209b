//! Refunds, and the released holds that older API versions report as refunds.

use serde_json::{Value, json};

use super::{
    payment::Payment,
    story::{Object, Story},
};
use crate::stripe::ApiVersion;

/// Lets go of what was authorized and not captured. It makes no row.
pub fn of_hold(story: &mut Story, payment: &mut Payment) {
    if story.api != ApiVersion::Basil && payment.captured < payment.amount {
        payment.released = payment.amount - payment.captured;
        create(story, payment, payment.released, "succeeded");
        // A true refund of the same amount in the same second could not be told from it.
        story.later();
    }
}

/// Makes some refunds, and settles or fails some of them, in any order.
pub fn several(story: &mut Story, payment: &mut Payment) {
    let holds = payment.refunds.len();
    for turn in 0..story.dice.between(1, 5) {
        story.maybe_later();
        let left = payment.captured - payment.refunded;
        if turn == 0 || left > 0 && story.dice.one_in(2) {
            let some = story.dice.between(1, left);
            let amount = story.dice.pick(&[left, some, left.min(payment.captured / 4).max(1)]);
            let status = story.dice.pick(&["succeeded", "succeeded", "pending"]);
            payment.refunded += amount;
            create(story, payment, amount, status);
        } else {
            let index = story.dice.between(holds as i64, payment.refunds.len() as i64 - 1);
            advance(story, payment, index as usize);
        }
    }
    for refund in payment.refunds.iter().skip(holds) {
        let (id, state, amount) = (refund.get("id"), refund.get("status"), refund.get("amount"));
        story.vouch("refunds", json!({"id": id, "state": state, "amount": amount, "payment_id": payment.id()}));
    }
}

fn create(story: &mut Story, payment: &mut Payment, amount: i64, status: &str) {
    let refund = Object::new(json!({
        "id": story.dice.id("re"), "object": "refund", "status": status, "amount": amount, "currency": story.currency,
        "charge": payment.charge.get("id"), "payment_intent": payment.charge.get("payment_intent"),
        "metadata": {}, "created": story.now,
    }));
    if story.api != ApiVersion::Of2020 {
        story.emit("refund.created", &refund);
    }
    payment.refunds.push(refund);
    update_charge(story.api, payment);
    story.emit_change("charge.refunded", &payment.charge);
}

fn advance(story: &mut Story, payment: &mut Payment, index: usize) {
    let Some(refund) = payment.refunds.get_mut(index) else { return };
    let status = match refund.get("status").as_str() {
        Some("pending") => story.dice.pick(&["succeeded", "succeeded", "failed", "canceled"]),
        Some("succeeded") => "failed",
        _ => return,
    };
    refund.set(json!({"status": status}));
    story.emit_change("charge.refund.updated", refund);
    if story.api != ApiVersion::Of2020 {
        story.emit_change("refund.updated", refund);
        if status == "failed" {
            story.emit("refund.failed", refund);
        }
    }
    if status != "succeeded" {
        payment.refunded -= refund.get("amount").as_i64().unwrap_or(0);
        update_charge(story.api, payment);
        // The charge's total falls, and there may be no event to say so.
        if story.dice.one_in(2) {
            payment.has_fallen_silently = true;
            story.later();
        } else if payment.has_fallen_silently {
            story.later();
            story.emit_change("charge.updated", &payment.charge);
            story.later();
        } else {
            story.emit_change("charge.updated", &payment.charge);
        }
    }
}

fn update_charge(api: ApiVersion, payment: &mut Payment) {
    let (total, full) = (payment.refunded + payment.released, payment.refunded == payment.captured);
    payment.charge.set(if api == ApiVersion::Of2020 {
        let newest_first: Vec<Value> = payment.refunds.iter().rev().map(Object::to_json).collect();
        let list = json!({"object": "list", "data": newest_first, "has_more": false});
        json!({"amount_refunded": total, "refunded": full, "refunds": list})
    } else {
        json!({"amount_refunded": total, "refunded": full})
    });
}
