//! Paddle: a transaction is a payment, an invoice and perhaps a checkout. Adjustments are its refunds and disputes.

use serde_json::{Value, json};

use super::{
    super::story::Object,
    common::{Ledger, MONTH, micros, without_nulls},
};
use crate::{calendar::DAY, history::story::Story, json::with};

struct Transaction {
    object: Object,
    money: Ledger,
    /// Newest first.
    attempts: Vec<Value>,
    invoice_state: &'static str,
    reference: String,
    subscription: Option<String>,
}

pub fn chapter(story: &mut Story) {
    let (amount, reference) = (story.price(), story.dice.id("order"));
    match story.dice.between(1, 10) {
        1..=5 => checkout(story, amount, &reference),
        6 | 7 => invoice(story, amount, &reference),
        _ => subscription(story, amount, &reference),
    }
}

fn emit(story: &mut Story, event_type: &str, object: &Object) {
    story.soon();
    let event = json!({
        "event_id": story.dice.id("evt"), "event_type": event_type, "occurred_at": micros(story.now),
        "notification_id": story.dice.id("ntf"), "data": object.to_json(),
    });
    story.send(event);
}

/// A change has an event of its own name, then one named `updated` with the same snapshot.
fn change(story: &mut Story, kind: &str, step: &str, object: &mut Object, changes: Value) {
    story.soon();
    object.set(with(changes, json!({"updated_at": micros(story.now)})));
    emit(story, &format!("{kind}.{step}"), object);
    if step != "created" && step != "updated" {
        emit(story, &format!("{kind}.updated"), object);
    }
}

fn customer(story: &Story) -> String {
    story.customer.replace("cus_", "ctm_")
}

fn items(story: &mut Story, amount: i64, recurring: bool) -> Value {
    let price = json!({
        "id": story.dice.id("pri"), "product_id": story.dice.id("pro"),
        "unit_price": {"amount": amount.to_string(), "currency_code": story.currency},
        "billing_cycle": recurring.then(|| json!({"interval": "month", "frequency": 1})),
    });
    json!([{"price": price, "quantity": 1}])
}

fn details(story: &Story, total: i64, balance: i64) -> Value {
    let (subtotal, tax) = ((total - total / 6).to_string(), (total / 6).to_string());
    json!({"totals": {
        "subtotal": subtotal, "tax": tax, "discount": "0", "credit": "0", "total": total.to_string(),
        "grand_total": total.to_string(), "balance": balance.to_string(), "currency_code": story.currency,
    }})
}

fn checkout(story: &mut Story, amount: i64, reference: &str) {
    let fields = json!({"origin": "web", "items": items(story, amount, false)});
    let mut sale = Transaction::draft(story, amount, reference, fields);
    for _ in 0..story.dice.pick(&[0, 0, 0, 1, 2]) {
        sale.decline(story);
    }
    match story.dice.between(1, 8) {
        // No event tells that the buyer left.
        1 => {}
        2 => sale.cancel(story),
        _ => {
            sale.pay(story);
            sale.complete(story);
            sale.adjust(story);
        }
    }
    sale.vouch(story);
}

fn invoice(story: &mut Story, amount: i64, reference: &str) {
    let fields = json!({"origin": "api", "collection_mode": "manual", "items": items(story, amount, false)});
    let mut bill = Transaction::draft(story, amount, reference, fields);
    bill.step(story, "billed", json!({"status": "billed", "billed_at": micros(story.now)}));
    bill.invoice_state = "open";
    story.days_later();
    // The terms ran out, but no attempt failed.
    if story.dice.one_in(2) {
        story.now += MONTH;
        bill.step(story, "past_due", json!({"status": "past_due"}));
    }
    match story.dice.between(1, 4) {
        1 => {}
        2 => bill.cancel(story),
        _ => {
            bill.pay(story);
            bill.complete(story);
        }
    }
    bill.vouch(story);
}

fn subscription(story: &mut Story, amount: i64, reference: &str) {
    let (id, items, trial) = (story.dice.id("sub"), items(story, amount, true), story.dice.one_in(3));
    let fields = json!({"origin": "web", "items": items});
    let mut first = Transaction::draft(story, if trial { 0 } else { amount }, reference, fields);
    first.pay(story);

    let period = |start, end| json!({"starts_at": micros(start), "ends_at": micros(end)});
    let listed = |status: &str, trial_dates: Value| {
        let own = json!({"status": status, "recurring": true, "trial_dates": trial_dates});
        json!([with(items.get(0).cloned().unwrap_or_default(), own)])
    };
    let (mut state, mut end) = if trial { ("trialing", story.now + 14 * DAY) } else { ("active", story.now + MONTH) };
    let mut object = Object::new(json!({
        "id": id, "status": state, "customer_id": customer(story), "currency_code": story.currency,
        "items": listed(state, json!(trial.then(|| period(story.now, end)))), "collection_mode": "automatic",
        "billing_cycle": {"interval": "month", "frequency": 1}, "current_billing_period": period(story.now, end),
        "scheduled_change": null, "paused_at": null, "canceled_at": null, "custom_data": {"order_id": reference},
        "created_at": micros(story.now), "updated_at": micros(story.now),
    }));
    emit(
        story,
        "subscription.created",
        &Object::new(with(object.to_json(), json!({"transaction_id": first.money.id}))),
    );
    emit(story, if trial { "subscription.trialing" } else { "subscription.activated" }, &object);
    first.subscription = Some(id.clone());
    first.complete(story);
    first.vouch(story);

    let mut step = |story: &mut Story, step: &str, changes| change(story, "subscription", step, &mut object, changes);
    let linked = |origin: &str| json!({"origin": origin, "items": items, "subscription_id": id});
    if story.dice.one_in(3) {
        story.days_later();
        let fields = with(linked("subscription_payment_method_change"), json!({"status": "ready"}));
        let mut card_change = Transaction::create(story, 0, reference, fields);
        card_change.pay(story);
        card_change.complete(story);
        card_change.vouch(story);
    }
    for _ in 0..story.dice.between(0, 2) {
        story.wait_until(end);
        end += MONTH;
        let renewed = json!({
            "status": "active", "current_billing_period": period(end - MONTH, end),
            "items": listed("active", Value::Null),
        });
        step(story, if state == "active" { "updated" } else { "activated" }, renewed);
        state = "active";
        let fields = with(linked("subscription_recurring"), json!({"status": "billed"}));
        let mut renewal = Transaction::create(story, amount, reference, fields);
        renewal.invoice_state = "open";
        emit(story, "transaction.billed", &renewal.object);
        let declined = story.dice.one_in(3);
        if declined {
            renewal.decline(story);
            renewal.step(story, "past_due", json!({"status": "past_due"}));
            step(story, "past_due", json!({"status": "past_due"}));
            story.days_later();
            if story.dice.one_in(2) {
                renewal.vouch(story);
                state = "past_due";
                break;
            }
        }
        renewal.pay(story);
        renewal.complete(story);
        if declined {
            step(story, "activated", json!({"status": "active"}));
        }
        renewal.adjust(story);
        renewal.vouch(story);
    }
    story.later();
    match story.dice.between(1, 5) {
        1 if state == "active" => {
            let paused = json!({"status": "paused", "paused_at": micros(story.now), "current_billing_period": null});
            step(story, "paused", paused);
            state = story.dice.pick(&["paused", "active"]);
            if state == "active" {
                story.days_later();
                let period = period(story.now, story.now + MONTH);
                step(story, "resumed", json!({"status": state, "paused_at": null, "current_billing_period": period}));
            }
        }
        2 | 3 => {
            if state != "past_due" && story.now < end && story.dice.one_in(2) {
                step(story, "updated", json!({"scheduled_change": {"action": "cancel", "effective_at": micros(end)}}));
                story.wait_until(end);
            }
            state = "canceled";
            let canceled = json!({
                "status": state, "canceled_at": micros(story.now), "current_billing_period": null,
                "scheduled_change": null,
            });
            step(story, "canceled", canceled);
        }
        _ => {}
    }
    story.row("subscriptions", json!({"id": id, "state": state, "currency": story.currency, "reference": reference}));
}

impl Transaction {
    fn create(story: &mut Story, amount: i64, reference: &str, fields: Value) -> Self {
        let money = Ledger::new(story.dice.id("txn"), amount);
        let subscription = fields.get("subscription_id").and_then(Value::as_str).map(Into::into);
        let usual = json!({
            "id": money.id, "status": "draft", "collection_mode": "automatic", "customer_id": customer(story),
            "currency_code": story.currency, "details": details(story, amount, amount), "payments": [],
            "subscription_id": null, "invoice_number": null, "custom_data": {"order_id": reference},
            "created_at": micros(story.now),
        });
        let mut object = Object::new(usual);
        change(story, "transaction", "created", &mut object, fields);
        Self { object, money, attempts: Vec::new(), invoice_state: "draft", reference: reference.into(), subscription }
    }

    /// A draft, which is ready once it has a customer.
    fn draft(story: &mut Story, amount: i64, reference: &str, fields: Value) -> Self {
        let mut draft = Self::create(story, amount, reference, with(fields, json!({"customer_id": null})));
        draft.step(story, "ready", json!({"status": "ready", "customer_id": customer(story)}));
        draft
    }

    fn step(&mut self, story: &mut Story, step: &str, changes: Value) {
        change(story, "transaction", step, &mut self.object, changes);
    }

    fn attempt(&mut self, story: &mut Story, outcome: Value) {
        story.soon();
        let attempt = json!({
            "payment_attempt_id": story.dice.id("try"), "amount": self.money.amount.to_string(), "error_code": null,
            "created_at": micros(story.now), "captured_at": null, "method_details": {"type": "card"},
        });
        self.attempts.insert(0, with(attempt, outcome));
    }

    /// The status stays as it is, since the same transaction can still be paid.
    fn decline(&mut self, story: &mut Story) {
        self.attempt(story, json!({"status": "error", "error_code": "declined"}));
        self.step(story, "payment_failed", json!({"payments": self.attempts}));
        self.money.uncaptured = "failed";
    }

    fn cancel(&mut self, story: &mut Story) {
        story.later();
        self.step(story, "canceled", json!({"status": "canceled"}));
        (self.money.uncaptured, self.invoice_state) = ("canceled", "void");
    }

    fn pay(&mut self, story: &mut Story) {
        self.attempt(story, json!({"status": "captured", "captured_at": micros(story.now + 4)}));
        story.now += 4;
        let details = details(story, self.money.amount, 0);
        self.step(story, "paid", json!({"status": "paid", "payments": self.attempts, "details": details}));
        self.money.capture();
        self.invoice_state = "paid";
    }

    fn complete(&mut self, story: &mut Story) {
        let changes =
            json!({"status": "completed", "subscription_id": self.subscription, "invoice_number": story.code("")});
        self.step(story, "completed", changes);
    }

    fn adjustment(&self, story: &mut Story, action: &str, status: &str, amount: i64) -> (String, Object) {
        story.later();
        let id = story.dice.id("adj");
        let mut object = Object::new(json!({
            "id": id, "action": action, "type": if amount == self.money.amount { "full" } else { "partial" },
            "transaction_id": self.money.id, "subscription_id": self.subscription, "customer_id": customer(story),
            "reason": "other", "currency_code": story.currency, "created_at": micros(story.now),
            "totals": {"total": amount.to_string(), "currency_code": story.currency},
        }));
        change(story, "adjustment", "created", &mut object, json!({"status": status}));
        (id, object)
    }

    fn adjust(&mut self, story: &mut Story) {
        for _ in 0..story.dice.pick(&[0, 0, 1, 2]) {
            let amount = story.all_or_part_of(self.money.kept());
            let (id, mut refund) = self.adjustment(story, "refund", "pending_approval", amount);
            let state = story.dice.pick(&["pending", "succeeded", "succeeded", "failed"]);
            if state != "pending" {
                story.later();
                let status = if state == "failed" { "rejected" } else { "approved" };
                change(story, "adjustment", "updated", &mut refund, json!({"status": status}));
            }
            self.money.refunded += if state == "failed" { 0 } else { amount };
            self.money.vouch_refund(story, &id, state, amount);
            // Nothing else can be adjusted while a refund waits.
            if state == "pending" || self.money.kept() == 0 {
                return;
            }
        }
        if story.dice.one_in(3) {
            let (action, if_reversed) = story.dice.pick(&[("chargeback", "won"), ("chargeback_warning", "closed")]);
            let (claim, state) = (story.all_or_part_of(self.money.kept()), story.dice.pick(&["lost", if_reversed]));
            self.adjustment(story, action, "approved", claim);
            if state != "lost" {
                self.adjustment(story, &format!("{action}_reverse"), "approved", claim);
            }
            self.money.vouch_dispute(story, &self.money.id, state, claim, claim);
        }
    }

    fn vouch(&self, story: &mut Story) {
        let links = without_nulls(json!({"reference": self.reference, "subscription_id": self.subscription}));
        self.money.vouch(story, links.clone());
        let row = with(json!({"id": self.money.id, "state": self.invoice_state, "currency": story.currency}), links);
        story.row("invoices", row.clone());
        if self.object.get("origin") == "web" {
            let state = match self.invoice_state {
                "paid" => "paid",
                "void" => "expired",
                _ => "open",
            };
            let payment = (self.money.captured > 0).then_some(&self.money.id);
            let own = json!({"state": state, "amount": self.money.amount, "payment_id": payment});
            story.row("checkouts", with(row, without_nulls(own)));
        }
    }
}
