//! Checkout Sessions, whose reference reaches their payment or subscription.

use serde_json::json;

use super::{
    payment::Payment,
    story::{Object, Story},
    subscription::Subscription,
};
use crate::calendar::DAY;

pub fn session(story: &mut Story) {
    let (amount, reference) = (story.dice.between(5, 500) * 100, story.dice.id("order"));
    let mut session = Object::new(json!({
        "id": story.dice.id("cs"), "object": "checkout.session", "mode": "payment", "status": "complete",
        "payment_status": "unpaid", "amount_total": amount, "currency": story.currency, "customer": story.customer,
        "client_reference_id": reference, "payment_intent": null, "subscription": null, "metadata": {},
        "created": story.now, "livemode": false,
    }));
    let state = match story.dice.between(1, 6) {
        1 => {
            story.now += DAY;
            story.emit("checkout.session.expired", session.set(json!({"status": "expired"})));
            "expired"
        }
        2 => {
            let subscription = Subscription::create(story, "trialing");
            let changes = json!({
                "mode": "subscription", "subscription": subscription.id(), "amount_total": 0,
                "payment_status": "no_payment_required",
            });
            story.emit("checkout.session.completed", session.set(changes));
            subscription.finish(story, Some(&reference));
            "paid"
        }
        _ => {
            let mut payment = Payment::new(amount, None);
            payment.reference = Some(reference.clone());
            payment.create_intent(story, None);
            session.set(json!({"payment_intent": payment.id()}));
            let state = pay(story, &mut session, &mut payment);
            payment.finish(story);
            state
        }
    };
    let row = json!({
        "id": session.get("id"), "state": state, "customer_id": story.customer, "reference": reference,
        "amount": session.get("amount_total"), "payment_id": session.get("payment_intent"),
        "subscription_id": session.get("subscription"),
    });
    story.vouch("checkouts", row);
}

/// By card, or by a bank debit whose outcome comes after the session is complete. Returns the session's state.
fn pay(story: &mut Story, session: &mut Object, payment: &mut Payment) -> &'static str {
    if story.dice.one_in(2) {
        payment.pay(story);
        story.emit("checkout.session.completed", session.set(json!({"payment_status": "paid"})));
        return "paid";
    }
    payment.start_debit(story);
    story.emit("checkout.session.completed", session);
    let state = story.dice.pick(&["completed", "paid", "failed"]);
    if state == "paid" {
        payment.settle_debit(story, true);
        story.emit("checkout.session.async_payment_succeeded", session.set(json!({"payment_status": "paid"})));
    } else if state == "failed" {
        payment.settle_debit(story, false);
        story.emit("checkout.session.async_payment_failed", session);
    }
    state
}
