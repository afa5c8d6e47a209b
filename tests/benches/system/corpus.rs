//! As many Stripe events as are wanted, of about 5 KB each: generated histories, again and again under fresh ids.

use hookfold_generators::history::History;
use hookfold_tests::{System, scenario::check_rows};
use serde_json::{Value, json};

const ROUND: &str = "@round@";

pub struct Corpus {
    /// Each is cut where the round goes, so that making one costs the servers' cores little.
    events: Vec<Vec<String>>,
    rows: String,
}

impl Corpus {
    pub fn new() -> Self {
        // Only what the peer takes too: it has no use for some types, and asks Stripe's API about others.
        let is_common = |event: &Value| {
            let kind = event["type"].as_str().unwrap();
            !["checkout.", "invoice_payment.", "invoice.upcoming"].iter().any(|start| kind.starts_with(start))
        };
        let mut history: History =
            (0..150).map(History::generate).filter(|it| it.events.iter().all(is_common)).collect();
        history.events.iter_mut().chain(&mut history.rows).for_each(mark_ids);
        history.events.iter_mut().for_each(pad);
        let events = history
            .events
            .iter()
            .map(|event| serde_json::to_string_pretty(event).unwrap().split(ROUND).map(Into::into).collect())
            .collect();
        Self { events, rows: json!(history.rows).to_string() }
    }

    pub fn event(&self, number: usize) -> String {
        self.events[number % self.events.len()].join(&format!("r{}", number / self.events.len()))
    }

    pub fn intents_among(&self, count: usize) -> usize {
        let objects = (0..count)
            .map(|number| serde_json::from_str::<Value>(&self.event(number)).unwrap()["data"]["object"].take());
        objects
            .filter(|it| it["object"] == "payment_intent")
            .map(|it| it["id"].to_string())
            .collect::<std::collections::HashSet<_>>()
            .len()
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
        for table in hookfold_machines::Kind::BUILT_IN.iter().map(|kind| kind.table()) {
            let sql = format!("select '{table}' as table, * from hookfold.{table} where id like '%{round}'");
            rows.extend(system.query(&sql).await);
        }
        check_rows(&expected, &rows).unwrap();
    }
}

fn mark_ids(value: &mut Value) {
    match value {
        Value::String(text)
            if text.split_once('_').is_some_and(|(_, rest)| rest.contains(|c: char| c.is_ascii_digit())) =>
        {
            text.push_str(ROUND);
        }
        Value::Array(items) => items.iter_mut().for_each(mark_ids),
        Value::Object(fields) => fields.values_mut().for_each(mark_ids),
        _ => {}
    }
}

/// Real objects are mostly small nested fields that hookfold has no use for.
fn pad(event: &mut Value) {
    let address = json!({
        "city": "Exampleton", "country": "DE", "line1": "1 Example Street", "line2": null, "postal_code": "10115",
        "state": null,
    });
    let party = json!({"address": address, "email": "buyer@example.com", "name": "Example Buyer", "phone": null});
    let card = json!({
        "brand": "visa", "country": "DE", "exp_month": 12, "exp_year": 2030, "fingerprint": "AbCdEfGhIjKlMnOp",
        "funding": "credit", "last4": "4242", "network": "visa", "wallet": null, "three_d_secure": null,
        "checks": {"address_line1_check": "pass", "address_postal_code_check": "pass", "cvc_check": "pass"},
    });
    // The peer keeps a subscription's items in a table of their own.
    let object = event["data"]["object"].clone();
    if let Some(item) = event.pointer_mut("/data/object/items/data/0") {
        (item["id"], item["subscription"]) =
            (format!("si_{}", object["id"].as_str().unwrap()).into(), object["id"].clone());
    }
    event["data"]["object"]["billing_details"] = party.clone();
    for number in 0.. {
        if serde_json::to_string_pretty(event).unwrap().len() > 4500 {
            break;
        }
        event["data"]["object"][format!("unread_{number}")] = json!({"card": card, "party": party});
    }
}
