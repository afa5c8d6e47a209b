//! No header panics, and none verifies without the secret. The input's lines are the headers' values, then the body.

#![no_main]

use hookfold_providers::{Catalog, Delivery, Options, Secret};
use http::{HeaderMap, HeaderName, HeaderValue};

const HEADERS: [&[&str]; 4] = [
    &[
        "stripe-signature",
        "paddle-signature",
        "x-signature",
        "webhook-signature",
        "x-razorpay-signature",
        "hmacsignature",
        "x-square-hmacsha256-signature",
        "x-hub-signature-256",
        "x-shopify-hmac-sha256",
        "paypal-transmission-sig",
    ],
    &["x-timestamp", "webhook-timestamp", "paypal-transmission-time"],
    &["webhook-id", "paypal-transmission-id", "paypal-cert-url"],
    &["paypal-auth-algo", "x-github-event"],
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (mut lines, mut headers) = (input.splitn(HEADERS.len() + 1, |byte| *byte == b'\n'), HeaderMap::new());
    for (names, line) in HEADERS.iter().zip(&mut lines) {
        if let Ok(value) = HeaderValue::from_bytes(line) {
            headers.extend(names.iter().map(|name| (HeaderName::from_static(name), value.clone())));
        }
    }
    let secrets = ["0badc0de", "whpk_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="]
        .map(|it| Secret::new(it.into(), None).unwrap());
    let (body, now) = (lines.next().unwrap_or_default(), chrono::DateTime::UNIX_EPOCH);
    let catalog = Catalog::built_in();
    let custom = catalog.provider_named("custom").unwrap();
    for (provider, scheme) in
        catalog.providers().map(|it| (it, "svix")).chain([(custom, "github"), (custom, "shopify")])
    {
        let options = Options {
            signature: serde_json::from_value(serde_json::json!({"scheme": scheme})).unwrap(),
            ..Options::default()
        };
        if let Ok(Some(url)) = provider.certificate_url(&headers, &options) {
            assert!(url.parse::<http::Uri>().unwrap().host().unwrap().ends_with(".paypal.com"));
        }
        let delivery =
            Delivery { headers: &headers, body, now, secrets: &secrets, options: &options, certificate: None };
        assert!(provider.verify(&delivery).is_err());
    }
});
