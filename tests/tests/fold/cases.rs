//! The histories of `tests/cases`.

use std::fs;

use hookfold_machines::{Horizon, Kind, MovementKind, Since, Time};
use hookfold_providers::Options;
use hookfold_tests::{repository, scenario::orders};
use serde_json::{Value, json};

use crate::run::{Decoded, Run, decode_with};

fn read(name: &str) -> (Value, Vec<Decoded>) {
    let case: Value = serde_json::from_slice(&fs::read(repository("tests/cases").join(name)).unwrap()).unwrap();
    let options =
        Options { capture: serde_json::from_value(case["options"]["capture"].clone()).unwrap(), ..Options::default() };
    let decode = |event| decode_with(case["provider"].as_str().unwrap(), event, &options);
    let events = case["events"].as_array().unwrap().iter().map(decode).collect();
    (case, events)
}

#[test]
fn every_case_is_right_in_every_order() {
    let files =
        fs::read_dir(repository("tests/cases")).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    let names: Vec<_> = files.filter(|name| name.ends_with(".json")).collect();
    assert!(!names.is_empty());
    for name in names {
        let (case, events) = read(&name);
        for order in orders(&events, 40) {
            let rows = Run::of(order).rows();
            case["expect"].as_array().unwrap().iter().for_each(|expected| check(&name, expected, &rows));
        }
    }
}

fn check(name: &str, expected: &Value, rows: &[Value]) {
    let row = rows.iter().find(|row| row["table"] == expected["table"] && row["id"] == expected["id"]);
    for (column, wanted) in expected["columns"].as_object().unwrap() {
        let got = row.map_or(json!("no row"), |row| row.get(column).expect(column).clone());
        let is_right = wanted["not"].as_array().map_or(got == *wanted, |wrong| !wrong.contains(&got));
        assert!(is_right, "{name}: {column} should be {wanted} in {}", json!(row));
    }
}

#[test]
fn movements_add_up_to_what_the_merchant_kept() {
    let cases = [
        ("adyen-cancellation-under-immediate-capture.json", 0, 0),
        ("adyen-inquiry-expires.json", 5000, 0),
        ("paddle-early-warning-returns-the-money.json", 0, -5000),
        ("paypal-dispute-ends-in-a-partial-reversal.json", 7000, -3000),
        ("stripe-refund-waits-on-a-debit-that-fails.json", 0, 0),
    ];
    for (name, kept, disputed) in cases {
        let run = Run::of(&read(name).1);
        let movements = || run.entities.values().flat_map(|entity| entity.movements());
        let of_disputes = [MovementKind::DisputeWithdrawal, MovementKind::DisputeReinstatement];
        assert_eq!(movements().map(|it| it.amount).sum::<i64>(), kept, "{name}");
        assert_eq!(
            movements().filter(|it| of_disputes.contains(&it.kind)).map(|it| it.amount).sum::<i64>(),
            disputed,
            "{name}"
        );
    }
}

#[test]
fn an_assumed_capture_is_retracted_or_never_announced() {
    let (_, events) = read("adyen-cancellation-under-immediate-capture.json");
    let in_order = Run::of(&events[..2]);
    assert_eq!(in_order.shipped().len(), 1);
    assert_eq!(in_order.changes[1].retracted, ["captured"]);
    assert_eq!(Run::of(events[..2].iter().rev()).shipped(), [""; 0]);
}

#[test]
fn an_order_makes_changes_only_from_announce_since() {
    let (_, events) = read("razorpay-payment-inside-a-link-event.json");
    let time = |seconds: i64| Time::try_from(json!(seconds)).ok();
    let paid_at = 1_780_000_005;
    let cases = [
        (None, None, 0, false),
        (None, time(paid_at + 1), 0, false),
        (None, time(paid_at), 1, true),
        (time(paid_at + 1), time(paid_at), 1, false),
    ];
    for (live_since, announce_since, changes, is_shipped) in cases {
        let horizon = Horizon {
            every_state: live_since.map_or(Since::Always, Since::Time),
            later_kinds: announce_since.map_or(Since::Never, Since::Time),
            ..Horizon::default()
        };
        let run = Run::within(horizon, &events[..1]);
        assert!(run.rows().iter().any(|row| row["table"] == "checkouts" && row["state"] == "paid"));
        assert_eq!(run.changes.iter().filter(|change| change.key.kind == Kind::Checkout).count(), changes);
        assert_eq!(run.first_reached(Kind::Checkout, "order_rz1") == ["paid"], is_shipped);
        assert!(run.changes.iter().any(|change| change.key.kind == Kind::Payment));
    }
}
