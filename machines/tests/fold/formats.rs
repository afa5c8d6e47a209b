//! Stored facts come back as they were, and those of format 1 fold as their successors do.

#![allow(deprecated)]

use hookfold_machines::{
    Fact, Kind,
    details::{self, Fields},
};
use serde_json::{Value, json};

use crate::{
    facts::{Event, Schema, loaded, time},
    random,
};

fn schema_of_format_1() -> Schema {
    let kinds = [
        (Kind::Payment, details::Payment::NAMES),
        (Kind::Refund, details::Refund::NAMES),
        (Kind::Dispute, details::Dispute::NAMES),
        (Kind::Subscription, details::Subscription::NAMES),
        (Kind::Invoice, details::Invoice::NAMES),
        (Kind::Checkout, details::Checkout::NAMES),
    ];
    let columns =
        |kind: Kind, names: &[&str]| names.iter().filter_map(|name| kind.description().column(name).copied()).collect();
    kinds.map(|(kind, names)| (kind, columns(kind, names))).into()
}

fn stored_and_read(fact: &Fact) -> Fact {
    Fact::from_stored(fact.key().kind, fact.id.clone(), &fact.to_stored().unwrap()).unwrap()
}

/// No decoder says that now, and the conversion drops it.
fn drop_what_an_unpaid_charge_captured(fact: &mut Fact) {
    let mut stored = json!(fact);
    let Some(charge) = stored["says"].get_mut("observed").filter(|it| it["subject"] == "charge") else { return };
    for name in ["now", "before"] {
        if charge[name]["claim"] == "pending" || charge[name]["claim"] == "failed" {
            charge[name]["values"]["payment"]["amount_captured"] = Value::Null;
        }
    }
    *fact = serde_json::from_str(&stored.to_string()).unwrap();
}

#[test]
fn a_failed_debit_of_format_1_is_not_in_doubt_for_its_amount_captured() {
    let details = json!({"currency": "USD", "amount": 31200, "amount_captured": 31200, "total_counts_holds": true});
    let now = json!({"input": "failed", "provider_status": "failed", "details": details});
    let snapshot = json!({"occasion": "step", "coverage": "whole", "common": {}, "now": now});
    let fact = json!({"id": "ch_1", "at": time(0), "says": {"charge": {"snapshot": snapshot}}});

    let (entities, _) = loaded(&[Event::numbered(0, [fact])]).fold();
    let rows = Vec::from_iter(entities.values().map(|entity| (entity.row.state, entity.row.doubt)));
    assert_eq!(rows, [(Some("failed"), None)]);
}

#[test]
fn a_fact_is_read_back_as_it_was() {
    for fact in (0..200).flat_map(random::history).flat_map(|event| event.facts) {
        assert_eq!(stored_and_read(&fact), fact);
    }
}

#[test]
fn an_aggregate_with_facts_of_both_formats_gives_the_same_rows() {
    for seed in 0..500 {
        let mut events = random::history_within(schema_of_format_1(), seed);
        events.iter_mut().flat_map(|event| &mut event.facts).for_each(drop_what_an_unpaid_charge_captured);
        let mut mixed = events.clone();
        for fact in mixed.iter_mut().step_by(2).flat_map(|event| &mut event.facts) {
            fact.rewrite_in_format_1();
            assert!(!serde_json::to_string(fact).unwrap().contains("observed"));
            *fact = stored_and_read(fact);
        }
        assert_eq!(loaded(&mixed).fold(), loaded(&events).fold(), "seed {seed}");
    }
}
