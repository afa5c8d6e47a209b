//! Subscriptions, which go back and forth between their live states, often within one second.

use serde_json::{Value, json};

use super::{
    invoice::Invoice,
    story::{Object, Story},
};
use crate::{
    calendar::{DAY, rfc3339},
    stripe::ApiVersion,
};

const PRICES: [(&str, i64); 3] = [("price_basic", 900), ("price_team", 2400), ("price_scale", 9900)];

pub struct Subscription {
    object: Object,
    status: &'static str,
    price: (&'static str, i64),
    quantity: i64,
    period_end: i64,
    cancel_at_period_end: bool,
    ended_at: Option<i64>,
}

/// A subscription made through the API, which may never get going.
pub fn direct(story: &mut Story) {
    let status = story.dice.pick(&["incomplete", "incomplete", "trialing", "active"]);
    let mut subscription = Subscription::create(story, status);
    if status == "incomplete" {
        let mut invoice = subscription.bill(story);
        if story.dice.one_in(4) {
            invoice.decline(story);
            story.now += DAY;
            invoice.void(story);
            subscription.ended_at = Some(story.now);
            subscription.enter(story, "incomplete_expired");
        } else {
            invoice.pay(story);
            subscription.enter(story, "active");
        }
        invoice.finish(story);
    }
    subscription.finish(story, None);
}

impl Subscription {
    pub fn create(story: &mut Story, status: &'static str) -> Self {
        let object = Object::new(json!({
            "id": story.dice.id("sub"), "object": "subscription", "customer": story.customer, "currency": story.currency,
            "metadata": {}, "created": story.now, "livemode": false,
        }));
        let (price, quantity, period_end) = (story.dice.pick(&PRICES), story.dice.between(1, 3), story.now + 30 * DAY);
        let mut new = Self { object, status, price, quantity, period_end, cancel_at_period_end: false, ended_at: None };
        new.refresh(story);
        story.emit("customer.subscription.created", &new.object);
        new
    }

    pub fn id(&self) -> &Value {
        self.object.get("id")
    }

    fn refresh(&mut self, story: &Story) {
        let price = json!({
            "id": self.price.0, "object": "price", "currency": story.currency, "unit_amount": self.price.1,
            "recurring": {"interval": "month", "interval_count": 1, "usage_type": "licensed"},
        });
        let mut item = Object::new(json!({"object": "subscription_item", "price": price, "quantity": self.quantity}));
        let mut fields = Object::new(json!({
            "status": self.status, "cancel_at_period_end": self.cancel_at_period_end, "ended_at": self.ended_at,
        }));
        let has_period = if story.api == ApiVersion::Basil { &mut item } else { &mut fields };
        has_period.set(json!({"current_period_end": self.period_end}));
        fields.set(json!({"items": {"object": "list", "data": [item.to_json()], "has_more": false}}));
        self.object.set(fields.to_json());
    }

    fn update(&mut self, story: &mut Story) {
        self.refresh(story);
        story.emit_change("customer.subscription.updated", &self.object);
    }

    fn enter(&mut self, story: &mut Story, status: &'static str) {
        self.status = status;
        self.update(story);
    }

    fn bill(&self, story: &mut Story) -> Invoice {
        let mut invoice = Invoice::draft(story, self.price.1 * self.quantity, Some(self.id()));
        invoice.finalize(story);
        invoice
    }

    fn renew(&mut self, story: &mut Story) {
        story.now = story.now.max(self.period_end);
        self.period_end = story.now + 30 * DAY;
        self.update(story);
        let mut invoice = self.bill(story);
        if story.dice.one_in(2) {
            invoice.decline(story);
            self.enter(story, "past_due");
        }
        if self.status == "active" || story.dice.one_in(2) {
            invoice.pay(story);
            self.enter(story, "active");
        }
        invoice.finish(story);
    }

    fn change_status(&mut self, story: &mut Story) {
        let was_paused = self.status == "paused";
        let next = match self.status {
            "trialing" => {
                story.emit("customer.subscription.trial_will_end", &self.object);
                story.dice.pick(&["active", "past_due", "paused"])
            }
            "active" => story.dice.pick(&["past_due", "past_due", "trialing"]),
            "past_due" => story.dice.pick(&["active", "active", "unpaid"]),
            _ => "active",
        };
        self.enter(story, next);
        if next == "paused" {
            story.emit("customer.subscription.paused", &self.object);
        } else if was_paused {
            story.emit("customer.subscription.resumed", &self.object);
        }
    }

    fn change(&mut self, story: &mut Story) {
        match story.dice.between(1, 8) {
            1 => self.quantity = self.quantity % 3 + 1,
            2 => self.price = story.dice.pick(&PRICES),
            3 => self.cancel_at_period_end = !self.cancel_at_period_end,
            4 if self.status == "active" && !self.cancel_at_period_end => return self.renew(story),
            _ => return self.change_status(story),
        }
        self.update(story);
    }

    /// Plays out the rest of its life, and notes the row.
    pub fn finish(mut self, story: &mut Story, reference: Option<&str>) {
        if self.ended_at.is_none() {
            for _ in 0..story.dice.between(0, 8) {
                story.maybe_later();
                self.change(story);
            }
            if story.dice.one_in(4) {
                story.maybe_later();
                (self.status, self.ended_at) = ("canceled", Some(story.now));
                self.refresh(story);
                story.emit("customer.subscription.deleted", &self.object);
            }
        }
        let row = json!({
            "id": self.id(), "state": self.status.trim_start_matches("incomplete_"), "customer_id": story.customer,
            "plan_id": self.price.0, "quantity": self.quantity, "monthly_amount": self.price.1 * self.quantity,
            "current_period_end": rfc3339(self.period_end), "cancel_at_period_end": self.cancel_at_period_end,
            "ended_at": self.ended_at.map(rfc3339), "reference": reference,
        });
        story.vouch("subscriptions", row);
    }
}
