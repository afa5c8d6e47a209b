//! Each provider's lifecycles, in every order.

use hookfold_machines::{Kind, MovementKind};
use hookfold_providers::{CaptureMode, Context, Ignored, Options};
use hookfold_tests::{
    providers::{self, adyen},
    scenario::provider_named,
};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::run::{Run, decode, decode_with};

#[test]
fn every_arrival_order_gives_the_same_right_rows_and_ships_at_most_once() {
    for scenario in providers::all().into_iter().flat_map(|it| it.lifecycles) {
        let options = scenario.decoder_options();
        let events = scenario.events.iter().map(|event| decode_with(&scenario.provider, event, &options)).collect_vec();
        let in_order = Run::of(&events);
        scenario.check(&in_order.rows()).unwrap();
        for order in events.iter().permutations(events.len()) {
            let run = Run::of(order);
            assert!(run.entities == in_order.entities && run.rejections.is_empty(), "{}", scenario.name);
            assert_eq!(run.shipped(), in_order.shipped(), "{}", scenario.name);
        }
        for (_, payment) in in_order.entities.iter().filter(|(key, _)| key.kind == Kind::PAYMENT) {
            let captures = payment.movements().filter(|it| it.kind == MovementKind::Capture).map(|it| it.amount);
            let known = payment.row.to_columns()["amount_captured"].as_i64();
            assert_eq!(known.unwrap_or(0), captures.sum::<i64>(), "{}", scenario.name);
        }
    }
}

#[test]
fn an_unknown_type_is_ignored_and_an_unknown_status_is_kept_in_doubt() {
    for examples in providers::all() {
        let name = examples.provider;
        assert_eq!(decode(name, [&examples.unknown_type])[0].ignored, Some(Ignored::UntrackedObject), "{name}");
        let events = decode(name, &examples.unknown_status);
        let (before, after) = (&Run::of(&events[..1]).rows()[0], &Run::of(&events).rows()[0]);
        assert_eq!((&after["state"], &after["in_doubt"]), (&before["state"], &json!(true)), "{name}");
        assert_ne!(after["provider_status"], before["provider_status"], "{name}");
    }
}

#[test]
fn no_wrong_value_in_any_field_panics_or_is_quoted() {
    fn pointers(value: &Value, at: String) -> Vec<String> {
        let fields = value.as_object().into_iter().flatten().map(|(name, it)| (name.clone(), it));
        let items = value.as_array().into_iter().flatten().enumerate().map(|(index, it)| (index.to_string(), it));
        fields.chain(items).flat_map(|(name, it)| pointers(it, format!("{at}/{name}"))).chain([at.clone()]).collect()
    }
    let wrong = [json!(null), json!(-1), json!(i64::MAX), json!("jane\0"), json!(["jane"]), json!({"jane": 1})];
    for scenario in providers::all().into_iter().flat_map(|it| it.lifecycles) {
        let (provider, options) = (provider_named(&scenario.provider), Options::default());
        for event in &scenario.events {
            for (pointer, value) in pointers(event, String::new()).iter().cartesian_product(&wrong) {
                let mut body = event.clone();
                *body.pointer_mut(pointer).unwrap() = value.clone();
                for piece in provider.pieces(&Default::default(), body.to_string().as_bytes(), &options) {
                    if let hookfold_providers::Meaning::Unreadable(error) =
                        provider.read(piece.body, &Context::new(), &options).meaning
                    {
                        assert!(!error.to_string().contains("jane"), "{}: {pointer}: {error}", scenario.name);
                    }
                }
            }
        }
    }
}

#[test]
fn adyens_capture_setting_decides_what_an_authorisation_means() {
    let events = [adyen::event("AUTHORISATION", "A", 1000, 0), adyen::event("CAPTURE_FAILED", "A/1", 1000, 5)];
    for (capture, first) in
        [(None, "authorized"), (Some(CaptureMode::Manual), "authorized"), (Some(CaptureMode::Immediate), "captured")]
    {
        let options = Options { capture, ..Options::default() };
        let events = events.each_ref().map(|event| decode_with("adyen", event, &options));
        assert_eq!(Run::of(&events[..1]).rows()[0]["state"], first);
        assert_eq!(Run::of(&events).rows()[0]["state"], "failed");
    }
}

#[test]
fn without_adyens_capture_setting_a_payment_that_depends_on_it_is_in_doubt() {
    let doubt_after = |code| {
        let events = [adyen::event("AUTHORISATION", "A", 1000, 0), adyen::event(code, "A/1", 400, 5)];
        Run::of(&decode("adyen", &events)).rows()[0]["doubt"].take()
    };
    assert_eq!(doubt_after("REFUND"), "unknown_capture");
    assert_eq!(doubt_after("CAPTURE"), Value::Null);
    assert_eq!(doubt_after("CANCELLATION"), Value::Null);
}

#[test]
fn a_capture_that_fails_later_leaves_the_earlier_month_alone() {
    let events = [adyen::event("CAPTURE", "A/1", 1000, 0), adyen::event("CAPTURE_FAILED", "A/1", 1000, 5)];
    let run = Run::of(&decode("adyen", &events));
    let movements = run.entities.values().flat_map(|it| it.movements()).map(|it| (it.amount, it.moved_at.to_string()));
    assert_eq!(movements.collect_vec(), [(1000, providers::time(0)), (-1000, providers::time(5))]);
}

#[test]
fn a_capture_after_a_cancellation_and_captures_that_overflow_are_rejected() {
    let cases = [
        ([adyen::event("CANCELLATION", "A/1", 5, 0), adyen::event("CAPTURE", "A/2", 5, 1)], "capture_after_cancel"),
        ([adyen::event("CAPTURE", "A/1", i64::MAX, 0), adyen::event("CAPTURE", "A/2", 1, 1)], "captures_overflow"),
    ];
    for (events, expected) in cases {
        let run = Run::of(&decode("adyen", &events));
        assert_eq!(run.rejections.values().map(|it| it.name()).collect_vec(), [expected]);
    }
}
