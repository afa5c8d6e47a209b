use serde_json::{Value, json};

use super::{EMAIL, Examples, examples::lifecycles, time, with};

pub fn event(kind: &str, id: &str, status: &str, second: i64, more: Value) -> Value {
    let resource = json!({"id": id, "status": status, "update_time": time(second), "payer": {"email_address": EMAIL}});
    json!({"id": format!("WH-{id}-{kind}-{second}"), "event_type": kind, "create_time": time(second), "resource": with(resource, more)})
}

pub fn examples() -> Examples {
    let usd = |value| json!({"amount": {"value": value, "currency_code": "USD"}, "custom_id": "order-1"});
    let of = |capture, value| {
        with(usd(value), json!({"links": [{"rel": "up", "href": format!("https://example.com/captures/{capture}")}]}))
    };
    let dispute = |id, capture, outcome: Option<&str>| {
        json!({
            "dispute_id": id, "disputed_transactions": [{"seller_transaction_id": capture}], "reason": "UNAUTHORISED",
            "dispute_amount": {"value": "7.50", "currency_code": "USD"}, "dispute_outcome": {"outcome_code": outcome},
        })
    };
    let yen = |total, state| json!({"status": null, "state": state, "sale_id": "S1", "amount": {"total": total, "currency": "JPY"}});
    let cases = [
        (
            "authorized, captured, refunded in part, and a win that is appealed",
            vec![
                event("PAYMENT.AUTHORIZATION.CREATED", "A1", "CREATED", 0, usd("10.00")),
                event("PAYMENT.CAPTURE.PENDING", "C1", "PENDING", 1, usd("10.00")),
                event("PAYMENT.CAPTURE.COMPLETED", "C1", "COMPLETED", 1, usd("10.00")),
                event("PAYMENT.CAPTURE.REFUNDED", "R1", "COMPLETED", 2, of("C1", "2.50")),
                event(
                    "CUSTOMER.DISPUTE.RESOLVED",
                    "",
                    "RESOLVED",
                    3,
                    dispute("D1", "C1", Some("RESOLVED_SELLER_FAVOUR")),
                ),
                event("CUSTOMER.DISPUTE.UPDATED", "", "UNDER_REVIEW", 4, dispute("D1", "C1", None)),
            ],
            json!([
                {"table": "payments", "id": "A1", "state": "authorized", "amount": 1000, "amount_captured": 0},
                {"table": "payments", "id": "C1", "state": "partially_refunded", "amount_captured": 1000, "amount_refunded": 250, "reference": "order-1"},
                {"table": "refunds", "id": "R1", "state": "succeeded", "payment_id": "C1"},
                {"table": "disputes", "id": "D1", "state": "under_review", "amount": 750, "reason": "UNAUTHORISED"},
            ]),
        ),
        (
            "a lost dispute's reversal is no refund",
            vec![
                event("PAYMENT.CAPTURE.COMPLETED", "C2", "COMPLETED", 0, usd("7.50")),
                event("PAYMENT.CAPTURE.PENDING", "C2", "PENDING", 5, usd("7.50")),
                event("PAYMENT.CAPTURE.REVERSED", "R2", "COMPLETED", 6, of("C2", "-7.50")),
                event(
                    "CUSTOMER.DISPUTE.RESOLVED",
                    "",
                    "RESOLVED",
                    7,
                    dispute("D2", "C2", Some("RESOLVED_BUYER_FAVOUR")),
                ),
            ],
            json!([
                {"table": "payments", "id": "C2", "state": "captured", "amount_captured": 750, "amount_refunded": 0, "dispute_state": "lost"},
                {"table": "refunds", "id": "R2", "amount": 750},
                {"table": "disputes", "id": "D2", "state": "lost"},
            ]),
        ),
        (
            "a first-generation sale in yen, reversed with no dispute",
            vec![
                event("PAYMENT.SALE.COMPLETED", "S1", "", 0, yen("500", "completed")),
                event("PAYMENT.SALE.REVERSED", "R3", "", 1, yen("-500", "completed")),
            ],
            json!([{"table": "payments", "id": "S1", "state": "refunded", "amount_refunded": 500}, {"table": "refunds", "id": "R3", "amount": 500}]),
        ),
        (
            "a subscription, and an invoice whose payment is deleted",
            vec![
                event("BILLING.SUBSCRIPTION.CREATED", "I-1", "APPROVAL_PENDING", 0, json!({})),
                event("BILLING.SUBSCRIPTION.ACTIVATED", "I-1", "ACTIVE", 0, json!({})),
                event("BILLING.SUBSCRIPTION.SUSPENDED", "I-1", "SUSPENDED", 1, json!({"quantity": "3"})),
                event("INVOICING.INVOICE.PAID", "INV-1", "MARKED_AS_PAID", 0, usd(".5")),
                event("INVOICING.INVOICE.UPDATED", "INV-1", "UNPAID", 1, usd(".5")),
            ],
            json!([
                {"table": "subscriptions", "id": "I-1", "state": "paused", "quantity": 3},
                {"table": "invoices", "id": "INV-1", "state": "open", "amount_due": 50},
            ]),
        ),
    ];
    Examples {
        provider: "paypal",
        lifecycles: lifecycles("paypal", cases),
        unknown_type: event("VAULT.SOMETHING.NEW", "X", "", 0, json!({})),
        unknown_status: [("PENDING", 0), ("SOMETHING_NEW", 1)]
            .map(|(status, second)| event("PAYMENT.CAPTURE.PENDING", "X", status, second, json!({}))),
    }
}
