//! PayPal: each authorization, capture and sale is a payment of its own, and an order is a checkout.

use serde_json::{Value, json};

use super::{
    super::story::Object,
    common::{Ledger, MONTH, date, millis, seconds, without_nulls},
};
use crate::{calendar::DAY, history::story::Story, json::with};

const API: &str = "https://api.sandbox.paypal.com";

pub fn chapter(story: &mut Story) {
    let (amount, reference) = (story.price(), story.dice.id("order"));
    match story.dice.between(1, 10) {
        1..=6 => order(story, amount, &reference),
        7 => invoice(story, amount),
        _ => subscription(story, amount, &reference),
    }
}

fn emit(story: &mut Story, event_type: &str, resource_type: &str, resource: Value) {
    story.soon();
    let version = (!["sale", "dispute"].contains(&resource_type)).then_some("2.0");
    let event = json!({
        "id": story.code("WH-"), "create_time": millis(story.now), "event_type": event_type, "event_version": "1.0",
        "resource_type": resource_type, "resource_version": version, "resource": resource,
    });
    story.send(without_nulls(event));
}

fn change(story: &mut Story, event_type: &str, resource_type: &str, object: &mut Object, changes: Value) {
    story.soon();
    if object.get("create_time").is_null() {
        object.set(json!({"create_time": seconds(story.now)}));
    }
    object.set(with(changes, json!({"update_time": seconds(story.now)})));
    emit(story, event_type, resource_type, object.to_json());
}

fn major(story: &Story, amount: i64) -> String {
    if story.currency == "JPY" { amount.to_string() } else { format!("{}.{:02}", amount / 100, amount % 100) }
}

fn money(story: &Story, amount: i64) -> Value {
    json!({"currency_code": story.currency, "value": major(story, amount)})
}

fn up(path: &str, id: &str) -> Value {
    json!([{"rel": "up", "method": "GET", "href": format!("{API}/v2/{path}/{id}")}])
}

/// No event tells of an order that the buyer never approves.
fn order(story: &mut Story, amount: i64, reference: &str) {
    let (id, holds) = (story.code(""), story.dice.one_in(3));
    let approved = json!({
        "id": id, "status": "APPROVED", "intent": if holds { "AUTHORIZE" } else { "CAPTURE" },
        "create_time": seconds(story.now), "payer": {"payer_id": story.code("")},
        "purchase_units": [{"reference_id": "default", "custom_id": reference, "amount": money(story, amount)}],
    });
    emit(story, "CHECKOUT.ORDER.APPROVED", "checkout-order", approved);
    let of_order = json!({
        "custom_id": reference, "supplementary_data": {"related_ids": {"order_id": id}},
        "links": up("checkout/orders", &id),
    });
    let mut state = "completed";
    let mut captures = Vec::new();
    if holds {
        captures = hold(story, amount, reference, &id, &of_order);
    } else if story.dice.one_in(8) {
        // The merchant did not capture in time.
        story.now += 3 * 3600;
        let resource = json!({"order_id": id, "purchase_units": [{"reference_id": "default", "custom_id": reference}]});
        emit(story, "CHECKOUT.PAYMENT-APPROVAL.REVERSED", "checkout-order", resource);
        state = "failed";
    } else {
        if story.dice.one_in(5) {
            captures.push(capture(story, amount, &["DECLINED"], &of_order));
        }
        let steps: &[&str] = match story.dice.between(1, 10) {
            1 => &["PENDING"],
            2 => &["PENDING", "DECLINED"],
            3 => &["PENDING", "COMPLETED"],
            _ => &["COMPLETED"],
        };
        captures.push(capture(story, amount, steps, &of_order));
        if steps.ends_with(&["DECLINED"]) {
            state = "failed";
        }
    }
    let paid: Vec<_> = captures.iter().filter(|it| it.captured > 0).map(|it| &it.id).collect();
    let row = json!({
        "id": id, "state": if paid.is_empty() { state } else { "paid" }, "amount": amount, "currency": story.currency,
        "reference": reference, "payment_id": paid.first().filter(|_| paid.len() == 1),
    });
    story.row("checkouts", without_nulls(row));
    for mut payment in captures {
        aftermath(story, &mut payment);
        payment.vouch(story, json!({"reference": reference}));
    }
}

/// Gives the captures. They count the money, so the authorization's row never does.
fn hold(story: &mut Story, amount: i64, reference: &str, order: &str, of_order: &Value) -> Vec<Ledger> {
    let mut hold = Ledger::new(story.code(""), amount);
    let lapses = story.now + 29 * DAY;
    let fields = json!({"id": hold.id, "amount": money(story, amount), "expiration_time": seconds(lapses)});
    let mut object = Object::new(with(fields, of_order.clone()));
    change(story, "PAYMENT.AUTHORIZATION.CREATED", "authorization", &mut object, json!({"status": "CREATED"}));
    let part = story.part_of(amount);
    let (parts, voided): (&[i64], _) = match story.dice.between(1, 6) {
        1 => (&[], false),
        2 => (&[], true),
        3 => (&[part], true),
        4 => (&[part, amount - part], false),
        _ => (&[amount], false),
    };
    let (mut captures, mut left) = (Vec::new(), amount);
    for &part in parts {
        story.later();
        left -= part;
        let fields = json!({
            "custom_id": reference, "final_capture": left == 0, "links": up("payments/authorizations", &hold.id),
            "supplementary_data": {"related_ids": {"order_id": order, "authorization_id": hold.id}},
        });
        captures.push(capture(story, part, &["COMPLETED"], &fields));
    }
    if voided {
        // A hold that lapses is voided too.
        if story.dice.one_in(2) {
            story.wait_until(lapses);
        }
        change(story, "PAYMENT.AUTHORIZATION.VOIDED", "authorization", &mut object, json!({"status": "VOIDED"}));
    }
    hold.uncaptured = if voided && parts.is_empty() { "canceled" } else { "authorized" };
    hold.vouch(story, json!({"reference": reference}));
    captures
}

fn capture(story: &mut Story, amount: i64, statuses: &[&str], fields: &Value) -> Ledger {
    let mut payment = Ledger::new(story.code(""), amount);
    let own = json!({"id": payment.id, "amount": money(story, amount), "final_capture": true});
    let mut object = Object::new(with(own, fields.clone()));
    for &status in statuses {
        let details = (status == "PENDING").then(|| json!({"reason": "ECHECK"}));
        let name = if status == "DECLINED" { story.dice.pick(&["DECLINED", "DENIED"]) } else { status };
        let changes = json!({"status": status, "status_details": details});
        change(story, &format!("PAYMENT.CAPTURE.{name}"), "capture", &mut object, changes);
        match status {
            "PENDING" => story.days_later(),
            "DECLINED" => payment.uncaptured = "failed",
            _ => payment.capture(),
        }
    }
    payment
}

/// A refund or a reversal. Only a link names its capture.
fn repayment(story: &mut Story, payment: &Ledger, amount: i64) -> (String, Object) {
    let id = story.code("");
    let fields = json!({"id": id, "amount": money(story, amount), "links": up("payments/captures", &payment.id)});
    (id, Object::new(fields))
}

/// `payment.refunded` must not count `amount` yet.
fn completed(story: &Story, payment: &Ledger, amount: i64) -> Value {
    let total = money(story, payment.refunded + amount);
    json!({
        "status": "COMPLETED", "status_details": null,
        "seller_payable_breakdown": {"gross_amount": money(story, amount), "total_refunded_amount": total},
    })
}

fn reverse(story: &mut Story, payment: &Ledger, amount: i64) {
    let (id, mut reversal) = repayment(story, payment, amount);
    let changes = completed(story, payment, amount);
    change(story, "PAYMENT.CAPTURE.REVERSED", "refund", &mut reversal, changes);
    payment.vouch_refund(story, &id, "succeeded", amount);
}

fn aftermath(story: &mut Story, payment: &mut Ledger) {
    for _ in 0..story.dice.pick(&[0, 0, 1, 2]) {
        if payment.kept() == 0 {
            return;
        }
        story.later();
        let amount = story.all_or_part_of(payment.kept());
        let (id, mut refund) = repayment(story, payment, amount);
        let state = story.dice.pick(&["pending", "succeeded", "succeeded", "succeeded", "failed"]);
        if state != "succeeded" || story.dice.one_in(4) {
            let changes = json!({"status": "PENDING", "status_details": {"reason": "ECHECK"}});
            change(story, "PAYMENT.REFUND.PENDING", "refund", &mut refund, changes);
            story.days_later();
        }
        if state == "failed" {
            let changes = json!({"status": "FAILED", "status_details": null});
            change(story, "PAYMENT.REFUND.FAILED", "refund", &mut refund, changes);
        } else if state == "succeeded" {
            let changes = completed(story, payment, amount);
            change(story, "PAYMENT.CAPTURE.REFUNDED", "refund", &mut refund, changes);
        }
        payment.refunded += if state == "failed" { 0 } else { amount };
        payment.vouch_refund(story, &id, state, amount);
        // Whether later running totals count a waiting refund is not documented.
        if state == "pending" {
            return;
        }
    }
    match story.dice.between(1, 10) {
        _ if payment.kept() == 0 => {}
        1..=4 => dispute(story, payment),
        // With no chargeback to count the money, the reversal does.
        5 => {
            story.days_later();
            reverse(story, payment, payment.kept());
            payment.refunded = payment.captured;
        }
        _ => {}
    }
}

fn dispute(story: &mut Story, payment: &Ledger) {
    let (id, claim) = (story.code("PP-D-"), story.all_or_part_of(payment.kept()));
    let state = story.dice.pick(&["open", "under_review", "won", "closed", "lost", "lost"]);
    let mut object = Object::new(json!({
        "dispute_id": id, "reason": "MERCHANDISE_OR_SERVICE_NOT_RECEIVED", "dispute_amount": money(story, claim),
        "disputed_transactions": [{"seller_transaction_id": payment.id, "gross_amount": money(story, payment.amount)}],
    }));
    let mut step = |story: &mut Story, name: &str, changes| {
        story.days_later();
        change(story, &format!("CUSTOMER.DISPUTE.{name}"), "dispute", &mut object, changes);
    };
    let stage = if state == "closed" || story.dice.one_in(2) { "INQUIRY" } else { "CHARGEBACK" };
    step(story, "CREATED", json!({"status": "WAITING_FOR_SELLER_RESPONSE", "dispute_life_cycle_stage": stage}));
    if state != "open" && state != "closed" {
        step(story, "UPDATED", json!({"status": "UNDER_REVIEW", "dispute_life_cycle_stage": "CHARGEBACK"}));
    }
    let taken = story.all_or_part_of(claim);
    let outcome = match state {
        "won" => Some(json!({"outcome_code": "RESOLVED_SELLER_FAVOUR"})),
        "closed" => Some(json!({"outcome_code": "NONE"})),
        "lost" => Some(json!({"outcome_code": "RESOLVED_BUYER_FAVOUR", "amount_refunded": money(story, taken)})),
        _ => None,
    };
    if let Some(outcome) = outcome {
        step(story, "RESOLVED", json!({"status": "RESOLVED", "dispute_outcome": outcome}));
    }
    if state == "lost" && !story.dice.one_in(3) {
        reverse(story, payment, taken);
    }
    payment.vouch_dispute(story, &id, state, claim, taken);
}

/// A subscription's charge, which comes in the older shape.
fn sale(story: &mut Story, amount: i64, subscription: &str, reference: &str) {
    let mut payment = Ledger::new(story.code(""), amount);
    let total = |story: &Story, amount| json!({"total": major(story, amount), "currency": story.currency});
    let fields = json!({
        "id": payment.id, "amount": total(story, amount), "billing_agreement_id": subscription, "custom": reference,
    });
    change(story, "PAYMENT.SALE.COMPLETED", "sale", &mut Object::new(fields), json!({"state": "completed"}));
    payment.capture();
    if story.dice.one_in(5) {
        story.later();
        let id = story.code("");
        payment.refunded = story.all_or_part_of(amount);
        let fields = json!({"id": id, "sale_id": payment.id, "amount": total(story, payment.refunded)});
        change(story, "PAYMENT.SALE.REFUNDED", "sale", &mut Object::new(fields), json!({"state": "completed"}));
        payment.vouch_refund(story, &id, "succeeded", payment.refunded);
    }
    payment.vouch(story, json!({"subscription_id": subscription, "reference": reference}));
}

/// The status is ACTIVE in a trial and when past due. Only a sale tells that either is over.
fn subscription(story: &mut Story, amount: i64, reference: &str) {
    let (id, trial) = (story.code("I-"), story.dice.one_in(2));
    let mut object =
        Object::new(json!({"id": id, "plan_id": story.code("P-"), "quantity": "1", "custom_id": reference}));
    let mut step = |story: &mut Story, name: &str, status: &str, billing: Value| {
        let changes = json!({"status": status, "billing_info": billing});
        change(story, &format!("BILLING.SUBSCRIPTION.{name}"), "subscription", &mut object, changes);
    };
    let billing = |paid: i64, failures: i64, next: Option<i64>| {
        let cycle = |tenure: &str, sequence: i64, completed: i64, total: i64| {
            json!({
                "tenure_type": tenure, "sequence": sequence, "cycles_completed": completed, "cycles_remaining": 0,
                "total_cycles": total,
            })
        };
        let regular = cycle("REGULAR", 1 + i64::from(trial), paid, 0);
        let cycles = if trial { vec![cycle("TRIAL", 1, 1, 1), regular] } else { vec![regular] };
        json!({"cycle_executions": cycles, "failed_payments_count": failures, "next_billing_time": next.map(seconds)})
    };
    step(story, "CREATED", "APPROVAL_PENDING", Value::Null);
    if story.dice.one_in(8) {
        return story.row("subscriptions", json!({"id": id, "state": "incomplete", "reference": reference}));
    }
    let (mut state, mut paid, mut next) =
        if trial { ("trialing", 0, story.now + 14 * DAY) } else { ("active", 1, story.now + MONTH) };
    step(story, "ACTIVATED", "ACTIVE", billing(paid, 0, Some(next)));
    if !trial {
        sale(story, amount, &id, reference);
    }
    for _ in 0..story.dice.between(0, 2) {
        story.wait_until(next);
        next += MONTH;
        if story.dice.one_in(3) {
            step(story, "PAYMENT.FAILED", "ACTIVE", billing(paid, 1, Some(next)));
            state = "past_due";
            story.now += 5 * DAY;
            if story.dice.one_in(2) {
                break;
            }
        }
        sale(story, amount, &id, reference);
        (state, paid) = ("active", paid + 1);
    }
    story.later();
    let stopped = billing(paid, i64::from(state == "past_due"), None);
    match story.dice.between(1, 7) {
        1 | 2 => {
            step(story, "SUSPENDED", "SUSPENDED", stopped);
            if state == "active" && story.dice.one_in(2) {
                story.days_later();
                step(story, "ACTIVATED", "ACTIVE", billing(paid, 0, Some(next)));
            } else {
                state = "paused";
            }
        }
        3 => {
            step(story, "CANCELLED", "CANCELLED", stopped);
            state = "canceled";
        }
        4 if state == "active" => {
            step(story, "EXPIRED", "EXPIRED", stopped);
            state = "expired";
        }
        _ => {}
    }
    story.row("subscriptions", json!({"id": id, "state": state, "reference": reference}));
}

fn invoice(story: &mut Story, amount: i64) {
    let (id, created) = (story.code("INV2-"), seconds(story.now));
    let step = |story: &mut Story, name: &str, status: &str, paid: i64, payments: &[Value]| {
        story.soon();
        let metadata = json!({"create_time": created, "last_update_time": seconds(story.now)});
        let invoice = json!({
            "id": id, "status": status, "amount": money(story, amount), "due_amount": money(story, amount - paid),
            "detail": {"currency_code": story.currency, "invoice_number": "0001", "metadata": metadata},
            "payments": (paid > 0).then(|| json!({"paid_amount": money(story, paid), "transactions": payments})),
        });
        emit(story, &format!("INVOICING.INVOICE.{name}"), "invoices", json!({"invoice": invoice}));
        story.later();
    };
    let part = story.part_of(amount);
    let (state, parts): (_, &[i64]) = match story.dice.between(1, 7) {
        1 => ("draft", &[]),
        2 => ("open", &[]),
        3 => ("void", &[]),
        4 => ("open", &[part]),
        5 => ("paid", &[part, amount - part]),
        _ => ("paid", &[amount]),
    };
    step(story, "CREATED", "DRAFT", 0, &[]);
    if state != "draft" {
        step(story, "UPDATED", "SENT", 0, &[]);
    }
    if state == "void" {
        step(story, "CANCELLED", "CANCELLED", 0, &[]);
    }
    let (mut paid, mut payments) = (0, Vec::new());
    for &part in parts {
        let payment = capture(story, part, &["COMPLETED"], &json!({}));
        paid += part;
        payments.push(json!({
            "type": "PAYPAL", "method": "PAYPAL", "payment_id": payment.id, "payment_date": date(story.now),
            "amount": money(story, part),
        }));
        // The event is named PAID for a part too.
        step(story, "PAID", if paid == amount { "PAID" } else { "PARTIALLY_PAID" }, paid, &payments);
        payment.vouch(story, json!({}));
    }
    story.row("invoices", json!({"id": id, "state": state, "currency": story.currency}));
}
