//! The histories of `tests/scenarios`.

use hookfold_machines::{Horizon, Kind, MovementKind, Since, Time};
use hookfold_tests::scenario::{self, OtherRows, Scenario, check_rows, check_some_rows};
use serde_json::json;

use crate::run::{Decoded, Run, decode_with};

fn decode(scenario: &Scenario) -> Vec<Decoded> {
    let options = scenario.decoder_options();
    scenario.events.iter().map(|event| decode_with(&scenario.provider, event, &options)).collect()
}

fn decoded(name: &str) -> Vec<Decoded> {
    decode(&scenario::named(name))
}

#[test]
fn every_scenario_is_right_in_every_order() {
    for scenario in scenario::all() {
        let decoded = decode(&scenario);
        for (number, order) in scenario::orders(&decoded, 40).into_iter().enumerate() {
            let run = Run::of(order);
            let context = format!("{}, order {number}", scenario.name);
            assert_eq!(scenario.check(&run.rows()), Ok(()), "{context}");
            if scenario.other_rows == OtherRows::Forbidden {
                assert_eq!(run.rejections, [].into(), "{context}");
                run.assert_ships_once(&scenario.expected, &context);
            }
        }
    }
}

#[test]
fn the_check_of_rows_finds_each_kind_of_fault() {
    let expected = [json!({"table": "payments", "id": "a", "state": "captured"})];
    let row = |id, state, in_doubt| json!({"table": "payments", "id": id, "state": state, "in_doubt": in_doubt});
    let good = || row("a", "captured", false);
    let cases = [
        (vec![], "has 0 rows"),
        (vec![good(), good()], "has 2 rows"),
        (vec![row("a", "failed", false)], r#"has state "failed", not "captured""#),
        (vec![row("a", "captured", true)], "has in_doubt true"),
        (vec![good(), row("b", "captured", false)], "should not exist"),
    ];
    assert_eq!(check_rows(&expected, &[good()]), Ok(()));
    for (rows, fault) in cases {
        assert!(check_rows(&expected, &rows).unwrap_err().ends_with(fault), "{fault}");
    }
}

#[test]
fn the_check_of_some_rows_finds_a_wrong_value_and_a_misspelt_name() {
    let rows = [json!({"table": "payments", "id": "a", "state": "captured"})];
    let check = |table: &str, id: &str, column: &str| {
        check_some_rows(&[json!({"table": table, "id": id, column: {"not": ["captured"]}})], &rows)
    };
    assert_eq!(check("payments", "b", "state"), Ok(()));
    assert!(check("payments", "a", "state").is_err());
    assert!(check("payments", "b", "sate").is_err());
    assert!(check("payment", "b", "state").is_err());
}

#[test]
fn movements_add_up_to_what_the_merchant_kept() {
    let cases = [
        ("adyen-cancellation-under-immediate-capture", 0, 0),
        ("adyen-inquiry-expires", 5000, 0),
        ("paddle-early-warning-returns-the-money", 0, -5000),
        ("paypal-dispute-ends-in-a-partial-reversal", 7000, -3000),
        ("stripe-refund-waits-on-a-debit-that-fails", 0, 0),
    ];
    for (name, kept, disputed) in cases {
        let run = Run::of(&decoded(name));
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
    let events = decoded("adyen-cancellation-under-immediate-capture");
    let in_order = Run::of(&events[..2]);
    assert_eq!(in_order.shipped().len(), 1);
    assert_eq!(in_order.changes[1].retracted, ["captured"]);
    assert_eq!(Run::of(events[..2].iter().rev()).shipped(), [""; 0]);
}

#[test]
fn an_order_makes_changes_only_from_announce_since() {
    let events = decoded("razorpay-payment-inside-a-link-event");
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
        assert_eq!(run.changes.iter().filter(|change| change.key.kind == Kind::CHECKOUT).count(), changes);
        assert_eq!(run.first_reached(Kind::CHECKOUT, "order_rz1") == ["paid"], is_shipped);
        assert!(run.changes.iter().any(|change| change.key.kind == Kind::PAYMENT));
    }
}
