//! Square: an event holds a whole snapshot, except that an order's holds only its state.

use serde_json::{Value, json};

use super::{
    super::story::Object,
    common::{Ledger, MONTH, date, millis, without_nulls},
};
use crate::{calendar::DAY, history::story::Story, json::with};

/// An order, payment, refund, dispute, invoice or subscription.
struct Entity {
    kind: &'static str,
    id: String,
    object: Object,
    version: i64,
}

struct Payment {
    entity: Entity,
    money: Ledger,
    refund_ids: Vec<String>,
}

pub fn chapter(story: &mut Story) {
    let amount = story.price();
    match story.dice.between(1, 10) {
        1..=5 => online(story, amount),
        6 => in_person(story, amount),
        7 | 8 => invoice(story, amount, None),
        _ => subscription(story, amount),
    }
}

fn money(story: &Story, amount: i64) -> Value {
    json!({"amount": amount, "currency": story.currency})
}

fn emit(story: &mut Story, event_type: &str, data: Value) {
    let event = json!({
        "merchant_id": "SANDBOXSELLER", "type": event_type, "event_id": story.code(""),
        "created_at": millis(story.now), "data": data,
    });
    story.send(without_nulls(event));
}

impl Entity {
    fn new(story: &mut Story, kind: &'static str, fields: Value) -> Self {
        let id = story.code("");
        let name = if kind == "order" { "order_id" } else { "id" };
        let own = json!({name: id, "location_id": "SANDBOXSHOP"});
        // An invoice's versions start at 0.
        Self { kind, id, object: Object::new(with(own, fields)), version: i64::from(kind != "invoice") }
    }

    fn step(&mut self, story: &mut Story, step: &str, changes: Value) {
        story.soon();
        let (kind, now) = (self.kind, millis(story.now));
        if step == "created" {
            self.object.set(json!({"created_at": now}));
        }
        let is_dated = kind != "subscription" && (kind, step) != ("order", "created");
        let stamps =
            json!({"updated_at": is_dated.then_some(now), "version": (kind != "payment").then_some(self.version)});
        self.version += 1;
        let snapshot = self.object.set(with(changes, stamps)).to_json();
        let key = if kind == "order" { format!("order_{step}") } else { kind.into() };
        emit(story, &format!("{kind}.{step}"), json!({"type": key, "id": self.id, "object": {&key: snapshot}}));
    }
}

fn open_order(story: &mut Story) -> Entity {
    let mut order = Entity::new(story, "order", json!({}));
    order.step(story, "created", json!({"state": "OPEN"}));
    order
}

/// Tells the end of an order, if it has one, and vouches for its checkout.
fn end_order(story: &mut Story, mut order: Entity, state: &str) {
    match state {
        "paid" => order.step(story, "updated", json!({"state": "COMPLETED"})),
        "expired" => order.step(story, "updated", json!({"state": "CANCELED"})),
        _ => {}
    }
    story.row("checkouts", json!({"id": order.id, "state": state}));
}

/// Through the API, a completed payment pays its whole order.
fn online(story: &mut Story, amount: i64) {
    let (mut order, reference) = (open_order(story), story.dice.id("order"));
    let attempt = |story: &mut Story, amount, source: &str| {
        let fields = json!({"reference_id": reference, "source_type": source});
        Payment::new(story, &order.id, amount, "ECOMMERCE_API", fields)
    };
    let kind = story.dice.between(1, 14);
    for _ in 0..if kind == 1 { 0 } else { story.dice.pick(&[0, 0, 0, 1, 2]) } {
        let mut declined = attempt(story, amount, "CARD");
        declined.reach(story, "FAILED");
        declined.money.vouch(story, json!({"reference": reference}));
    }
    let (amount, source, statuses): (_, _, &[&str]) = match kind {
        1 => (0, "EXTERNAL", &["COMPLETED"]),
        2 => (amount, "CARD", &["FAILED"]),
        3 => (amount, "CARD", &["APPROVED"]),
        4 => (amount, "CARD", &["APPROVED", "CANCELED"]),
        5 => (amount, "BANK_ACCOUNT", &["PENDING"]),
        6 => (amount, "BANK_ACCOUNT", &["PENDING", "FAILED"]),
        7 => (amount, "BANK_ACCOUNT", &["PENDING", "COMPLETED"]),
        8 | 9 => (amount, "CARD", &["COMPLETED"]),
        _ => (amount, "CARD", &["APPROVED", "COMPLETED"]),
    };
    let mut payment = attempt(story, amount, source);
    for &status in statuses {
        if status == "COMPLETED" && kind >= 9 && story.dice.one_in(3) {
            payment.tip(story);
        }
        payment.reach(story, status);
        match status {
            "PENDING" => story.days_later(),
            "APPROVED" => story.later(),
            _ => {}
        }
    }
    if statuses.contains(&"COMPLETED") {
        // An order with something to deliver stays OPEN after it is paid.
        let state = story.dice.pick(&["OPEN", "COMPLETED"]);
        order.step(story, "updated", json!({"state": state}));
        let paid_by = (amount > 0).then_some(&payment.money.id);
        let row = json!({"id": order.id, "state": "paid", "reference": reference, "payment_id": paid_by});
        story.row("checkouts", without_nulls(row));
        for _ in 0..story.dice.pick(&[0, 0, 1, 2]) {
            let state = story.dice.pick(&["pending", "succeeded", "succeeded", "failed"]);
            payment.refund(story, state);
        }
        if source == "CARD" && payment.money.kept() > 0 && story.dice.one_in(3) {
            payment.dispute(story);
        }
    } else {
        let is_over = ["failed", "canceled"].contains(&payment.money.uncaptured) && story.dice.one_in(2);
        end_order(story, order, if is_over { "expired" } else { "open" });
    }
    payment.money.vouch(story, json!({"reference": reference}));
}

/// A bill split in two. Only the order tells when all of it is paid.
fn in_person(story: &mut Story, amount: i64) {
    let mut order = Entity::new(story, "order", json!({"created_at": millis(story.now)}));
    // Point of Sale sends no `order.created`.
    order.step(story, "updated", json!({"state": "OPEN"}));
    let (state, count) = story.dice.pick(&[("paid", 2), ("paid", 2), ("open", 1), ("expired", 0)]);
    let first = story.part_of(amount);
    for (part, source) in [(first, "CASH"), (amount - first, "CARD")].into_iter().take(count) {
        let mut payment = Payment::new(story, &order.id, part, "SQUARE_POS", json!({"source_type": source}));
        payment.reach(story, "COMPLETED");
        payment.money.vouch(story, json!({}));
    }
    end_order(story, order, state);
}

fn invoice(story: &mut Story, amount: i64, subscription: Option<&str>) {
    let (order, part) = (open_order(story), story.part_of(amount));
    let (state, parts): (_, &[i64]) = match story.dice.between(if subscription.is_some() { 6 } else { 1 }, 9) {
        1 => ("draft", &[]),
        2 => ("deleted", &[]),
        3 => ("void", &[]),
        4 => ("open", &[part]),
        5 => ("paid", &[part, amount - part]),
        6 => ("open", &[]),
        _ => ("paid", &[amount]),
    };
    let (uid, due) = (story.code(""), date(story.now + 7 * DAY));
    let requests = |story: &Story, paid| {
        json!([{
            "uid": uid, "request_type": "BALANCE", "due_date": due, "computed_amount_money": money(story, amount),
            "total_completed_amount_money": money(story, paid),
        }])
    };
    let fields = json!({
        "order_id": order.id, "subscription_id": subscription, "invoice_number": story.code(""), "timezone": "UTC",
        "primary_recipient": {"customer_id": story.customer}, "payment_requests": requests(story, 0),
    });
    let mut invoice = Entity::new(story, "invoice", fields);
    invoice.step(story, "created", json!({"status": "DRAFT"}));
    if state == "deleted" {
        story.later();
        emit(story, "invoice.deleted", json!({"type": "invoice", "id": invoice.id, "deleted": true}));
    } else if state != "draft" {
        invoice.step(story, "published", json!({"status": "UNPAID"}));
    }
    let attempt = |story: &mut Story, amount, status| {
        let mut payment = Payment::new(story, &order.id, amount, "INVOICES", json!({"source_type": "CARD"}));
        payment.reach(story, status);
        payment
    };
    if subscription.is_some() && (state == "open" || story.dice.one_in(4)) {
        attempt(story, amount, "FAILED").money.vouch(story, json!({}));
        invoice.step(story, "scheduled_charge_failed", json!({}));
    }
    story.later();
    if state == "void" {
        invoice.step(story, "canceled", json!({"status": "CANCELED"}));
    }
    let (mut paid, mut payments) = (0, Vec::new());
    for &part in parts {
        payments.push(attempt(story, part, "COMPLETED"));
        paid += part;
        let status = if paid == amount { "PAID" } else { "PARTIALLY_PAID" };
        invoice.step(story, "payment_made", json!({"status": status, "payment_requests": requests(story, paid)}));
    }
    let order_state = match state {
        "paid" => "paid",
        "void" | "deleted" => "expired",
        _ => "open",
    };
    end_order(story, order, order_state);
    // The completed amount does not fall, and a refund neither pays an invoice nor unpays it.
    if let Some(payment) = payments.last_mut().filter(|_| story.dice.one_in(3)) {
        payment.refund(story, "succeeded");
        let status = if payment.money.refunded == paid { "REFUNDED" } else { "PARTIALLY_REFUNDED" };
        invoice.step(story, "refunded", json!({"status": status}));
    }
    for payment in payments {
        payment.money.vouch(story, json!({}));
    }
    let row = json!({"id": invoice.id, "state": state, "currency": story.currency, "subscription_id": subscription});
    story.row("invoices", row);
}

/// It stays ACTIVE while its invoices go unpaid, and no event shows a trial.
fn subscription(story: &mut Story, amount: i64) {
    let starts_later = story.dice.one_in(3);
    let mut next = story.now + if starts_later { 7 * DAY } else { 0 };
    let fields = json!({
        "customer_id": story.customer, "plan_variation_id": story.code(""), "start_date": date(next), "timezone": "UTC",
    });
    let mut subscription = Entity::new(story, "subscription", fields);
    subscription.step(story, "created", json!({"status": if starts_later { "PENDING" } else { "ACTIVE" }}));
    let mut state = "incomplete";
    for _ in 0..story.dice.between(i64::from(!starts_later), 2) {
        story.wait_until(next);
        next += MONTH;
        subscription.step(story, "updated", json!({"status": "ACTIVE", "charged_through_date": date(next)}));
        invoice(story, amount, Some(&subscription.id));
        state = "active";
    }
    story.later();
    match story.dice.between(1, 5) {
        _ if state != "active" => {}
        1 | 2 => {
            story.wait_until(next);
            subscription.step(story, "updated", json!({"status": "PAUSED"}));
            state = story.dice.pick(&["paused", "active"]);
            if state == "active" {
                story.days_later();
                subscription.step(story, "updated", json!({"status": "ACTIVE"}));
            }
        }
        // Canceling only sets a date, and the status follows on that day.
        3 | 4 => {
            subscription.step(story, "updated", json!({"canceled_date": date(next)}));
            if !story.dice.one_in(3) {
                story.wait_until(next);
                subscription.step(story, "updated", json!({"status": "CANCELED"}));
                state = "canceled";
            }
        }
        _ => {}
    }
    story.row("subscriptions", json!({"id": subscription.id, "state": state}));
}

impl Payment {
    fn new(story: &mut Story, order: &str, amount: i64, product: &str, more: Value) -> Self {
        let fields = json!({
            "order_id": order, "amount_money": money(story, amount), "total_money": money(story, amount),
            "application_details": {"square_product": product},
        });
        let entity = Entity::new(story, "payment", with(fields, more));
        Self { money: Ledger::new(entity.id.clone(), amount), entity, refund_ids: Vec::new() }
    }

    fn tip(&mut self, story: &Story) {
        let tip = self.money.amount / 10;
        self.money.amount += tip;
        self.entity.object.set(json!({"tip_money": money(story, tip), "total_money": money(story, self.money.amount)}));
    }

    fn reach(&mut self, story: &mut Story, status: &str) {
        let step = if self.entity.object.get("status").is_null() { "created" } else { "updated" };
        let is_declined = status == "FAILED" && self.entity.object.get("source_type") == "CARD";
        let card = is_declined.then(|| json!({"status": status, "errors": [{"code": "GENERIC_DECLINE"}]}));
        self.entity.step(story, step, json!({"status": status, "card_details": card}));
        match status {
            "COMPLETED" => self.money.capture(),
            "APPROVED" => self.money.uncaptured = "authorized",
            "CANCELED" => self.money.uncaptured = "canceled",
            "FAILED" => self.money.uncaptured = "failed",
            _ => {}
        }
    }

    fn tell_refunded(&mut self, story: &mut Story, change: i64) {
        self.money.refunded += change;
        let changes = json!({"refunded_money": money(story, self.money.refunded), "refund_ids": self.refund_ids});
        self.entity.step(story, "updated", changes);
    }

    fn refund(&mut self, story: &mut Story, state: &str) {
        if self.money.kept() == 0 {
            return;
        }
        story.later();
        let amount = story.all_or_part_of(self.money.kept());
        // A refund has an order of its own, which is not the sale's.
        let fields =
            json!({"payment_id": self.money.id, "order_id": story.code(""), "amount_money": money(story, amount)});
        let mut refund = Entity::new(story, "refund", fields);
        refund.step(story, "created", json!({"status": "PENDING"}));
        self.refund_ids.push(refund.id.clone());
        self.tell_refunded(story, amount);
        story.later();
        if state == "succeeded" {
            refund.step(story, "updated", json!({"status": "COMPLETED"}));
        } else if state == "failed" {
            let status = story.dice.pick(&["REJECTED", "FAILED"]);
            refund.step(story, "updated", json!({"status": status}));
            self.tell_refunded(story, -amount);
        }
        self.money.vouch_refund(story, &refund.id, state, amount);
    }

    fn dispute(&self, story: &mut Story) {
        let (state, statuses): (_, &[&str]) = match story.dice.between(1, 7) {
            1 => ("open", &["INQUIRY_EVIDENCE_REQUIRED"]),
            2 => ("closed", &["INQUIRY_EVIDENCE_REQUIRED", "INQUIRY_PROCESSING", "INQUIRY_CLOSED"]),
            3 => ("open", &["EVIDENCE_REQUIRED"]),
            4 => ("under_review", &["EVIDENCE_REQUIRED", "PROCESSING"]),
            5 => ("won", &["EVIDENCE_REQUIRED", "PROCESSING", "WON"]),
            6 => ("lost", &["EVIDENCE_REQUIRED", "PROCESSING", "LOST"]),
            _ => ("lost", &["EVIDENCE_REQUIRED", "ACCEPTED"]),
        };
        let claim = story.all_or_part_of(self.money.kept());
        let fields = json!({
            "amount_money": money(story, claim), "disputed_payment": {"payment_id": self.money.id},
            "reason": "NOT_RECEIVED", "due_at": millis(story.now + 14 * DAY),
        });
        let mut dispute = Entity::new(story, "dispute", fields);
        for (index, status) in statuses.iter().enumerate() {
            story.days_later();
            if status.ends_with("PROCESSING") {
                dispute.step(story, "evidence.created", json!({}));
            }
            dispute.step(story, if index == 0 { "created" } else { "state.updated" }, json!({"state": status}));
        }
        self.money.vouch_dispute(story, &dispute.id, state, claim, claim);
    }
}
