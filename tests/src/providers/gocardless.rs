use serde_json::{Value, json};

use super::{EMAIL, Examples, examples::lifecycles, time};

/// `what` is like `payments.confirmed`.
pub fn event(what: &str, id: &str, second: i64) -> Value {
    let (resource, action) = what.split_once('.').unwrap();
    json!({"events": [{
        "id": format!("EV-{id}-{second}"), "created_at": time(second), "resource_type": resource, "action": action,
        "links": {resource.trim_end_matches('s'): id}, "details": {"cause": "a_cause", "description": EMAIL},
        "resource_metadata": {"order_id": "order-1"},
    }]})
}

pub fn examples() -> Examples {
    let steps = |resource: &str, id, actions: &str| -> Vec<_> {
        actions.split(' ').zip(0..).map(|(action, second)| event(&format!("{resource}.{action}"), id, second)).collect()
    };
    let cases = [
        (
            "collected, charged back, and given back",
            [
                steps("payments", "PM1", "submitted confirmed charged_back chargeback_cancelled"),
                steps("refunds", "RF1", "created paid"),
            ]
            .concat(),
            json!([
                {"table": "payments", "id": "PM1", "state": "captured", "amount": null, "dispute_state": "won", "reference": "order-1"},
                {"table": "disputes", "id": "PM1", "state": "won", "payment_id": "PM1"},
                {"table": "refunds", "id": "RF1", "state": "succeeded", "payment_id": null},
            ]),
        ),
        (
            "a late failure",
            steps("payments", "PM2", "created confirmed paid_out failed late_failure_settled"),
            json!([{"table": "payments", "id": "PM2", "state": "failed", "failure_code": "a_cause"}]),
        ),
        (
            "a late failure, and a second try",
            steps(
                "payments",
                "PM3",
                "confirmed failed resubmission_requested submitted confirmed late_failure_settled",
            ),
            json!([{"table": "payments", "id": "PM3", "state": "captured", "failure_code": null}]),
        ),
        (
            "a refund bounces after it has settled",
            steps("refunds", "RF2", "created paid refund_settled failed funds_returned"),
            json!([{"table": "refunds", "id": "RF2", "state": "failed"}]),
        ),
        (
            "a subscription",
            steps("subscriptions", "SB1", "created paused resumed payment_created finished"),
            json!([{"table": "subscriptions", "id": "SB1", "state": "expired", "ended_at": time(4)}]),
        ),
    ];
    Examples {
        provider: "gocardless",
        lifecycles: lifecycles("gocardless", cases),
        unknown_type: event("mandates.created", "MD1", 0),
        unknown_status: [event("payments.created", "X", 0), event("payments.something_new", "X", 1)],
    }
}
