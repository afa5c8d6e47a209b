//! Short histories written as text, so that a new case is a few lines.
//!
//! An event is `SECOND TYPE field=value…`, in true order. `was.field=value` is a previous attribute,
//! and `^field=value` goes on the envelope. A value is JSON, or else a string.
//! A line `=> TABLE ID column=value…` is a row; it is not in doubt unless it says so, and there are no others.
//! `! NAME` at the end of an event is its rejection.

use std::collections::BTreeMap;

use hookfold_tests::scenario::shuffled;
use serde_json::{Map, Value, json};

use crate::run::{Decoded, Run, decode};

const START: i64 = 1_767_225_600;

/// The script must hold in any order of arrival, whether event ids rise or fall with time.
pub fn check(provider: &str, script: &str) {
    for ids_rise in [true, false] {
        let events = events_with_ids(provider, script, ids_rise);
        let rejections = event_lines(script)
            .zip(&events)
            .filter_map(|(line, event)| line.split_once(" ! ").map(|(_, rejection)| (&event.id, rejection)));
        let rejections: BTreeMap<_, _> = rejections.collect();

        let orders = [events.iter().collect(), events.iter().rev().collect()];
        for order in orders.into_iter().chain((0..12).map(|seed| shuffled(&events, seed))) {
            let run = Run::of(order);
            let rejected: BTreeMap<_, _> = run.rejections.iter().map(|(id, why)| (id, why.name())).collect();
            assert_eq!(rejected, rejections, "{script}");
            check_rows(script, &run.rows());
        }
    }
}

pub fn events(provider: &str, script: &str) -> Vec<Decoded> {
    events_with_ids(provider, script, true)
}

fn check_rows(script: &str, rows: &[Value]) {
    let expected: Vec<_> = script.lines().filter_map(|line| line.trim().strip_prefix("=> ")).collect();
    assert_eq!(rows.len(), expected.len(), "{script}\n{}", json!(rows));
    for line in expected {
        let words: Vec<_> = line.split_whitespace().collect();
        let row = rows.iter().find(|row| row["table"] == words[0] && row["id"] == words[1]).expect(line);
        for (column, value) in fields(["in_doubt=false"].into_iter().chain(words[2..].iter().copied())) {
            assert_eq!(row.get(&column), Some(&value), "{column} of {row}\n{script}");
        }
    }
}

fn event_lines(script: &str) -> impl Iterator<Item = &str> {
    script.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("=>"))
}

fn events_with_ids(provider: &str, script: &str, ids_rise: bool) -> Vec<Decoded> {
    let numbered = event_lines(script).zip(0..).map(|(line, index)| {
        let mut event = event(provider, line.split(" ! ").next().unwrap());
        event["id"] = format!("evt_{}", if ids_rise { 5000 + index } else { 5000 - index }).into();
        event
    });
    decode(provider, &numbered.collect::<Vec<_>>())
}

pub fn event(provider: &str, line: &str) -> Value {
    let words: Vec<_> = line.split_whitespace().collect();
    let (second, event_type, words) = (words[0].parse::<i64>().unwrap(), words[1], &words[2..]);
    let prefixed = |prefix| fields(words.iter().filter_map(move |word| word.strip_prefix(prefix)));
    let own = words.iter().copied().filter(|word| !word.starts_with("was.") && !word.starts_with('^'));

    let data = if provider == "stripe" {
        let usual = stripe_object(event_type).split_whitespace();
        let mut object = fields(["amount=1000", "currency=usd"].into_iter().chain(usual).chain(own));
        object.entry("created").or_insert(START.into());
        json!({"object": object, "previous_attributes": prefixed("was.")})
    } else {
        fields(["id=x"].into_iter().chain(own)).into()
    };
    let mut event = json!({
        "id": "evt", "type": event_type, "created": START + second, "api_version": "2025-03-31.basil", "data": data,
    });
    event.as_object_mut().unwrap().extend(prefixed("^"));
    event
}

/// The fields of an event's object, where its line does not give others.
fn stripe_object(event_type: &str) -> &'static str {
    match event_type.rsplit_once('.').unwrap().0 {
        "payment_intent" => "object=payment_intent id=pi",
        "charge" => {
            "object=charge id=ch payment_intent=pi status=succeeded captured=true amount_captured=1000 amount_refunded=0 refunded=false"
        }
        "refund" | "charge.refund" => "object=refund id=re charge=ch payment_intent=pi status=succeeded",
        "charge.dispute" => "object=dispute id=dp charge=ch payment_intent=pi",
        "customer.subscription" => "object=subscription id=sub",
        "invoice" => "object=invoice id=in",
        "invoice_payment" => "object=invoice_payment invoice=in",
        "checkout.session" => "object=checkout.session id=cs status=complete",
        _ => "object=other",
    }
}

fn fields<'a>(words: impl Iterator<Item = &'a str>) -> Map<String, Value> {
    let field = |word: &str| {
        let (name, value) = word.split_once('=').expect(word);
        (name.to_owned(), serde_json::from_str(value).unwrap_or_else(|_| value.into()))
    };
    words.map(field).collect()
}
