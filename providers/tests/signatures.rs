//! Which requests each provider's scheme accepts, and the cause that it gives for the rest.

#![allow(clippy::unwrap_used)]

use chrono::{DateTime, Utc};
use hookfold_providers::{Catalog, Delivery, Draft, Options, Secret, SignatureError};
use http::{HeaderMap, HeaderName, HeaderValue};

const NOW: i64 = 1_700_000_000;
const BODY: &[u8] = br#"{"id":"evt_1","object":"event"}"#;
/// `BODY` at `NOW` with the secret `whsec_example`. To check it:
/// `printf '%s' "$NOW.$BODY" | openssl dgst -sha256 -hmac whsec_example`
const HEX: &str = "74edc608579d3c4222ae14e910b76a882c2b9245a39d3c40a75152d97cad8a1b";

fn at(seconds: i64) -> DateTime<Utc> {
    DateTime::from_timestamp(seconds, 0).unwrap()
}

fn secret(value: &str) -> Secret {
    Secret::new(value.into(), None).unwrap()
}

fn headers(pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<[u8]>)>) -> HeaderMap {
    let typed = |name: &str, value| (name.parse::<HeaderName>().unwrap(), value);
    pairs
        .into_iter()
        .map(|(name, value)| typed(name.as_ref(), HeaderValue::from_bytes(value.as_ref()).unwrap()))
        .collect()
}

fn check(provider: &str, headers: &HeaderMap, body: &[u8], secrets: &[Secret], now: i64) -> Result<(), SignatureError> {
    let delivery = Delivery { headers, body, secrets, now: at(now), options: &Options::default(), certificate: None };
    Catalog::built_in().provider_named(provider).unwrap().verify(&delivery)
}

fn verify(provider: &str, headers: &HeaderMap) -> Result<(), SignatureError> {
    check(provider, headers, BODY, &[secret("whsec_example")], NOW)
}

fn sign(provider: &str, body: &[u8], key: &str, now: i64) -> HeaderMap {
    let draft = Draft { body, now: at(now), secret: &secret(key), options: &Options::default(), private_key: None };
    headers(Catalog::built_in().provider_named(provider).unwrap().sign(&draft).unwrap().headers)
}

const TIMESTAMPED: [&str; 3] = ["stripe", "generic", "paddle"];
const BY_HMAC: [&str; 6] = ["stripe", "generic", "paddle", "gocardless", "razorpay", "square"];

/// The header is from Stripe's Python SDK 17.2.0:
/// `stripe.WebhookSignature.generate_signature_header(body, secret, timestamp=1767225600)`
#[test]
fn a_header_made_by_stripes_sdk_verifies_and_equals_ours() {
    let body = "{\n  \"id\": \"evt_sdk\",\n  \"object\": \"event\",\n  \"description\": \"café ☕\"\n}".as_bytes();
    let header = "t=1767225600,v1=0779d4e80dba78b59645ec94d202433844284a492809b55d43f9810de5b9be48";
    let (sent, key, now) = (headers([("Stripe-Signature", header)]), "whsec_made_up_for_this_test", 1_767_225_600);
    assert_eq!(sign("stripe", body, key, now), sent);
    assert_eq!(check("stripe", &sent, body, &[secret(key)], now), Ok(()));
}

#[test]
fn stripe_headers() {
    let (malformed, forged) =
        (Err(SignatureError::Malformed("Stripe-Signature".into())), Err(SignatureError::NoSecretMatches));
    let other = "0".repeat(64);
    let cases = [
        (format!("t={NOW},v1={HEX}"), Ok(())),
        (format!("v1={HEX}, t={NOW}"), Ok(())),
        (format!("t={NOW},v1={other},v1={HEX},v1=short,v0={other}"), Ok(())),
        (format!("t={NOW},v1={HEX},secret=whsec_***le,destination=we_1,payload=1a2b3c4d,bare"), Ok(())),
        (format!("t={NOW},t=1,v1={HEX}"), Ok(())),
        (format!("t=1,t={NOW},v1={HEX}"), forged.clone()),
        (format!("t={NOW},v1={other},v0={HEX}"), forged.clone()),
        (format!("t={},v1={HEX}", i64::MIN), forged.clone()),
        (format!("t={NOW},v0={HEX}"), malformed.clone()),
        (format!("t={NOW},v1={HEX}00"), malformed.clone()),
        (format!("t={NOW},v1={}", HEX.split_at(62).0), malformed.clone()),
        (format!("t={NOW},v1="), malformed.clone()),
        (format!("t=soon,v1={HEX}"), malformed.clone()),
        (format!("t={NOW}{NOW}{NOW},v1={HEX}"), malformed.clone()),
        (format!("v1={HEX}"), malformed.clone()),
        ("t=é".into(), malformed.clone()),
        (String::new(), malformed.clone()),
    ];
    for (header, expected) in cases {
        assert_eq!(verify("stripe", &headers([("Stripe-Signature", &header)])), expected, "{header}");
    }
    assert_eq!(verify("stripe", &HeaderMap::new()), Err(SignatureError::Missing("Stripe-Signature".into())));
}

#[test]
fn generic_headers() {
    let (now, upper_case) = (NOW.to_string(), HEX.to_uppercase());
    let cases = [
        (Some(now.as_str()), Some(HEX), Ok(())),
        (Some(&now), Some(&upper_case), Ok(())),
        (Some("1700000001"), Some(HEX), Err(SignatureError::NoSecretMatches)),
        (Some("2023-11-14T22:13:20Z"), Some(HEX), Err(SignatureError::Malformed("X-Timestamp".into()))),
        (Some(&now), Some("not hex"), Err(SignatureError::Malformed("X-Signature".into()))),
        (None, Some(HEX), Err(SignatureError::Missing("X-Timestamp".into()))),
        (Some(&now), None, Err(SignatureError::Missing("X-Signature".into()))),
    ];
    for (timestamp, signature, expected) in cases {
        let pairs = [("X-Timestamp", timestamp), ("X-Signature", signature)];
        let sent = headers(pairs.into_iter().filter_map(|(name, value)| Some((name, value?))));
        assert_eq!(verify("generic", &sent), expected, "{sent:?}");
    }
}

#[test]
fn a_timestamp_may_be_300_seconds_off_either_way() {
    let stale = Err(SignatureError::Stale(300));
    for provider in TIMESTAMPED {
        for (offset, expected) in [(-301, stale.clone()), (-300, Ok(())), (300, Ok(())), (301, stale.clone())] {
            let sent = sign(provider, BODY, "whsec_example", NOW + offset);
            assert_eq!(verify(provider, &sent), expected, "{provider:?} {offset}");
        }
    }
}

#[test]
fn a_changed_body_or_another_secret_is_a_forgery_even_when_stale() {
    for provider in BY_HMAC {
        for (body, key, time) in [(&b"{}"[..], "whsec_example", NOW), (BODY, "example", NOW), (BODY, "example", 0)] {
            let sent = sign(provider, body, key, time);
            assert_eq!(verify(provider, &sent), Err(SignatureError::NoSecretMatches), "{provider:?} {key}");
        }
    }
}

#[test]
fn in_a_rotation_both_secrets_work_until_the_old_one_expires() {
    let secrets = [secret("new"), Secret::new("old".into(), Some(at(NOW))).unwrap()];
    for provider in BY_HMAC {
        // The expiry goes by our clock, so a sender cannot date its way around it.
        let accepts = |key, now| {
            let sent = sign(provider, BODY, key, NOW - 10);
            check(provider, &sent, BODY, &secrets, now).is_ok()
        };
        assert!(accepts("new", NOW - 1) && accepts("old", NOW - 1), "{provider:?}");
        assert!(accepts("new", NOW) && !accepts("old", NOW), "{provider:?}");
    }
}

#[test]
fn a_secret_is_never_blank_and_never_printed() {
    assert!(["", " \t\n"].into_iter().all(|blank| Secret::new(blank.into(), None).is_err()));
    assert!(!format!("{:?}", secret("whsec_example")).contains("example"));
}
