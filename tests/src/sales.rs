//! What each provider sends today for a sale, a test, and the aftermath of an old order.
//!
//! Every id has `live`, `test` or `old` in it.

use serde_json::{Value, json};

use crate::{
    api::stripe_event,
    events::{START, generic, now},
    providers::{adyen, gocardless, paddle, paypal, razorpay, square, time, with},
};

const OLD: i64 = 200 * 24 * 60 * 60;

pub struct Sales {
    pub live: Vec<Value>,
    /// None where events state no mode.
    pub test: Vec<Value>,
    /// A refund of an order from 200 days ago, and what else may happen to one.
    pub old: Vec<Value>,
    /// The kind of the row that means "ship".
    pub ships: &'static str,
}

impl Sales {
    pub fn at(provider: &str) -> Self {
        let now = now();
        match provider {
            "stripe" => at_stripe(now),
            "adyen" => at_adyen(now),
            "gocardless" => at_gocardless(now),
            "paddle" => at_paddle(now),
            "paypal" => at_paypal(now),
            "razorpay" => at_razorpay(now),
            "square" => at_square(now),
            "generic" => at_generic(now),
            "custom" => at_custom(now),
            _ => panic!("no sales at {provider}"),
        }
    }

    pub fn all(&self) -> Vec<Value> {
        [&self.live[..], &self.test, &self.old].concat()
    }
}

fn at_stripe(now: i64) -> Sales {
    let event = |kind, livemode: bool, object| {
        with(
            stripe_event(kind, START + now, with(object, json!({"livemode": livemode}))),
            json!({"livemode": livemode}),
        )
    };
    let charge = |id: &str, created: i64, refunded: i64| {
        json!({
            "object": "charge", "id": id, "status": "succeeded", "captured": true, "currency": "eur", "amount": 1000,
            "amount_captured": 1000, "amount_refunded": refunded, "created": START + created,
        })
    };
    let sale = |name: &str, livemode| {
        let session = json!({
            "object": "checkout.session", "id": format!("cs_{name}"), "mode": "payment", "status": "complete",
            "payment_status": "paid", "amount_total": 1000, "currency": "eur", "created": START + now - 3600,
        });
        vec![
            event("checkout.session.completed", livemode, session),
            event("charge.succeeded", livemode, charge(&format!("ch_{name}"), now, 0)),
        ]
    };
    let dispute = json!({
        "object": "dispute", "id": "dp_old", "charge": "ch_old_3", "status": "needs_response", "amount": 1000,
        "currency": "eur", "created": START + now,
    });
    let old = vec![
        event("charge.refunded", true, charge("ch_old_1", now - OLD, 1000)),
        event("charge.updated", true, charge("ch_old_2", now - OLD, 0)),
        event("charge.dispute.created", true, dispute),
    ];
    Sales { live: sale("live", true), test: sale("test", false), old, ships: "checkout" }
}

fn at_adyen(now: i64) -> Sales {
    let event = |code, ids, live: &str| with(adyen::event(code, ids, 1000, now), json!({"live": live}));
    Sales {
        live: vec![event("AUTHORISATION", "live", "true")],
        test: vec![event("AUTHORISATION", "test", "false")],
        old: vec![event("REFUND", "old_1/old_refund", "true"), event("CHARGEBACK", "old_2/old_dispute", "true")],
        ships: "payment",
    }
}

fn at_gocardless(now: i64) -> Sales {
    let old = [("refunds.paid", "old_refund"), ("payments.charged_back", "old_1"), ("payments.paid_out", "old_2")];
    Sales {
        live: vec![gocardless::event("payments.confirmed", "live", now)],
        test: Vec::new(),
        old: old.map(|(what, id)| gocardless::event(what, id, now)).into(),
        ships: "payment",
    }
}

fn at_paddle(now: i64) -> Sales {
    let transaction = |id, created| {
        let more = json!({"created_at": time(created), "origin": "web", "collection_mode": "automatic"});
        with(paddle::transaction(id, "completed", &[], now), more)
    };
    let refund = paddle::adjustment("adj_old", "refund", "approved", "1000", now);
    Sales {
        live: vec![paddle::event("transaction.completed", now, transaction("txn_live", now - 3600))],
        test: Vec::new(),
        old: vec![
            paddle::event("adjustment.updated", now, with(refund, json!({"transaction_id": "txn_old_1"}))),
            paddle::event("transaction.revised", now, transaction("txn_old_2", now - OLD)),
        ],
        ships: "checkout",
    }
}

fn at_paypal(now: i64) -> Sales {
    let amount = json!({"value": "10.00", "currency_code": "USD"});
    let capture = json!({"amount": amount, "supplementary_data": {"related_ids": {"order_id": "order_live"}}});
    let refund = json!({"amount": amount, "links": [{"rel": "up", "href": "https://example.com/captures/old"}]});
    Sales {
        live: vec![paypal::event("PAYMENT.CAPTURE.COMPLETED", "live", "COMPLETED", now, capture)],
        test: Vec::new(),
        old: vec![paypal::event("PAYMENT.CAPTURE.REFUNDED", "old_refund", "COMPLETED", now, refund)],
        ships: "checkout",
    }
}

fn at_razorpay(now: i64) -> Sales {
    let payment = |name: &str, status, refunded, created: i64| {
        let more = json!({"order_id": format!("order_{name}"), "created_at": START + created});
        with(razorpay::payment(&format!("pay_{name}"), status, true, refunded), more)
    };
    let order = json!({"entity": "order", "id": "order_live", "status": "paid", "amount": 1000, "currency": "INR"});
    let refund = json!({
        "entity": "refund", "id": "rfnd_old", "status": "processed", "payment_id": "pay_old", "amount": 1000,
        "currency": "INR",
    });
    Sales {
        live: vec![razorpay::event("order.paid", now, &[order, payment("live", "captured", 0, now)])],
        test: Vec::new(),
        old: vec![razorpay::event("refund.processed", now, &[refund, payment("old", "refunded", 1000, now - OLD)])],
        ships: "checkout",
    }
}

fn at_square(now: i64) -> Sales {
    let usd = |amount| json!({"amount": amount, "currency": "USD"});
    let event =
        |kind, id, more| with(square::event(kind, id, "COMPLETED", now, more), json!({"created_at": time(now)}));
    let payment = |name: &str, created, refunded| {
        json!({
            "order_id": format!("order_{name}"), "created_at": time(created), "amount_money": usd(1000),
            "total_money": usd(1000), "refunded_money": usd(refunded),
            "application_details": {"square_product": "ECOMMERCE_API"},
        })
    };
    Sales {
        live: vec![event("payment.created", "live", payment("live", now, 0))],
        test: Vec::new(),
        old: vec![
            event("refund.updated", "old_refund", json!({"payment_id": "old", "amount_money": usd(1000)})),
            event("payment.updated", "old", payment("old", now - OLD, 1000)),
        ],
        ships: "checkout",
    }
}

fn at_generic(now: i64) -> Sales {
    let event = |kind, id, more| generic(kind, now, with(json!({"id": id, "amount": 1000, "currency": "eur"}), more));
    Sales {
        live: vec![event("payment.captured", "live", json!({}))],
        test: vec![event("payment.captured", "test", json!({"livemode": false}))],
        old: vec![
            event("payment.refunded", "old_1", json!({})),
            event("refund.succeeded", "old_refund", json!({"payment_id": "old_2"})),
        ],
        ships: "payment",
    }
}

/// In the format of the example in `docs/providers/custom.md`.
fn at_custom(now: i64) -> Sales {
    let event = |kind: &str, data: Value| json!({"type": kind, "timestamp": time(now), "data": data});
    Sales {
        live: vec![event("order.paid", json!({"id": "live", "status": "paid", "total": "10.00", "currency": "eur"}))],
        test: Vec::new(),
        old: vec![
            event("refund.done", json!({"id": "old_refund", "order_id": "old", "cents": 1000})),
            event("order.updated", json!({"id": "old_edited", "status": "paid"})),
        ],
        ships: "payment",
    }
}
