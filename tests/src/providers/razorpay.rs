use serde_json::{Map, Value, json};

use super::{EMAIL, Examples, examples::lifecycles, time, with};
use crate::events::START;

pub fn event(kind: &str, second: i64, entities: &[Value]) -> Value {
    let payload: Map<_, _> =
        entities.iter().map(|it| (it["entity"].as_str().unwrap().into(), json!({"entity": it}))).collect();
    json!({"entity": "event", "event": kind, "created_at": START + second, "payload": payload})
}

fn entity(kind: &str, id: &str, status: &str, more: Value) -> Value {
    with(json!({"entity": kind, "id": id, "status": status, "currency": "INR", "notes": [], "email": EMAIL}), more)
}

pub fn payment(id: &str, status: &str, captured: bool, refunded: i64) -> Value {
    entity(
        "payment",
        id,
        status,
        json!({"amount": 1000, "captured": captured, "amount_refunded": refunded, "error_code": ""}),
    )
}

pub fn examples() -> Examples {
    let refund =
        |id, payment, amount| entity("refund", id, "processed", json!({"payment_id": payment, "amount": amount}));
    let dispute = |status, phase| {
        entity("dispute", "disp_1", status, json!({"payment_id": "pay_1", "amount": 600, "phase": phase}))
    };
    let subscription = |status, paid: i64| {
        entity("subscription", "sub_1", status, json!({"paid_count": paid, "current_end": START + paid}))
    };
    let invoice = |status, paid| entity("invoice", "inv_1", status, json!({"amount": 1500, "amount_paid": paid}));
    let part_refunded = payment("pay_1", "captured", true, 400);
    let cases = [
        (
            "authorized late, refunded in part, and a win that is challenged",
            vec![
                event("payment.failed", 0, &[payment("pay_1", "failed", false, 0)]),
                event("payment.authorized", 1, &[payment("pay_1", "authorized", false, 0)]),
                event("payment.captured", 1, &[payment("pay_1", "captured", true, 0)]),
                event("refund.processed", 1, &[refund("rfnd_1", "pay_1", 400), part_refunded.clone()]),
                event("payment.dispute.won", 3, &[dispute("won", "chargeback"), part_refunded.clone()]),
                event("payment.dispute.lost", 4, &[dispute("lost", "pre_arbitration"), part_refunded]),
            ],
            json!([
                {"table": "payments", "id": "pay_1", "state": "partially_refunded", "amount_captured": 1000, "amount_refunded": 400, "dispute_state": "lost"},
                {"table": "refunds", "id": "rfnd_1", "state": "succeeded"},
                {"table": "disputes", "id": "disp_1", "state": "lost", "amount": 600},
            ]),
        ),
        (
            "a lapsed hold is no refund",
            vec![
                event("payment.authorized", 0, &[payment("pay_2", "authorized", false, 0)]),
                event(
                    "refund.processed",
                    9,
                    &[refund("rfnd_2", "pay_2", 1000), payment("pay_2", "refunded", false, 1000)],
                ),
            ],
            json!([{"table": "payments", "id": "pay_2", "state": "canceled", "amount_captured": 0, "amount_refunded": 0}]),
        ),
        (
            "a subscription that is halted and comes back within a second",
            vec![
                event("subscription.authenticated", 0, &[subscription("authenticated", 0)]),
                event("subscription.activated", 0, &[subscription("active", 1)]),
                event("subscription.pending", 5, &[subscription("pending", 1)]),
                event("subscription.halted", 6, &[subscription("halted", 1)]),
                event("subscription.charged", 6, &[subscription("active", 2)]),
            ],
            json!([{"table": "subscriptions", "id": "sub_1", "state": "active", "current_period_end": time(2)}]),
        ),
        (
            "an invoice paid in parts",
            vec![
                event("invoice.partially_paid", 0, &[invoice("partially_paid", 500)]),
                event(
                    "invoice.paid",
                    0,
                    &[
                        invoice("paid", 1500),
                        with(payment("pay_3", "captured", true, 0), json!({"invoice_id": "inv_1"})),
                    ],
                ),
            ],
            json!([
                {"table": "invoices", "id": "inv_1", "state": "paid", "amount_paid": 1500, "payment_ids": ["pay_3"]},
                {"table": "payments", "id": "pay_3", "state": "captured"},
            ]),
        ),
    ];
    Examples {
        provider: "razorpay",
        lifecycles: lifecycles("razorpay", cases),
        unknown_type: event("payment.downtime.started", 0, &[]),
        unknown_status: [("authorized", 0), ("something_new", 1)]
            .map(|(status, second)| event("payment.authorized", second, &[payment("X", status, false, 0)])),
    }
}
