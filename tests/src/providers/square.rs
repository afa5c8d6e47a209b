use serde_json::{Value, json};

use super::{EMAIL, Examples, examples::lifecycles, time, with};

pub fn event(kind: &str, id: &str, status: &str, second: i64, more: Value) -> Value {
    let subject = kind.split('.').next().unwrap();
    let field = if subject == "dispute" { "state" } else { "status" };
    let object = json!({"id": id, field: status, "updated_at": time(second), "buyer_email_address": EMAIL});
    // The notification's own time says nothing of the order.
    json!({
        "event_id": format!("{id}-{status}-{second}"), "type": kind, "merchant_id": "M1", "created_at": time(100 - second),
        "data": {"id": id, "object": {subject: with(object, more)}},
    })
}

pub fn examples() -> Examples {
    let usd = |amount| json!({"amount": amount, "currency": "USD"});
    let payment =
        |refunded| json!({"amount_money": usd(900), "total_money": usd(1000), "refunded_money": usd(refunded)});
    let refund = json!({"payment_id": "P1", "amount_money": usd(1000)});
    let dispute = |version| json!({"version": version, "disputed_payment": {"payment_id": "P1"}, "amount_money": usd(500), "reason": "DUPLICATE"});
    let invoice = |version, paid| {
        let request = json!({"computed_amount_money": usd(600), "total_completed_amount_money": usd(paid)});
        json!({"version": version, "payment_requests": [request, request]})
    };
    let cases = [
        (
            "approved, completed with a tip, refunded and disputed",
            vec![
                event("payment.created", "P1", "APPROVED", 0, payment(0)),
                event("payment.updated", "P1", "COMPLETED", 1, payment(0)),
                event("refund.created", "R1", "PENDING", 2, refund.clone()),
                event("payment.updated", "P1", "COMPLETED", 3, payment(1000)),
                event("refund.updated", "R1", "COMPLETED", 3, refund),
                event("dispute.state.updated", "D1", "PROCESSING", 5, dispute(2)),
                event("dispute.state.updated", "D1", "EVIDENCE_REQUIRED", 5, dispute(3)),
            ],
            json!([
                {"table": "payments", "id": "P1", "state": "refunded", "amount": 1000, "amount_refunded": 1000, "dispute_state": "open"},
                {"table": "refunds", "id": "R1", "state": "succeeded"},
                {"table": "disputes", "id": "D1", "state": "open", "amount": 500, "reason": "DUPLICATE"},
            ]),
        ),
        (
            "canceled",
            vec![
                event("payment.updated", "P2", "APPROVED", 0, payment(0)),
                event("payment.updated", "P2", "CANCELED", 1, payment(0)),
            ],
            json!([{"table": "payments", "id": "P2", "state": "canceled", "amount_captured": 0}]),
        ),
        (
            "an invoice, and a subscription that is to end",
            vec![
                event("invoice.published", "I1", "UNPAID", 0, invoice(1, 0)),
                event("invoice.payment_made", "I1", "PAID", 0, invoice(3, 600)),
                event("subscription.updated", "S1", "DEACTIVATED", 0, json!({"version": 1})),
                event("subscription.updated", "S1", "ACTIVE", 0, json!({"version": 2, "canceled_date": "2026-02-01"})),
            ],
            json!([
                {"table": "invoices", "id": "I1", "state": "paid", "amount_due": 1200, "amount_paid": 1200},
                {"table": "subscriptions", "id": "S1", "state": "active", "cancel_at": "2026-02-01T00:00:00Z"},
            ]),
        ),
    ];
    Examples {
        provider: "square",
        lifecycles: lifecycles("square", cases),
        unknown_type: event("something.new", "X", "", 0, json!({})),
        unknown_status: [("APPROVED", 0), ("SOMETHING_NEW", 1)]
            .map(|(status, second)| event("payment.updated", "X", status, second, json!({}))),
    }
}
