//! Recorded signatures that hookfold's signer had no part in.

use chrono::DateTime;
use hookfold_providers::{Catalog, Certificate, Delivery, Options, Secret, SignatureError};
use hookfold_tests::{
    PUBLIC_URL,
    scenario::provider_named,
    signed::{CERTIFICATE, REQUESTS, Request, SIGNED_AT, tampered},
};
use serde_json::{from_value, json};

/// `change` happens to the body on its way.
fn verify(request: &Request, change: fn(&str) -> String) -> Result<(), SignatureError> {
    let now = DateTime::from_timestamp(SIGNED_AT, 0).unwrap();
    let (headers, body) = request.with(request.signature, now);
    let options = Options {
        public_url: Some(PUBLIC_URL.into()),
        signature: from_value(json!({"scheme": "standard_webhooks"})).unwrap(),
        ..Options::default()
    };
    provider_named(request.provider).verify(&Delivery {
        headers: &headers,
        body: change(&body).as_bytes(),
        now,
        secrets: &[Secret::new(request.secret.into(), None).unwrap()],
        options: &options,
        certificate: Some(&Certificate::from_pem(CERTIFICATE.as_bytes()).unwrap()),
    })
}

/// The providers whose verdict is another.
fn exceptions(change: fn(&str) -> String, expected: &Result<(), SignatureError>) -> Vec<String> {
    let verdicts = REQUESTS.iter().map(|request| (request.provider, verify(request, change)));
    let wrong = verdicts.filter(|(_, verdict)| verdict != expected);
    wrong.map(|(provider, verdict)| format!("{provider}: {verdict:?}")).collect()
}

#[test]
fn every_provider_has_a_request() {
    for provider in Catalog::built_in().providers() {
        assert!(REQUESTS.iter().any(|request| request.provider == provider.name()), "{provider:?}");
    }
}

#[test]
fn each_is_accepted() {
    assert_eq!(exceptions(str::to_owned, &Ok(())), [""; 0]);
}

#[test]
fn each_is_refused_after_one_byte_has_changed() {
    assert_eq!(exceptions(tampered, &Err(SignatureError::NoSecretMatches)), [""; 0]);
}
