//! Signatures from the providers' own SDKs and docs. They belong to others, so they are read in place.

use std::fs;

use chrono::{DateTime, Utc};
use hookfold_providers::{Catalog, Certificate, Delivery, Options, Secret};
use hookfold_tests::{json_lines, scenario::provider_named};
use http::HeaderMap;
use serde_json::{Value, from_value, json};

use crate::samples;

#[test]
#[ignore = "needs HOOKFOLD_SAMPLES, a folder of payloads that is not part of the project"]
fn every_signature_vector_gives_its_stated_result() {
    let files = fs::read_dir(samples::folder("")).unwrap().map(|entry| entry.unwrap().path().join("signatures.jsonl"));
    let files: Vec<_> = files.filter(|path| path.exists()).collect();
    assert!(files.len() >= 9);
    for path in files {
        let name = path.parent().unwrap().file_name().unwrap().to_str().unwrap();
        for vector in json_lines(&fs::read_to_string(&path).unwrap()) {
            let mut options = Options { public_url: vector["url"].as_str().map(Into::into), ..Options::default() };
            let provider = Catalog::built_in().provider_named(name).unwrap_or_else(|_| {
                options.signature = from_value(json!({"scheme": name.replace('-', "_")})).unwrap();
                provider_named("custom")
            });
            let headers: HeaderMap =
                (&from_value::<std::collections::HashMap<String, String>>(vector["headers"].clone()).unwrap())
                    .try_into()
                    .unwrap();
            let certificate = vector["cert_pem"].as_str().map(|pem| Certificate::from_pem(pem.as_bytes()).unwrap());
            let verdict = provider.verify(&Delivery {
                body: vector["body"].as_str().unwrap().as_bytes(),
                now: time_of(&vector, &headers),
                secrets: Secret::new(vector["secret"].as_str().unwrap().into(), None).ok().as_slice(),
                headers: &headers,
                options: &options,
                certificate: certificate.as_ref(),
            });
            assert_eq!(vector["valid"], verdict.is_ok(), "{name}, {}: {verdict:?}", vector["name"]);
        }
    }
}

/// When it was sent, unless the vector sets the clock.
fn time_of(vector: &Value, headers: &HeaderMap) -> DateTime<Utc> {
    let header = |name| headers.get(name)?.to_str().ok();
    let paddle = || header("paddle-signature")?.strip_prefix("ts=")?.split(';').next()?.parse().ok();
    let stated = vector["now"].as_i64().or_else(paddle).and_then(|seconds| DateTime::from_timestamp(seconds, 0));
    stated.or_else(|| header("paypal-transmission-time")?.parse().ok()).unwrap_or_default()
}
