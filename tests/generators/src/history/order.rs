//! An order in a shop: holds, captures, and what may follow them.

use serde_json::json;

use super::{dispute, payment::Payment, refund, story::Story};
use crate::{calendar::DAY, stripe::ApiVersion};

/// An order in a shop, however it ends.
pub fn in_a_shop(story: &mut Story) {
    let (amount, reference) = (story.dice.between(5, 500) * 100, story.dice.id("order"));
    let mut payment = Payment::new(amount, Some(reference));
    if story.api != ApiVersion::Of2020 || story.dice.one_in(2) {
        payment.create_intent(story, None);
        for _ in 0..story.dice.pick(&[0, 0, 0, 1, 2]) {
            payment.decline(story);
        }
    }
    match story.dice.between(1, 10) {
        1 if payment.intent.is_none() => payment.decline(story),
        1 if story.dice.one_in(2) => payment.cancel_intent(story),
        1 => {}
        2..=5 => payment.hold(story),
        6 => {
            payment.start_debit(story);
            if !story.dice.one_in(4) {
                let clears = !story.dice.one_in(3);
                payment.settle_debit(story, clears);
            }
        }
        _ => payment.pay(story),
    }
    payment.finish(story);
}

impl Payment {
    fn hold(&mut self, story: &mut Story) {
        self.attempt(story, "succeeded", json!({}));
        let held = json!({"status": "requires_capture", "amount_capturable": self.amount, "last_payment_error": null});
        self.move_intent(story, "amount_capturable_updated", held);
        (self.state, self.failure_code) = ("authorized", None);
        story.maybe_later();
        match story.dice.between(1, 7) {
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
                let part = story.dice.between(1, self.amount - 1);
                self.capture(story, part);
            }
        }
    }
    fn capture(&mut self, story: &mut Story, amount: i64) {
        if story.api == ApiVersion::Basil && amount > 1 && story.dice.one_in(3) {
            let first = story.dice.between(1, amount - 1);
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
    /// Plays out what may follow a capture, and notes the row.
    pub fn finish(mut self, story: &mut Story) {
        if self.captured > 0 && story.dice.one_in(2) {
            refund::several(story, &mut self);
        }
        if self.captured > self.refunded && story.dice.one_in(5) {
            dispute::raise(story, &mut self);
        }
        self.vouch(story);
    }
}
