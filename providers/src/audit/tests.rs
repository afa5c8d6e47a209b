//! Each provider's decoder and docs page agree with its tables.
//!
//! `HOOKFOLD_UPDATE_DOCS=1` rewrites the generated part of each page.

use std::{collections::HashSet, env, fmt::Display, fs, path::Path};

use serde_json::{Value, json};

use super::{ANY, EventTypes, Handling};
use crate::{Catalog, Meaning, Options, adyen, gocardless, paddle, paypal, razorpay, square, stripe};

const NEW: &str = "something_new";
const TIME: &str = "2026-01-01T00:00:00Z";

fn check<T: Copy>(provider: &str, events: &EventTypes<T>, statuses: &[&dyn Display], event_of: fn(&str) -> Value) {
    let mut seen = HashSet::new();
    for (row, name) in events.0.iter().flat_map(|row| row.names.split_ascii_whitespace().map(move |name| (row, name))) {
        let ending = if name == ANY || name.ends_with('.') { NEW } else { "" };
        let event_type = format!("{}{}{ending}", row.prefix, name.trim_end_matches(ANY));
        assert!(seen.insert(event_type.clone()), "{event_type} is listed twice");

        let meaning = meaning_of(provider, &event_of(&event_type));
        match row.handling {
            Handling::Read(_) => assert_eq!(is_of_unknown_type(&meaning), Some(false), "{event_type}: {meaning:?}"),
            Handling::Unknown(_) => assert_eq!(is_of_unknown_type(&meaning), Some(true), "{event_type}: {meaning:?}"),
            Handling::Ignored(reason) => assert_eq!(meaning, Meaning::Ignored(reason), "{event_type}"),
        }
    }
    let statuses: String = statuses.iter().map(ToString::to_string).collect();
    check_page(provider, &format!("{events}\nA status with no arrow gives the state of the same name:\n\n{statuses}"));
}

fn meaning_of(provider: &str, event: &Value) -> Meaning {
    let provider = Catalog::built_in().provider_named(provider).unwrap();
    provider.read(event.to_string().as_bytes(), &Default::default(), &Options::default()).meaning
}

/// `None` if it has no facts.
fn is_of_unknown_type(meaning: &Meaning) -> Option<bool> {
    let Meaning::Facts(facts) = meaning else { return None };
    Some(facts.first()?.observation().is_some_and(|observation| observation.is_of_unknown_type))
}

fn check_page(provider: &str, tables: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../docs/providers/{provider}.md"));
    let page = fs::read_to_string(&path).unwrap();
    let (before, rest) = page.split_once("<!-- generated -->\n").unwrap();
    let (generated, after) = rest.split_once("<!-- end -->").unwrap();
    if env::var_os("HOOKFOLD_UPDATE_DOCS").is_some() {
        return fs::write(path, format!("{before}<!-- generated -->\n{tables}<!-- end -->{after}")).unwrap();
    }
    assert_eq!(generated, tables, "run `HOOKFOLD_UPDATE_DOCS=1 cargo test -p hookfold-providers`");
}

#[test]
fn stripe() {
    use stripe::tables::*;
    let statuses: [&dyn Display; 9] =
        [&INTENT, &CHARGE, &REFUND, &DISPUTE, &SUBSCRIPTION, &INVOICE, &SESSION, &PAYOUT, &BALANCE_TRANSACTION];
    check("stripe", &EVENTS, &statuses, |event_type| {
        let object = json!({"id": "ch_1", "object": "charge", "status": "pending"});
        json!({"id": "evt_1", "type": event_type, "created": TIME, "data": {"object": object}})
    });
}

#[test]
fn adyen() {
    use adyen::tables::*;
    check("adyen", &EVENTS, &[&DISPUTE], |code| {
        let item = json!({"eventCode": code, "eventDate": TIME, "pspReference": "B", "originalReference": "A", "success": "true"});
        json!({"NotificationRequestItem": item})
    });
}

#[test]
fn gocardless() {
    use gocardless::tables::*;
    check("gocardless", &EVENTS, &[&PAYMENT, &REFUND, &SUBSCRIPTION, &PAYOUT], |event_type| {
        let (resource, action) = event_type.split_once('.').unwrap();
        let links = json!({
            "payment": "PM1", "refund": "RF1", "subscription": "SB1", "payment_request_payment": "PM1", "payout": "PO1",
        });
        json!({"id": "EV1", "created_at": TIME, "resource_type": resource, "action": action, "links": links})
    });
}

#[test]
fn paddle() {
    use paddle::tables::*;
    let statuses: [&dyn Display; 11] = [
        &TRANSACTION,
        &ATTEMPT,
        &INVOICE,
        &CHECKOUT,
        &REFUND,
        &CHARGEBACK,
        &CHARGEBACK_REVERSE,
        &WARNING,
        &WARNING_REVERSE,
        &SUBSCRIPTION,
        &PAYOUT,
    ];
    check("paddle", &EVENTS, &statuses, |event_type| {
        let data = json!({"id": "1", "status": "canceled", "action": "refund", "transaction_id": "txn_1"});
        json!({"event_id": "evt_1", "event_type": event_type, "occurred_at": TIME, "data": data})
    });
}

#[test]
fn paypal() {
    use paypal::tables::*;
    let statuses: [&dyn Display; 7] = [&PAYMENT, &REFUND, &DISPUTE, &OUTCOME, &SUBSCRIPTION, &INVOICE, &ORDER];
    check("paypal", &EVENTS, &statuses, |event_type| {
        let resource = json!({"id": "1", "dispute_id": "1", "status": "PENDING"});
        json!({"id": "WH-1", "event_type": event_type, "create_time": TIME, "resource": resource})
    });
}

#[test]
fn razorpay() {
    use razorpay::tables::*;
    let statuses: [&dyn Display; 7] = [&PAYMENT, &REFUND, &DISPUTE, &SUBSCRIPTION, &INVOICE, &ORDER, &SETTLEMENT];
    check("razorpay", &EVENTS, &statuses, |event_type| {
        let names = ["payment", "refund", "dispute", "subscription", "invoice", "order", "payment_link", "settlement"];
        let payload = Value::from_iter(names.map(|name| (name, json!({"entity": {"id": name, "status": "created"}}))));
        json!({"event": event_type, "created_at": TIME, "payload": payload})
    });
}

#[test]
fn square() {
    use square::tables::*;
    let statuses: [&dyn Display; 7] = [&PAYMENT, &REFUND, &DISPUTE, &SUBSCRIPTION, &INVOICE, &ORDER, &PAYOUT];
    check("square", &EVENTS, &statuses, |event_type| {
        let names = ["payment", "refund", "dispute", "subscription", "invoice", "order_updated"];
        let object = Value::from_iter(names.map(|name| (name, json!({"id": "1", "order_id": "2", "state": "OPEN"}))));
        json!({"event_id": "1", "type": event_type, "created_at": TIME, "data": {"id": "1", "object": object}})
    });
}
