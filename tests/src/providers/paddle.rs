use serde_json::{Value, json};

use super::{EMAIL, Examples, examples::lifecycles, time, with};

pub fn event(kind: &str, second: i64, data: Value) -> Value {
    let id = format!("evt_{}_{kind}_{second}", data["id"].as_str().unwrap());
    json!({"event_id": id, "event_type": kind, "occurred_at": time(second), "data": data})
}

pub fn transaction(id: &str, status: &str, attempts: &[&str], updated: i64) -> Value {
    let attempt = |(status, second): (&&str, _)| {
        let error = (*status == "error").then_some("declined");
        json!({"status": status, "error_code": error, "created_at": time(second), "method_details": {"name": EMAIL}})
    };
    json!({
        "id": id, "status": status, "created_at": time(0), "updated_at": time(updated), "currency_code": "USD",
        "details": {"totals": {"grand_total": "1000"}}, "custom_data": {"order_id": "order-1"},
        "payments": attempts.iter().zip(0..).map(attempt).collect::<Vec<_>>(),
    })
}

pub fn adjustment(id: &str, action: &str, status: &str, amount: &str, updated: i64) -> Value {
    json!({
        "id": id, "action": action, "status": status, "transaction_id": "txn_1", "updated_at": time(updated),
        "currency_code": "USD", "totals": {"total": amount}, "reason": EMAIL,
    })
}

pub fn subscription(status: &str, updated: i64) -> Value {
    let price = json!({"id": "pri_1", "unit_price": {"amount": "12000"}, "billing_cycle": {"interval": "year", "frequency": 1}});
    json!({"id": "sub_1", "status": status, "updated_at": time(updated), "currency_code": "USD", "items": [{"quantity": 2, "price": price}]})
}

pub fn examples() -> Examples {
    let ending = json!({"scheduled_change": {"action": "cancel", "effective_at": time(99)}});
    let cases = [
        (
            "paid at the second try, refunded in part, and a chargeback reversed",
            vec![
                event("transaction.payment_failed", 1, transaction("txn_1", "ready", &["error"], 0)),
                event("transaction.updated", 2, transaction("txn_1", "ready", &["error", "authorized"], 0)),
                event("transaction.completed", 3, transaction("txn_1", "completed", &["error", "captured"], 3)),
                event("adjustment.created", 4, adjustment("adj_1", "refund", "pending_approval", "400", 4)),
                event("adjustment.updated", 5, adjustment("adj_1", "refund", "approved", "400", 5)),
                event("adjustment.created", 6, adjustment("adj_2", "chargeback", "approved", "600", 6)),
                event("adjustment.created", 7, adjustment("adj_3", "chargeback_reverse", "approved", "600", 7)),
            ],
            json!([
                {"table": "payments", "id": "txn_1", "state": "partially_refunded", "amount_captured": 1000, "amount_refunded": 400, "dispute_state": "won"},
                {"table": "invoices", "id": "txn_1", "state": "paid", "amount_paid": 1000, "attempt_count": 2, "payment_ids": ["txn_1"]},
                {"table": "refunds", "id": "adj_1", "state": "succeeded", "amount": 400},
                {"table": "disputes", "id": "txn_1", "state": "won", "amount": 600},
            ]),
        ),
        (
            "the latest event holds the older object",
            vec![
                event("transaction.billed", 0, transaction("txn_2", "billed", &[], 0)),
                event("transaction.past_due", 2, transaction("txn_2", "past_due", &["error"], 2)),
                event("transaction.payment_failed", 3, transaction("txn_2", "billed", &["error"], 0)),
            ],
            json!([
                {"table": "payments", "id": "txn_2", "state": "failed", "provider_status": "past_due", "failure_code": "declined"},
                {"table": "invoices", "id": "txn_2", "state": "open", "amount_due": 1000, "amount_paid": 0},
            ]),
        ),
        (
            "a subscription",
            vec![
                event("subscription.activated", 0, subscription("active", 0)),
                event("subscription.created", 1, subscription("active", 0)),
                event("subscription.past_due", 2, subscription("past_due", 2)),
                event("subscription.updated", 3, with(subscription("active", 3), ending)),
            ],
            json!([{"table": "subscriptions", "id": "sub_1", "state": "active", "monthly_amount": 2000, "cancel_at": time(99)}]),
        ),
    ];
    Examples {
        provider: "paddle",
        lifecycles: lifecycles("paddle", cases),
        unknown_type: event("something.new", 0, json!({"id": "X"})),
        unknown_status: [
            event("subscription.updated", 0, subscription("active", 0)),
            event("subscription.updated", 1, subscription("something_new", 1)),
        ],
    }
}
