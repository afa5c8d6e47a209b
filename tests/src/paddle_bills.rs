//! Paddle's transactions, with their lines. Times are seconds after [`crate::events::START`].

use serde_json::{Value, json};

use crate::providers::{EMAIL, time, with};

fn period(start: i64, end: i64) -> Value {
    json!({"starts_at": time(start), "ends_at": time(end)})
}

/// An item and its line, with a tax of a tenth.
pub fn item(price_id: &str, interval: Option<&str>, quantity: i64, amount: i64) -> Value {
    let cycle = interval.map(|interval| json!({"interval": interval, "frequency": 1}));
    json!({
        "id": format!("txnitm_{price_id}"), "price_id": price_id, "quantity": quantity, "product": {"name": EMAIL},
        "price": {"id": price_id, "product_id": "pro_1", "billing_cycle": cycle, "trial_period": null, "name": EMAIL},
        "totals": {"subtotal": amount.to_string(), "discount": "0", "tax": (amount / 10).to_string()},
    })
}

pub fn prorated(item: Value, rate: &str, start: i64, end: i64) -> Value {
    with(item, json!({"proration": {"rate": rate, "billing_period": period(start, end)}}))
}

/// It is made when its period starts.
pub fn transaction(origin: &str, status: &str, (start, end): (i64, i64), items: &[Value]) -> Value {
    let sum = |part| items.iter().map(|it| it["totals"][part].as_str().unwrap().parse::<i64>().unwrap()).sum::<i64>();
    let [subtotal, discount, tax] = ["subtotal", "discount", "tax"].map(sum);
    let total = subtotal - discount + tax;
    let totals = json!({
        "subtotal": subtotal.to_string(), "discount": discount.to_string(), "tax": tax.to_string(),
        "total": total.to_string(), "grand_total": total.max(0).to_string(), "fee": null,
    });
    let only = |names: &[&str]| -> Vec<Value> {
        items.iter().map(|item| names.iter().map(|name| (*name, item[name].clone())).collect()).collect()
    };
    json!({
        "id": "txn_1", "status": status, "origin": origin, "collection_mode": "automatic", "subscription_id": "sub_1",
        "currency_code": "USD", "created_at": time(start), "updated_at": time(start), "payments": [],
        "billing_period": period(start, end), "items": only(&["price", "quantity", "proration"]),
        "details": {"totals": totals, "line_items": only(&["id", "price_id", "quantity", "totals", "product", "proration"])},
    })
}
