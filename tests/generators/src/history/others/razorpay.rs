//! Razorpay: one event holds snapshots of several entities, and times are whole seconds.

use serde_json::{Map, Value, json};

use super::{
    super::story::Object,
    common::{Ledger, MONTH, without_nulls},
};
use crate::{calendar::DAY, history::story::Story, json::with};

struct Order {
    id: String,
    amount: i64,
    paid: i64,
    receipt: Option<String>,
    invoice: Option<String>,
    created: i64,
}

struct Payment {
    object: Object,
    money: Ledger,
}

pub fn chapter(story: &mut Story) {
    let (amount, receipt) = (story.price(), story.dice.id("rcpt"));
    let order = Order::new(story, amount, Some(receipt));
    match story.dice.between(1, 10) {
        1..=5 => checkout(story, order),
        6 | 7 => link(story, order),
        8 => invoice(story, order),
        _ => subscription(story, amount),
    }
}

fn emit(story: &mut Story, event: &str, entities: &[(&str, Value)]) {
    story.soon();
    emit_dated(story, event, entities, story.now);
}

fn emit_dated(story: &mut Story, event: &str, entities: &[(&str, Value)], time: i64) {
    let names: Vec<_> = entities.iter().map(|(name, _)| name).collect();
    let payload: Map<_, _> = entities.iter().map(|(name, it)| (name.to_string(), json!({"entity": it}))).collect();
    story.send(json!({
        "entity": "event", "account_id": "acc_sandbox", "event": event, "contains": names, "payload": payload,
        "created_at": time,
    }));
}

/// The parts that get paid of an amount: none, one of two, both, or all at once.
fn parts(story: &mut Story, amount: i64) -> Vec<i64> {
    let part = story.part_of(amount);
    match story.dice.between(1, 5) {
        1 => vec![],
        2 => vec![part],
        3 => vec![part, amount - part],
        _ => vec![amount],
    }
}

/// Until it is paid, no event holds the order, so it has no row.
fn checkout(story: &mut Story, mut order: Order) {
    // Registering a mandate is a "captured" payment of nothing.
    if story.dice.one_in(10) {
        order.amount = 0;
    }
    for _ in 0..story.dice.pick(&[0, 0, 0, 1, 2]) {
        Payment::new(story, &order, order.amount).fail(story).money.vouch(story, json!({}));
    }
    let mut payment = Payment::new(story, &order, order.amount);
    // A bank that answers late authorizes a payment that has timed out.
    if story.dice.one_in(6) {
        payment.fail(story);
        story.later();
    }
    match story.dice.between(1, 10) {
        1 if order.amount > 0 => payment.authorize(story),
        2 if order.amount > 0 => {
            payment.authorize(story);
            story.now += 3 * DAY;
            payment.release(story);
        }
        _ => {
            payment.pay(story, &mut order);
            order.vouch(story, "paid", Some(&payment.money.id));
            payment.aftermath(story);
            return payment.money.vouch(story, json!({"reference": order.receipt}));
        }
    }
    payment.money.vouch(story, json!({}));
}

/// Razorpay's examples date a link's events by its creation, and drop the prefix of the order's id.
fn link(story: &mut Story, mut order: Order) {
    let (id, parts) = (story.dice.id("plink"), parts(story, order.amount));
    let mut link = Object::new(json!({
        "id": id, "amount": order.amount, "amount_paid": 0, "currency": story.currency, "status": "created",
        "accept_partial": parts != [order.amount], "reference_id": order.receipt, "notes": null,
        "created_at": order.created, "updated_at": order.created, "cancelled_at": 0, "expired_at": 0,
    }));
    let mut payments = Vec::new();
    for &part in &parts {
        story.later();
        let mut payment = Payment::new(story, &order, part);
        payment.pay(story, &mut order);
        story.soon();
        let status = if order.is_paid() { "paid" } else { "partially_paid" };
        link.set(json!({"status": status, "amount_paid": order.paid, "order_id": order.id, "updated_at": story.now}));
        let bare = with(order.to_json(story), json!({"id": order.id.strip_prefix("order_")}));
        let entities = [("payment_link", link.to_json()), ("order", bare), payment.entity()];
        emit_dated(story, &format!("payment_link.{status}"), &entities, order.created);
        payments.push(payment);
    }
    let mut state = if order.is_paid() { "paid" } else { "open" };
    if parts.is_empty() || !order.is_paid() && story.dice.one_in(2) {
        story.days_later();
        let status = if parts.is_empty() && story.dice.one_in(2) { "cancelled" } else { "expired" };
        link.set(json!({"status": status, format!("{status}_at"): story.now}));
        emit_dated(story, &format!("payment_link.{status}"), &[("payment_link", link.to_json())], order.created);
        state = "expired";
    }
    if parts.is_empty() {
        order.id = id;
    }
    order.vouch(story, state, payments.first().filter(|_| parts == [order.amount]).map(|it| &*it.money.id));
    for mut payment in payments {
        payment.aftermath(story);
        payment.money.vouch(story, json!({"reference": order.receipt}));
    }
}

/// No event tells that an invoice was issued.
fn invoice(story: &mut Story, mut order: Order) {
    order.invoice = Some(story.dice.id("inv"));
    let parts = parts(story, order.amount);
    for &part in &parts {
        story.later();
        let payment = pay_invoice(story, &mut order, part, None);
        payment.money.vouch(story, json!({"reference": order.receipt}));
    }
    let mut state = if order.is_paid() { "paid" } else { "open" };
    if parts.is_empty() {
        story.now += MONTH;
        let invoice = with(order.invoice_json(story, "expired"), json!({"expired_at": story.now}));
        emit(story, "invoice.expired", &[("invoice", invoice)]);
        state = "void";
    } else {
        order.vouch(story, state, None);
    }
    let row = json!({"id": order.invoice, "state": state, "currency": story.currency, "reference": order.receipt});
    story.row("invoices", row);
}

fn pay_invoice(story: &mut Story, order: &mut Order, amount: i64, subscription: Option<&str>) -> Payment {
    let mut payment = Payment::new(story, order, amount);
    payment.pay(story, order);
    let status = if order.is_paid() { "paid" } else { "partially_paid" };
    let paid_at = order.is_paid().then_some(story.now);
    let more = json!({"payment_id": payment.money.id, "subscription_id": subscription, "paid_at": paid_at});
    let invoice = with(order.invoice_json(story, status), more);
    let entities = [payment.entity(), ("order", order.to_json(story)), ("invoice", invoice)];
    emit(story, &format!("invoice.{status}"), &entities);
    payment
}

fn subscription(story: &mut Story, amount: i64) {
    let (id, reference, trial) = (story.dice.id("sub"), story.dice.id("order"), story.dice.one_in(2));
    let mut next = story.now + if trial { 14 * DAY } else { 0 };
    let mut object = Object::new(json!({
        "id": id, "entity": "subscription", "plan_id": story.dice.id("plan"), "quantity": 1, "total_count": 12,
        "customer_id": story.customer.replace("cus_", "cust_"), "paid_count": 0, "start_at": next,
        "current_start": null, "current_end": null, "ended_at": null, "notes": {"order_id": reference},
        "created_at": story.now,
    }));
    let mut step = |story: &mut Story, name: &str, changes: Value, payment: Option<&Payment>| {
        let mut entities = vec![("subscription", object.set(changes).to_json())];
        entities.extend(payment.map(Payment::entity));
        emit(story, &format!("subscription.{name}"), &entities);
    };
    let mut state = "trialing";
    if trial {
        // The card is checked with a token amount, which is never captured.
        let order = Order::new(story, 500, None);
        let mut check = Payment::new(story, &order, order.amount);
        check.authorize(story);
        step(story, "authenticated", json!({"status": "authenticated"}), None);
        check.release(story);
        check.money.vouch(story, json!({}));
    }
    let cycles = story.dice.between(i64::from(!trial), 3);
    for cycle in 1..=cycles {
        story.wait_until(next);
        next += MONTH;
        let period = json!({"current_start": next - MONTH, "current_end": next});
        let mut order = Order::new(story, amount, None);
        order.invoice = Some(story.dice.id("inv"));
        if cycle > 1 && story.dice.one_in(2) {
            let retries = story.dice.pick(&[0, 3]);
            for retry in 0..=retries {
                Payment::new(story, &order, amount).fail(story).money.vouch(story, json!({}));
                let status;
                (status, state) = if retry == 3 { ("halted", "unpaid") } else { ("pending", "past_due") };
                step(story, status, with(period.clone(), json!({"status": status})), None);
                story.now += DAY;
            }
            if story.dice.one_in(2) {
                break;
            }
        }
        let payment = pay_invoice(story, &mut order, amount, Some(&id));
        let charged = with(period, json!({"status": "active", "paid_count": cycle}));
        if state != "active" {
            step(story, "activated", charged.clone(), Some(&payment));
        }
        step(story, "charged", charged, Some(&payment));
        state = "active";
        payment.money.vouch(story, json!({"subscription_id": id}));
        order.vouch(story, "paid", Some(&payment.money.id));
        let row = json!({"id": order.invoice, "state": "paid", "currency": story.currency, "subscription_id": id});
        story.row("invoices", row);
    }
    story.later();
    match story.dice.between(1, 6) {
        1 | 2 if state == "active" => {
            step(story, "paused", json!({"status": "paused"}), None);
            state = story.dice.pick(&["paused", "active"]);
            if state == "active" {
                story.days_later();
                step(story, "resumed", json!({"status": "active"}), None);
            }
        }
        3 => {
            step(story, "cancelled", json!({"status": "cancelled", "ended_at": story.now}), None);
            state = "canceled";
        }
        4 if state == "active" => {
            step(
                story,
                "completed",
                json!({"status": "completed", "total_count": cycles, "ended_at": story.now}),
                None,
            );
            state = "expired";
        }
        _ => {}
    }
    story.row("subscriptions", json!({"id": id, "state": state, "reference": reference}));
}

impl Order {
    fn new(story: &mut Story, amount: i64, receipt: Option<String>) -> Self {
        Self { id: story.dice.id("order"), amount, paid: 0, receipt, invoice: None, created: story.now }
    }

    fn is_paid(&self) -> bool {
        self.paid == self.amount
    }

    fn to_json(&self, story: &Story) -> Value {
        json!({
            "id": self.id, "entity": "order", "amount": self.amount, "amount_paid": self.paid,
            "amount_due": self.amount - self.paid, "currency": story.currency, "receipt": self.receipt,
            "status": if self.is_paid() { "paid" } else { "attempted" }, "notes": [], "created_at": self.created,
        })
    }

    fn invoice_json(&self, story: &Story, status: &str) -> Value {
        let own = json!({
            "id": self.invoice, "entity": "invoice", "type": "invoice", "status": status, "order_id": self.id,
            "invoice_number": self.receipt, "payment_id": null, "issued_at": self.created,
        });
        with(self.to_json(story), own)
    }

    fn vouch(&self, story: &mut Story, state: &str, payment: Option<&str>) {
        let row = json!({
            "id": self.id, "state": state, "amount": self.amount, "currency": story.currency,
            "reference": self.receipt, "payment_id": payment, "mode": if self.amount == 0 { "setup" } else { "payment" },
        });
        // The order of an invoice is no checkout.
        if self.invoice.is_none() {
            story.row("checkouts", without_nulls(row));
        }
    }
}

impl Payment {
    fn new(story: &mut Story, order: &Order, amount: i64) -> Self {
        let money = Ledger::new(story.dice.id("pay"), amount);
        let object = Object::new(json!({
            "id": money.id, "entity": "payment", "amount": amount, "currency": story.currency, "order_id": order.id,
            "invoice_id": order.invoice, "method": if amount == 0 { "emandate" } else { "card" }, "captured": false,
            "amount_refunded": 0, "refund_status": null, "error_code": null, "notes": [], "created_at": story.now,
        }));
        Self { object, money }
    }

    fn entity(&self) -> (&'static str, Value) {
        ("payment", self.object.to_json())
    }

    fn fail(&mut self, story: &mut Story) -> &Self {
        self.object.set(json!({"status": "failed", "error_code": "BAD_REQUEST_ERROR"}));
        emit(story, "payment.failed", &[self.entity()]);
        self.money.uncaptured = "failed";
        self
    }

    fn authorize(&mut self, story: &mut Story) {
        self.object.set(json!({"status": "authorized", "error_code": null}));
        emit(story, "payment.authorized", &[self.entity()]);
        self.money.uncaptured = "authorized";
    }

    fn pay(&mut self, story: &mut Story, order: &mut Order) {
        self.authorize(story);
        self.object.set(json!({"status": "captured", "captured": true}));
        emit(story, "payment.captured", &[self.entity()]);
        self.money.capture();
        order.paid += self.money.amount;
        if order.is_paid() {
            emit(story, "order.paid", &[self.entity(), ("order", order.to_json(story))]);
        }
    }

    /// What a refund and a dispute have in common.
    fn child(&self, story: &Story, entity: &str, id: &str, amount: i64) -> Object {
        Object::new(json!({
            "id": id, "entity": entity, "payment_id": self.money.id, "amount": amount, "currency": story.currency,
            "created_at": story.now,
        }))
    }

    fn tell_refund(&mut self, story: &mut Story, name: &str, refund: &mut Object, status: &str, total: i64) {
        let is_full = total == self.money.amount;
        self.object.set(json!({
            "status": if is_full { "refunded" } else { "captured" }, "amount_refunded": total,
            "refund_status": (total > 0).then_some(if is_full { "full" } else { "partial" }),
        }));
        let refund = refund.set(json!({"status": status, "notes": []})).to_json();
        emit(story, &format!("refund.{name}"), &[("refund", refund), self.entity()]);
    }

    /// A hold that is let go is reported as a refund, but is none.
    fn release(&mut self, story: &mut Story) {
        let id = story.dice.id("rfnd");
        let mut refund = self.child(story, "refund", &id, self.money.amount);
        for name in ["created", "processed"] {
            self.tell_refund(story, name, &mut refund, "processed", self.money.amount);
        }
        self.money.uncaptured = "canceled";
    }

    fn aftermath(&mut self, story: &mut Story) {
        for _ in 0..story.dice.pick(&[0, 0, 1, 2]) {
            if self.money.kept() == 0 {
                return;
            }
            story.later();
            let (id, amount) = (story.dice.id("rfnd"), story.all_or_part_of(self.money.kept()));
            let mut refund = self.child(story, "refund", &id, amount);
            let state = story.dice.pick(&["pending", "succeeded", "succeeded", "failed"]);
            let first = if state == "succeeded" && story.dice.one_in(2) { "processed" } else { "pending" };
            self.money.refunded += amount;
            self.tell_refund(story, "created", &mut refund, first, self.money.refunded);
            if state != "pending" {
                story.later();
                let status = if state == "failed" { "failed" } else { "processed" };
                self.money.refunded -= if state == "failed" { amount } else { 0 };
                self.tell_refund(story, status, &mut refund, status, self.money.refunded);
            }
            self.money.vouch_refund(story, &id, state, amount);
        }
        if self.money.kept() > 0 && story.dice.one_in(3) {
            self.dispute(story);
        }
    }

    fn dispute(&self, story: &mut Story) {
        story.days_later();
        let (id, claim) = (story.dice.id("disp"), story.all_or_part_of(self.money.kept()));
        let (state, steps): (_, &[&str]) = match story.dice.between(1, 7) {
            1 => ("open", &["created", "under_review", "action_required"]),
            2 => ("under_review", &["created", "under_review"]),
            3 => ("closed", &["created", "closed"]),
            4 => ("won", &["created", "under_review", "won"]),
            5 => ("lost", &["created", "lost"]),
            _ => ("lost", &["created", "under_review", "lost"]),
        };
        let (taken, phase) = (story.all_or_part_of(claim), if state == "closed" { "retrieval" } else { "chargeback" });
        let mut dispute = self.child(story, "dispute", &id, claim);
        dispute.set(json!({"phase": phase, "reason_code": "goods_not_received", "respond_by": story.now + 14 * DAY}));
        for &step in steps {
            let status = if ["created", "action_required"].contains(&step) { "open" } else { step };
            dispute.set(json!({"status": status, "amount_deducted": if step == "lost" { taken } else { 0 }}));
            emit(story, &format!("payment.dispute.{step}"), &[self.entity(), ("dispute", dispute.to_json())]);
            story.days_later();
        }
        self.money.vouch_dispute(story, &id, state, claim, taken);
    }
}
