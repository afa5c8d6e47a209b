//! No body panics, and each unreadable one gets a reason that is safe to log.

#![allow(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

use hookfold_providers::{Catalog, Context, Meaning, Options, Provider};

/// Stands for personal data. No reason may contain it.
const PRIVATE: &str = "jane@example.com";

/// The others share their parsing, and have every field of their events tried in `tests/tests/fold/providers.rs`.
fn providers() -> [Provider; 2] {
    ["stripe", "generic"].map(|name| Catalog::built_in().provider_named(name).unwrap())
}

fn id_of(provider: Provider, body: &[u8]) -> hookfold_machines::Id {
    provider.pieces(&Default::default(), body, &Options::default()).remove(0).id
}

fn reason(provider: Provider, body: &[u8]) -> Option<String> {
    let Meaning::Unreadable(error) = provider.read(body, &Context::new(), &Options::default()).meaning else {
        return None;
    };
    let reason = error.to_string();
    assert!(!reason.contains("jane") && !reason.contains(char::is_control) && reason.len() < 200, "{reason:.300}");
    Some(reason)
}

/// A captured payment's event. Both ids and `fields` are JSON text.
fn payment(provider: Provider, event_id: &str, id: &str, fields: &str) -> String {
    let (kind, data) = match provider.name() {
        "stripe" => {
            let object = format!(r#"{{"object":"payment_intent","status":"succeeded","id":{id},{fields}}}"#);
            ("payment_intent.succeeded", format!(r#"{{"object":{object}}}"#))
        }
        _ => ("payment.captured", format!(r#"{{"id":{id},{fields}}}"#)),
    };
    format!(r#"{{"id":{event_id},"type":"{kind}","created":1767225600,"data":{data}}}"#)
}

fn nested(levels: usize) -> String {
    "[".repeat(levels) + &"]".repeat(levels)
}

#[test]
fn a_body_that_is_no_event_says_why_and_is_known_by_its_hash() {
    let cases: [(Vec<u8>, _); 11] = [
        (b"".into(), "the body is empty"),
        ("\u{FEFF} \r\n".into(), "the body is empty"),
        (b"{\"id\":\"\xff\xfe\"}".into(), "the body is not UTF-8"),
        (b"\0".into(), "the body is not a JSON object"),
        (PRIVATE.into(), "the body is not a JSON object"),
        (nested(100_000).into(), "the body is not a JSON object"),
        (r#"{"a":"#.repeat(100_000).into(), "ends too early"),
        (b"{\"id\":\"a\0b\"}".into(), "not valid JSON"),
        (format!(r#"{{"{PRIVATE}\u0000\n": oops}}"#).into(), "not valid JSON"),
        (format!(r#"{{"{}": oops}}"#, "x".repeat(100_000)).into(), "not valid JSON"),
        (b"{}".into(), "missing"),
    ];
    for provider in providers() {
        for (body, expected) in &cases {
            let reason = reason(provider, body).unwrap();
            assert!(reason.contains(expected), "{provider:?}: {reason}, not {expected}");
            assert!(id_of(provider, body).as_str().starts_with("sha256:"), "{provider:?}: {expected}");
        }
    }
}

#[test]
fn a_bad_id_is_refused_on_the_event_and_on_its_object() {
    let long = format!(r#""{}""#, PRIVATE.repeat(6400));
    for provider in providers() {
        for id in [long.as_str(), r#""jane\r\nNats-Msg-Id: x""#, r#""jane\u0000""#, r#""jane\u001b[2J""#, r#""""#] {
            let on_event = payment(provider, id, r#""pay_1""#, r#""amount":1"#);
            let on_object = payment(provider, r#""evt_1""#, id, r#""amount":1"#);
            for body in [&on_event, &on_object] {
                let reason = reason(provider, body.as_bytes()).unwrap_or_default();
                assert!(reason.contains("id: an id must have"), "{provider:?} {id:.30}: {reason}");
            }
            assert!(id_of(provider, on_event.as_bytes()).as_str().starts_with("sha256:"));
            assert_eq!(id_of(provider, on_object.as_bytes()).as_str(), "evt_1");
        }
    }
}

#[test]
fn a_bad_field_is_named_with_what_was_expected() {
    let cases = [
        (r#""amount":9223372036854775808"#.into(), "a whole number"),
        (format!(r#""amount":1{}"#, "0".repeat(30)), "a whole number"),
        (r#""amount":1e999"#.into(), "number"),
        (r#""amount":1000.00000000000000001"#.into(), "a whole number"),
        (r#""amount":"1e999999999999""#.into(), "a whole number"),
        (r#""amount":10.5"#.into(), "a whole number"),
        (r#""amount":-1"#.into(), "amount: an amount must be"),
        (format!(r#""amount":"{PRIVATE}, expected {PRIVATE} at line 1""#), "a whole number"),
        (format!(r#""currency":"{PRIVATE}""#), "currency: a currency must be"),
        (format!(r#""metadata":{{"{PRIVATE}":{}}}"#, nested(40)), "metadata must nest at most"),
        (format!(r#""metadata":{{"{PRIVATE}":{}}}"#, nested(100_000)), "recursion limit"),
        (format!(r#""metadata":{{"order_id":"{}"}}"#, PRIVATE.repeat(200)), "the reference in metadata"),
    ];
    for provider in providers() {
        for (fields, expected) in &cases {
            let body = payment(provider, r#""evt_1""#, r#""pay_1""#, fields);
            let reason = reason(provider, body.as_bytes()).unwrap_or_default();
            assert!(reason.contains(expected), "{provider:?}: {reason:?}, not {expected}");
        }
    }
}

#[test]
fn odd_but_harmless_input_is_read_and_its_facts_hold_no_nul() {
    let cases = [
        r#""amount":9223372036854775807"#.into(),
        r#""metadata":{"order_id":"a\u0000b","\u0000":"\r\n"}"#.into(),
        r#""description":"\ud800""#.into(),
        format!(r#""unread":{}"#, nested(100_000)),
    ];
    for provider in providers() {
        for fields in &cases {
            let body = format!("\u{FEFF}{}\r\n", payment(provider, r#""evt_1""#, r#""pay_1""#, fields));
            match provider.read(body.as_bytes(), &Context::new(), &Options::default()).meaning {
                Meaning::Facts(facts) => {
                    assert!(facts.iter().all(|fact| !fact.to_stored().unwrap().contains(r"\\u0000")))
                }
                other => panic!("{provider:?} {fields:.40}: {other:?}"),
            }
        }
    }
}

#[test]
fn a_monthly_amount_that_overflows_is_refused() {
    let most = i64::MAX;
    let price = format!(r#"{{"unit_amount":{most},"recurring":{{"interval":"day"}}}}"#);
    let items = format!(r#"{{"data":[{{"quantity":{most},"price":{price}}}]}}"#);
    let stripe = format!(r#"{{"object":{{"object":"subscription","id":"s","status":"active","items":{items}}}}}"#);
    let generic = format!(r#"{{"id":"s","items":[{{"quantity":1,"unit_amount":{most},"interval":"day"}}]}}"#);
    for (provider, data) in [("stripe", stripe), ("generic", generic)] {
        let body = format!(r#"{{"id":"e","type":"subscription.active","created":1,"data":{data}}}"#);
        assert!(
            reason(Catalog::built_in().provider_named(provider).unwrap(), body.as_bytes())
                .unwrap()
                .contains("items: an amount must be")
        );
    }
}

#[test]
fn every_truncation_of_an_event_is_unreadable() {
    for provider in providers() {
        let body = payment(provider, r#""evt_1""#, r#""pay_1""#, &format!(r#""metadata":{{"{PRIVATE}":"é"}}"#));
        assert_eq!(reason(provider, body.as_bytes()), None);
        assert!((0..body.len()).all(|length| reason(provider, &body.as_bytes()[..length]).is_some()));
    }
}
