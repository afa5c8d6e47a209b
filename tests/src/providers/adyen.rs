use hookfold_providers::CaptureMode;
use serde_json::{Value, json};

use super::{EMAIL, Examples, examples::lifecycles, time, with};

/// `ids` is a payment's, or `payment/operation`. A code that starts with `!` did not succeed.
pub fn event(code: &str, ids: &str, amount: i64, second: i64) -> Value {
    let (original, own) = ids.split_once('/').map_or((None, ids), |(original, own)| (Some(original), own));
    let item = json!({
        "eventCode": code.trim_start_matches('!'), "success": (!code.starts_with('!')).to_string(), "eventDate": time(second),
        "pspReference": own, "originalReference": original, "merchantAccountCode": "Shop", "merchantReference": "order-1",
        "amount": {"value": amount, "currency": "EUR"}, "reason": if code.starts_with('!') { "Refused" } else { EMAIL },
        "additionalData": {"shopperEmail": EMAIL, "shopperReference": "shopper-1", "metadata.note": EMAIL},
    });
    json!({"live": "false", "notificationItems": [{"NotificationRequestItem": item}]})
}

pub fn examples() -> Examples {
    let payment = |id, state, captured, more| {
        with(json!({"table": "payments", "id": id, "state": state, "amount": 1000, "amount_captured": captured}), more)
    };
    let refund = |id, state, amount| json!({"table": "refunds", "id": id, "state": state, "amount": amount});
    let cases = [
        (
            "two captures, a refund and a dispute",
            vec![
                event("AUTHORISATION", "A", 1000, 0),
                event("CAPTURE", "A/A1", 300, 0),
                event("CAPTURE", "A/A2", 700, 5),
                event("REFUND", "A/A3", 200, 5),
                event("CHARGEBACK", "A/A4", 800, 10),
                event("CHARGEBACK_REVERSED", "A4", 800, 20),
                event("SECOND_CHARGEBACK", "A4", 800, 30),
            ],
            json!([
                payment("A", "partially_refunded", 1000, json!({"amount_refunded": 200, "dispute_state": "lost", "reference": "order-1"})),
                refund("A3", "succeeded", 200),
                {"table": "disputes", "id": "A4", "state": "lost", "payment_id": "A", "amount": 800},
            ]),
        ),
        (
            "a silent capture, and a refund told twice",
            vec![
                event("AUTHORISATION", "B", 1000, 0),
                event("REFUND", "B/B1", 1000, 5),
                event("REFUND", "B/B1", 1000, 9),
            ],
            json!([payment("B", "refunded", 1000, json!({"amount_refunded": 1000})), refund("B1", "succeeded", 1000)]),
        ),
        (
            "a capture fails and is made again",
            vec![
                event("AUTHORISATION", "C", 1000, 0),
                event("CAPTURE", "C/C1", 1000, 1),
                event("CAPTURE_FAILED", "C/C1", 1000, 2),
                event("CAPTURE", "C/C1", 1000, 3),
                event("CAPTURE", "C/C1", 1000, 4),
            ],
            json!([payment("C", "captured", 1000, json!({}))]),
        ),
        (
            "a capture fails in its own second, under another reference",
            vec![
                event("AUTHORISATION", "D", 1000, 0),
                event("CAPTURE", "D/D2", 1000, 1),
                event("CAPTURE_FAILED", "D/D1", 1000, 1),
            ],
            json!([payment("D", "failed", 0, json!({}))]),
        ),
        (
            "the rest expires, and a refund fails",
            vec![
                event("AUTHORISATION", "E", 1000, 0),
                event("CAPTURE", "E/E1", 400, 1),
                event("EXPIRE", "E", 1000, 1),
                event("REFUND", "E/E2", 400, 3),
                event("REFUND_FAILED", "E/E2", 400, 3),
            ],
            json!([payment("E", "captured", 400, json!({"amount_refunded": 0})), refund("E2", "failed", 400)]),
        ),
        (
            "refused requests change nothing",
            vec![
                event("AUTHORISATION", "F", 1000, 0),
                event("!CAPTURE", "F/F1", 1000, 1),
                event("!REFUND", "F/F2", 1000, 2),
                event("CANCELLATION", "F/F3", 1000, 3),
                event("!AUTHORISATION", "G", 1000, 0),
            ],
            json!([
                payment("F", "canceled", 0, json!({})),
                refund("F2", "failed", 1000),
                payment("G", "failed", 0, json!({"failure_code": "Refused"})),
            ]),
        ),
    ];
    let mut lifecycles = lifecycles("adyen", cases);
    for scenario in &mut lifecycles {
        let is_silent = scenario.name.contains("silent capture");
        scenario.options.capture = Some(if is_silent { CaptureMode::Immediate } else { CaptureMode::Manual });
    }
    Examples {
        provider: "adyen",
        lifecycles,
        unknown_type: event("REPORT_AVAILABLE", "X", 1, 0),
        unknown_status: [event("AUTHORISATION", "X", 1, 0), event("CANCEL_OR_REFUND", "X/X1", 1, 1)],
    }
}
