//! From request to row, with `openssl` as the signer. The other tests use hookfold's own, which would share its faults.

use std::process::Command;

use chrono::{DateTime, Utc};
use hookfold_tests::{
    PUBLIC_URL, System,
    keys::RSA,
    output_of,
    signed::{PAYMENT, REQUESTS, Request, date, tampered},
};
use serde_json::json;

fn settings() -> String {
    let mut settings = format!(
        "sources.by_square.public_url = '{PUBLIC_URL}'
                sources.by_adyen.capture = 'immediate'
        sources.by_paypal.certificate_file = 'paypal.pem'
        sources.by_custom.signature.scheme = 'standard_webhooks'
        sources.by_custom.event = {{ type = '/type', time = '/timestamp' }}
        sources.by_custom.entities = [{{ kind = 'payment', id = '/data/id', statuses.paid = 'captured' }}]\n"
    );
    for Request { provider, secret, .. } in REQUESTS {
        settings += &format!("sources.by_{provider}.provider = '{provider}'\n");
        settings += &format!("sources.by_{provider}.secrets = ['{secret}']\n");
        if !["stripe", "adyen"].contains(provider) {
            settings += &format!("sources.by_{provider}.livemode = true\n");
        }
    }
    settings
}

/// Runs the recipe anew, since a server refuses the recorded time.
async fn sign(system: &System, request: &Request, at: DateTime<Utc>) -> String {
    let mut shell = Command::new("sh");
    shell
        .args(["-c", request.recipe])
        .current_dir(system.folder())
        .env("secret", request.secret)
        .env("body", request.body)
        .env("time", at.timestamp().to_string())
        .env("date", date(at))
        .env("url", PUBLIC_URL);
    let output = output_of(shell).await;
    assert!(!output.stdout.is_empty(), "{}: {}", request.provider, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

#[tokio::test]
async fn what_openssl_signs_becomes_a_row_and_one_changed_byte_is_refused() {
    let system = System::start(&settings()).await;
    system.write("paypal.pem", &RSA.certificate);
    system.write("paypal.key", &RSA.private_key);
    let node = system.spawn("serve").await;

    for request in REQUESTS {
        let source = format!("by_{}", request.provider);
        let now = Utc::now();
        let (headers, body) = request.with(&sign(&system, request, now).await, now);
        let url = format!("{}/webhooks/{source}", node.ingest);
        let post = |body| node.http.post(&url).headers(headers.clone()).body(body).send();

        assert_eq!(post(tampered(&body)).await.unwrap().status(), 400, "{source}");
        let answer = post(body).await.unwrap();
        assert!(answer.status().is_success(), "{source}: {}", answer.text().await.unwrap());

        system.settle().await;
        let rows = system.query(&format!("select id, state from hookfold.payments where source = '{source}'")).await;
        assert_eq!(rows, [json!({"id": PAYMENT, "state": "captured"})], "{source}");
    }
    assert_eq!(system.event_count().await, REQUESTS.len() as u64);
}
