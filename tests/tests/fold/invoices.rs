//! An invoice's totals and lines.

use std::fs;

use hookfold_generators::{ApiVersion, business::Year};
use hookfold_machines::{Entity, Kind};
use hookfold_providers::Options;
use hookfold_tests::{
    events::{START, generic},
    scenario::{provider_named, shuffled},
};
use serde_json::{Value, json};

use crate::{
    run::{Run, decode},
    samples::folder,
};

fn invoice_of(provider: &str, events: &[Value]) -> Option<Entity> {
    let entities = Run::of(&decode(provider, events)).entities;
    entities.into_iter().find(|(key, _)| key.kind == Kind::INVOICE).map(|(_, entity)| entity)
}

fn stripe_invoice(mut object: Value) -> Entity {
    (object["id"], object["object"], object["status"]) = (json!("in_1"), json!("invoice"), json!("paid"));
    let event = json!({"id": "evt_1", "type": "invoice.paid", "created": START, "data": {"object": object}});
    invoice_of("stripe", &[event]).unwrap()
}

/// `subtotal`, `discount`, `tax`, `total` and `lines_complete`.
fn totals(invoice: &Entity) -> Value {
    let row = invoice.row.to_columns();
    json!([row["subtotal"], row["discount"], row["tax"], row["total"], row["lines_complete"]])
}

fn parts(invoice: &Entity) -> Value {
    invoice.lines().map(|line| json!([line.amount, line.discount, line.tax])).collect()
}

#[test]
#[ignore = "needs HOOKFOLD_SAMPLES, a folder of payloads that is not part of the project"]
fn every_stripe_sample_invoice_adds_up_line_by_line() {
    let (mut checked, mut inconsistent) = (0, Vec::new());
    for file in fs::read_dir(folder("stripe")).unwrap().map(|entry| entry.unwrap()) {
        let Ok(event) = serde_json::from_slice::<Value>(&fs::read(file.path()).unwrap()) else { continue };
        let object = event["data"]["object"].clone();
        let Some(invoice) = invoice_of("stripe", &[event]) else { continue };
        let name = file.file_name().into_string().unwrap();

        let amounts = Vec::from_iter(invoice.lines().map(|line| line.amount.unwrap()));
        let listed = object["lines"]["data"].as_array().unwrap().iter().map(|line| line["amount"].as_i64().unwrap());
        assert_eq!(amounts, Vec::from_iter(listed), "{name}");
        let row = invoice.row.to_columns();
        assert_eq!([&row["subtotal"], &row["total"]], [&object["subtotal"], &object["total"]], "{name}");
        assert_eq!(row["lines_complete"], true, "{name}");
        let adjustments = invoice.lines().map(|it| it.tax.unwrap() - it.tax_included.unwrap() - it.discount.unwrap());
        if amounts.iter().copied().chain(adjustments).sum::<i64>() != object["total"] {
            inconsistent.push(name);
        }
        checked += 1;
    }
    // Its own payload has a subtotal of 0 beside a line of 2,000.
    assert_eq!(inconsistent, ["zulip--invoice.payment_failed.json"]);
    assert!(checked >= 20, "{checked}");
}

#[test]
fn before_lines_had_discounts_and_taxes_they_share_those_of_the_invoice() {
    let line = |amount: i64, discountable: bool| json!({"id": "ii", "amount": amount, "discountable": discountable});
    let lines = json!({"data": [line(1000, true), line(2001, true), line(-500, false)], "has_more": false});
    let invoice =
        stripe_invoice(json!({"subtotal": 2501, "tax": 440, "tax_percent": 20, "total": 2641, "lines": lines}));
    assert_eq!(totals(&invoice), json!([2501, 300, 440, 2641, true]));
    assert_eq!(parts(&invoice), json!([[1000, 99, 180], [2001, 201, 360], [-500, 0, -100]]));
}

#[test]
fn an_invoice_that_release_0_1_0_reduced_has_no_discount_or_tax_of_zero() {
    let invoice = stripe_invoice(json!({"subtotal": 1000, "total": 1071}));
    assert_eq!(totals(&invoice), json!([1000, null, null, 1071, null]));
}

#[test]
fn lines_that_are_cut_short_or_unreadable_say_so_and_leave_the_invoice_readable() {
    let cases = [
        (json!({"data": [{"amount": 1}], "has_more": true}), json!(false)),
        (json!({"data": [{"amount": 1}], "total_count": 2}), json!(false)),
        (json!({"data": [{"amount": "one"}], "has_more": false}), json!(false)),
    ];
    for (lines, is_complete) in cases {
        assert_eq!(totals(&stripe_invoice(json!({"lines": lines})))[4], is_complete, "{lines}");
    }
}

#[test]
fn an_unreadable_list_of_discounts_is_no_discount_of_zero() {
    let invoice = stripe_invoice(
        json!({"subtotal": 3000, "total": 3000, "tax": 0, "total_discount_amounts": [{"amount": "ten"}]}),
    );
    assert_eq!(totals(&invoice), json!([null, null, 0, 3000, null]));
}

#[test]
fn a_generic_invoice_keeps_its_lines_until_an_event_lists_others() {
    let event = |state: &str, second, data: Value| generic(&format!("invoice.{state}"), second, data);
    let events = [
        event("draft", 0, json!({"id": "in_1", "lines": [{"amount": 5}]})),
        event("open", 1, json!({"id": "in_1", "discount": 30, "lines": [{"amount": "100"}, {"amount": 200.0}]})),
        event("paid", 2, json!({"id": "in_1"})),
    ];
    for seed in 0..6 {
        let invoice = invoice_of("generic", &Vec::from_iter(shuffled(&events, seed).into_iter().cloned())).unwrap();
        assert_eq!(parts(&invoice), json!([[100, 10, null], [200, 20, null]]));
    }
}

#[test]
fn a_year_gives_the_same_lines_pauses_and_movements_in_any_order_and_once_reduced() {
    let stripe = provider_named("stripe");
    for version in [ApiVersion::Acacia, ApiVersion::Basil] {
        let year = Year::generate(3, version);
        let reduce = |event: &Value| {
            let reduced = stripe.reduce(event.to_string().as_bytes(), &Default::default(), &[Options::default()], &[]);
            let reduced = String::from_utf8(reduced.unwrap()).unwrap();
            assert!(!reduced.contains('@') && !reduced.contains("postal_code"), "{reduced}");
            serde_json::from_str(&reduced).unwrap()
        };
        let truth = Run::at_once(&decode("stripe", &year.events)).entities;
        assert!(truth.values().any(|it| it.pauses().count() > 0) && truth.values().any(|it| it.lines().count() > 2));
        let reduced = decode("stripe", &Vec::<Value>::from_iter(year.events.iter().map(reduce)));
        for seed in 0..2 {
            assert!(Run::of(shuffled(&reduced, seed)).entities == truth, "{version:?}, order {seed}");
        }
    }
}
