//! A sender that only the configuration describes.

use hookfold_tests::{
    PUSH_SECRET, System,
    events::START,
    providers::{EMAIL, time},
    scenario::check_rows,
};
use serde_json::json;

/// The first two examples of `docs/providers/custom.md`, and a sender with no mapping.
fn settings() -> String {
    let page = include_str!("../../../docs/providers/custom.md");
    let examples: String =
        page.split("```toml").skip(1).take(2).map(|rest| rest.split("```").next().unwrap()).collect();
    let unmapped = "[sources.github]\nprovider = 'custom'\nsecrets = ['s']\nsignature.scheme = 'github'\n";
    examples
        .replace("{ env = \"ACME_SECRET\" }", &format!("'{PUSH_SECRET}'"))
        .replace("{ env = \"BANK_SECRET\" }", "'s'")
        + unmapped
}

#[tokio::test]
async fn its_events_are_mapped_and_survive_reduction() {
    let system = System::start(&format!("payloads.retention = '1s'\n{}", settings())).await;
    let node = system.spawn("serve").await;
    let order = |status, second: i64| {
        let data =
            json!({"id": 7, "status": status, "total": "19.99", "currency": "eur", "email": EMAIL, "order": 1001});
        json!({"type": "order.updated", "timestamp": (START + second) * 1000, "data": data})
    };
    let refund =
        json!({"type": "refund.done", "timestamp": time(2), "data": {"id": "r1", "order_id": 7, "cents": "500"}});
    let events = [order("open", 0), order("PAID", 1), refund, json!({"type": "customer.created"})];
    system.write("events.json", json!(events).to_string());
    system.run(&["send", "--source", "acme", "--url", &node.ingest, "--shuffle", "--repeat", "2", "events.json"]).await;
    system.settle().await;
    let expected = [
        json!({"table": "payments", "id": "7", "state": "partially_refunded", "amount": 1999, "amount_refunded": 500, "reference": "1001"}),
        json!({"table": "refunds", "id": "r1", "state": "succeeded", "provider_status": "refund.done"}),
    ];
    check_rows(&expected, &system.rows().await).unwrap();
    assert_eq!(system.value("select count(*) from hookfold.events").await, 4);

    system.until_all_is_reduced().await;
    assert!(!json!(system.export().await).to_string().contains(EMAIL));
    system.run(&["rebuild", "--check"]).await;

    system.write("events.json", order("something_new", 9).to_string());
    system.run(&["send", "--source", "acme", "--url", &node.ingest, "events.json"]).await;
    system.settle().await;
    assert_eq!(system.value("select provider_status from hookfold.payments where in_doubt").await, "something_new");
}

#[tokio::test]
async fn with_no_mapping_its_events_are_verified_deduplicated_and_kept() {
    let system = System::start(&settings()).await;
    let node = system.spawn("serve").await;
    system.write("body", "payload=not+json");
    for header in ["X-GitHub-Event: push", "X-GitHub-Event: push", "X-GitHub-Event: create"] {
        system.run(&["send", "--source", "github", "--url", &node.ingest, "--raw", "-H", header, "body"]).await;
    }
    // Made with `printf 1767225600:hello | openssl dgst -sha256 -hmac s -binary | base64`, and long stale.
    let bank = |body| {
        let request = node.http.post(format!("{}/webhooks/bank", node.ingest)).header("X-Bank-Time", START);
        request.header("X-Bank-Signature", "v1=7m0NCPfzT/wkVtGhjklyQiPeIu23kEQK4KH9ATJg9GQ=").body(body).send()
    };
    assert!(bank("hello").await.unwrap().text().await.unwrap().contains("300 s off"));
    assert!(bank("hullo").await.unwrap().text().await.unwrap().contains("no unexpired secret matches"));
    system.run(&["send", "--source", "bank", "--url", &node.ingest, "--raw", "body"]).await;

    system.settle().await;
    let kept =
        system.column("select concat_ws(' ', source, type, outcome) from hookfold.events order by sequence").await;
    assert_eq!(kept, ["github push ignored", "github create ignored", "bank ignored"]);
}
