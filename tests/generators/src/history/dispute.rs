//! Inquiries and chargebacks.

use serde_json::json;

use super::{
    payment::Payment,
    story::{Object, Story},
};
use crate::calendar::{DAY, rfc3339};

/// The statuses that a dispute goes through, and the state that it ends in.
const COURSES: [(&[&str], &str); 9] = [
    (&["needs_response"], "open"),
    (&["needs_response", "under_review"], "under_review"),
    (&["needs_response", "under_review", "won"], "won"),
    (&["needs_response", "under_review", "lost"], "lost"),
    (&["needs_response", "lost", "won"], "won"),
    (&["needs_response", "lost", "appeal_needs_response", "appeal_under_review"], "under_review"),
    (&["warning_needs_response", "warning_under_review", "warning_closed"], "closed"),
    (&["warning_needs_response", "warning_under_review", "needs_response"], "open"),
    (&["lost"], "lost"),
];

pub fn raise(story: &mut Story, payment: &mut Payment) {
    story.maybe_later();
    let (statuses, state) = story.dice.pick(&COURSES);
    let (amount, due_by) = (payment.captured - payment.refunded, story.now + 14 * DAY);
    let reason = story.dice.pick(&["fraudulent", "duplicate", "product_not_received"]);
    let mut dispute = Object::new(json!({
        "id": story.dice.id("du"), "object": "dispute", "status": statuses.first(), "amount": amount, "reason": reason,
        "currency": story.currency, "evidence_details": {"due_by": due_by}, "metadata": {}, "created": story.now,
        "charge": payment.charge.get("id"), "payment_intent": payment.charge.get("payment_intent"),
    }));
    story.emit("charge.dispute.created", &dispute);
    if dispute.get("status") != "warning_needs_response" {
        story.emit("charge.dispute.funds_withdrawn", &dispute);
    }
    for &status in statuses.iter().skip(1) {
        story.maybe_later();
        let closes = matches!(status, "won" | "lost" | "warning_closed");
        let event_type = if closes { "charge.dispute.closed" } else { "charge.dispute.updated" };
        story.emit_change(event_type, dispute.set(json!({"status": status})));
        if status == "won" {
            story.emit("charge.dispute.funds_reinstated", &dispute);
        }
    }
    payment.dispute_state = Some(state);
    let row = json!({
        "id": dispute.get("id"), "state": state, "provider_status": statuses.last(), "payment_id": payment.id(),
        "amount": amount, "reason": reason, "respond_by": rfc3339(due_by),
    });
    story.vouch("disputes", row);
}
