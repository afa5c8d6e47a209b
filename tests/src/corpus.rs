//! As many Stripe events as are wanted: the same ones again and again, under fresh ids.

use std::{collections::HashSet, fs, path::Path};

use hookfold_generators::history::History;
use hookfold_machines::Kind;
use serde_json::{Value, json};

use crate::{System, scenario::check_rows};

const ROUND: &str = "@round@";
/// As Stripe posts them, with indentation. An invoice's lines come on top.
const PADDED_BYTES: usize = 3500;

pub struct Corpus {
    /// Each is cut where the round goes, so that making one costs the servers' cores little.
    events: Vec<Vec<String>>,
    rows: String,
}

impl Corpus {
    /// Generated histories, with the bulk of real events: invoice lines, expanded objects, and fields that are not read.
    pub fn generated() -> Self {
        // Only what stripe-sync-engine takes too: it has no use for some types, and asks Stripe's API about others.
        let is_common = |event: &Value| {
            let kind = event["type"].as_str().unwrap();
            !["checkout.", "invoice_payment.", "invoice.upcoming"].iter().any(|start| kind.starts_with(start))
        };
        let mut history: History =
            (0..150).map(History::generate).filter(|it| it.events.iter().all(is_common)).collect();
        history.events.iter_mut().for_each(flesh_out);
        history.rows.iter_mut().for_each(mark_ids);
        Self::of(history.events, &history.rows)
    }

    /// Each `.json` file in the folder is one event. Their rows are not known.
    pub fn of_samples(folder: &Path) -> Self {
        let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let mut files = Vec::from_iter(files.filter(|path| path.extension().is_some_and(|it| it == "json")));
        files.sort();
        let read = |(number, path)| {
            let mut event: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
            // Many samples share one.
            event["id"] = format!("evt_{number}").into();
            // Only an id with a digit is made fresh in each round.
            if let Some(Value::String(id)) = event.pointer_mut("/data/object/id")
                && !has_digit(id)
            {
                id.push_str("_0");
            }
            event
        };
        Self::of(files.iter().enumerate().map(read).collect(), &[])
    }

    fn of(mut events: Vec<Value>, rows: &[Value]) -> Self {
        events.iter_mut().for_each(mark_ids);
        let cut = |event| serde_json::to_string_pretty(event).unwrap().split(ROUND).map(Into::into).collect();
        Self { events: events.iter().map(cut).collect(), rows: json!(rows).to_string() }
    }

    /// As it is posted.
    pub fn event(&self, number: usize) -> String {
        self.events[number % self.events.len()].join(&format!("r{}", number / self.events.len()))
    }

    /// Without indentation, as in a file of JSON Lines.
    pub fn line(&self, number: usize) -> String {
        serde_json::from_str::<Value>(&self.event(number)).unwrap().to_string()
    }

    /// The id of the event, and that of its object.
    pub fn ids(&self, number: usize) -> [String; 2] {
        let event: Value = serde_json::from_str(&self.event(number)).unwrap();
        [&event["id"], &event["data"]["object"]["id"]].map(|id| id.as_str().unwrap().into())
    }

    pub fn intents_among(&self, count: usize) -> usize {
        let objects = (0..count).map(|number| self.ids(number)).map(|[_, object]| object);
        objects.filter(|id| id.starts_with("pi_")).collect::<HashSet<_>>().len()
    }

    pub fn mean_bytes(&self) -> usize {
        self.events.iter().flatten().map(String::len).sum::<usize>() / self.events.len()
    }

    /// That the first `count` events are recorded, and that the last whole round of them gave the true rows.
    pub async fn check(&self, system: &System, count: usize) {
        let recorded = system.value("select count(*) from hookfold.events where outcome not in ('dead', 'rejected')");
        assert_eq!(recorded.await, count);
        let round = format!("r{}", count / self.events.len() - 1);
        let expected: Vec<Value> = serde_json::from_str(&self.rows.replace(ROUND, &round)).unwrap();
        let mut rows = Vec::new();
        for table in Kind::BUILT_IN.iter().map(|kind| kind.table()) {
            let sql = format!("select '{table}' as table, * from hookfold.{table} where id like '%{round}'");
            rows.extend(system.query(&sql).await);
        }
        check_rows(&expected, &rows).unwrap();
    }
}

/// After its prefix, which tells an id from a name such as `card_declined`.
fn has_digit(text: &str) -> bool {
    text.split_once('_').is_some_and(|(_, rest)| rest.contains(|c: char| c.is_ascii_digit()))
}

fn mark_ids(value: &mut Value) {
    match value {
        Value::String(text) if has_digit(text) => text.push_str(ROUND),
        Value::Array(items) => items.iter_mut().for_each(mark_ids),
        Value::Object(fields) => fields.values_mut().for_each(mark_ids),
        _ => {}
    }
}

fn flesh_out(event: &mut Value) {
    let object = &mut event["data"]["object"];
    let id = object["id"].as_str().unwrap().to_owned();
    // stripe-sync-engine keeps a subscription's items in a table of their own.
    if let Some(item) = object.pointer_mut("/items/data/0") {
        item["id"] = format!("si_{id}").into();
        item["subscription"] = id.as_str().into();
    }
    if object["object"] == "payment_intent" {
        object["payment_method"] =
            json!({"id": format!("pm_{id}"), "object": "payment_method", "card": card(), "billing_details": party()});
    }
    let padding = if object["object"] == "invoice" { PADDED_BYTES / 2 } else { PADDED_BYTES };
    // Real objects are mostly small nested fields that hookfold has no use for.
    for number in 0.. {
        if serde_json::to_string_pretty(event).unwrap().len() > padding {
            break;
        }
        event["data"]["object"][format!("unread_{number}")] = json!({"card": card(), "party": party()});
    }
    let object = &mut event["data"]["object"];
    if object["object"] == "invoice" {
        add_lines(object);
    }
}

/// A plan and a fee, each with its price and product expanded.
fn add_lines(invoice: &mut Value) {
    let total = invoice["amount_due"].as_i64().unwrap();
    let start = invoice["period_start"].as_i64().unwrap();
    let subscription = invoice.pointer("/parent/subscription_details/subscription").or(invoice.get("subscription"));
    let line = |name: &str, amount: i64, subscription: Option<&Value>| {
        let subscription = subscription.filter(|id| id.is_string());
        let product = json!({
            "id": format!("prod_{name}"), "object": "product", "active": true, "created": start, "images": [],
            "description": null, "livemode": false, "metadata": {}, "name": name, "type": "service",
        });
        let price = json!({
            "id": format!("price_{name}"), "object": "price", "active": true, "billing_scheme": "per_unit",
            "created": start, "currency": invoice["currency"], "livemode": false, "lookup_key": null, "metadata": {},
            "nickname": null, "product": product, "tax_behavior": "unspecified", "unit_amount": amount,
            "recurring": subscription.map(|_| json!({"interval": "month", "interval_count": 1, "usage_type": "licensed"})),
        });
        json!({
            "id": format!("il_{name}_{}", invoice["id"].as_str().unwrap()), "object": "line_item", "amount": amount,
            "currency": invoice["currency"], "description": format!("1 × {name}"), "discount_amounts": [],
            "discountable": true, "discounts": [], "livemode": false, "metadata": {}, "price": price,
            "period": {"start": start, "end": start + 30 * 86_400}, "proration": false, "quantity": 1,
            "subscription": subscription, "tax_amounts": [], "tax_rates": [],
            "type": if subscription.is_some() { "subscription" } else { "invoiceitem" },
        })
    };
    let lines = [line("plan", total - total / 10, subscription), line("fee", total / 10, None)];
    invoice["lines"] = json!({"object": "list", "data": lines, "has_more": false, "total_count": 2});
    invoice["subtotal"] = total.into();
    invoice["total"] = total.into();
    invoice["total_discount_amounts"] = json!([]);
    invoice["total_tax_amounts"] = json!([]);
}

fn party() -> Value {
    let address = json!({
        "city": "Exampleton", "country": "DE", "line1": "1 Example Street", "line2": null, "postal_code": "10115",
        "state": null,
    });
    json!({"address": address, "email": "buyer@example.com", "name": "Example Buyer", "phone": null})
}

fn card() -> Value {
    json!({
        "brand": "visa", "country": "DE", "exp_month": 12, "exp_year": 2030, "fingerprint": "AbCdEfGhIjKlMnOp",
        "funding": "credit", "last4": "4242", "network": "visa", "wallet": null, "three_d_secure": null,
        "checks": {"address_line1_check": "pass", "address_postal_code_check": "pass", "cvc_check": "pass"},
    })
}
