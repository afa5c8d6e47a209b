//! With default settings, no password and no personal data gets out or stays behind.

use std::{fs, os::unix::fs::PermissionsExt};

use hookfold_tests::{
    SECRET, System,
    events::{generic, payment, purchase},
    until,
};
use serde_json::json;

#[tokio::test]
async fn a_protection_in_the_postgres_url_that_cannot_be_given_is_refused() {
    let system = System::unmigrated("");
    for setting in ["channel_binding=require", "require_auth=scram-sha-256", "gssencmode=require"] {
        system.set_variable("HOOKFOLD_POSTGRES__URL", &format!("{}?{setting}", system.postgres.url()));
        let (refusal, name) = (system.refusal(&["migrate"]).await, setting.split('=').next().unwrap());
        assert!(refusal.contains(name), "{refusal}");
    }
    system.set_variable("HOOKFOLD_POSTGRES__URL", &system.postgres.url());
    system.set_variable("PGCHANNELBINDING", "require");
    assert!(system.refusal(&["migrate"]).await.contains("PGCHANNELBINDING"));
}

#[tokio::test]
async fn without_a_token_a_request_through_a_proxy_is_refused() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    system.settle().await;
    for path in ["/v1/events/generic/pay_1-payment.captured-0/payload", "/payments/generic/pay_1", "/v1/payments"] {
        assert_eq!(node.get(path).await.status(), 200);
        for header in ["X-Forwarded-For", "Forwarded", "X-Real-IP", "Via"] {
            let request = node.http.get(format!("{}{path}", node.admin)).header(header, "192.0.2.1");
            assert_eq!(request.send().await.unwrap().status(), 403, "{header}: {path}");
        }
    }
}

#[tokio::test]
async fn init_writes_a_private_token_and_console_signs_in_without_showing_it() {
    let system = System::unmigrated("");
    system.run(&["init", "--force"]).await;
    system.set_variable("HOOKFOLD_POSTGRES__URL", &system.postgres.url());
    system.set_variable("STRIPE_WEBHOOK_SECRET", SECRET);
    let file = system.folder().join("hookfold.token");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o077, 0);
    system.run(&["migrate"]).await;
    let (node, token) = (system.spawn("serve").await, fs::read_to_string(file).unwrap());
    assert_eq!(node.get("/v1/payments").await.status(), 401);
    let with_token = node.http.get(format!("{}/v1/payments", node.admin)).bearer_auth(&token);
    assert_eq!(with_token.send().await.unwrap().status(), 200);
    system.until_all_is_well().await;

    let link = system.run(&["console"]).await.trim().replace("http://127.0.0.1:8081", &node.admin);
    assert!(!link.contains(&token));
    let browser = hookfold_tests::http().redirect(reqwest::redirect::Policy::none()).build().unwrap();
    let signed_in = browser.get(&link).send().await.unwrap();
    let cookie = signed_in.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    assert_eq!(browser.get(&node.admin).header("Cookie", cookie).send().await.unwrap().status(), 200);
    assert_eq!(browser.get(link + "A").send().await.unwrap().status(), 401);
}

#[tokio::test]
async fn retention_reaches_an_old_payload_behind_a_young_one() {
    let system = System::start("sources.generic.live_since = 2020-01-01").await;
    let node = system.spawn("serve").await;
    let sale = |id: &str| generic("payment.captured", 0, json!({"id": id, "email": format!("{id}@example.com")}));
    node.deliver("generic", [&sale("young")]).await;
    system.import_aged("generic", 730, &[sale("old")]).await;
    system.settle().await;
    let rows = system.rows().await;

    drop(node);
    let _node = system.spawn("serve").await;
    until("it is reduced", async || !json!(system.export().await).to_string().contains("old@example.com")).await;
    until("it has left the disk", async || !system.nats_files_hold("old@example.com")).await;
    assert!(json!(system.export().await).to_string().contains("young@example.com"));
    assert!(system.run(&["rebuild"]).await.contains("changed nothing"));
    assert_eq!(system.rows().await, rows);
}

#[tokio::test]
async fn erase_clears_the_note_of_a_resolution_and_names_each_copy() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    node.deliver("generic", &[payment("pay_1", "canceled", -1), purchase("pay_1", "cus_1", "a buyer")]).await;
    system.settle().await;
    system.run(&["resolve", "--source", "generic", "pay_1", "--state", "captured", "--note", "a buyer has rung"]).await;
    system.run(&["rebuild", "--into", "march"]).await;
    system.run(&["log", "export", "--output", "full.jsonl"]).await;

    let said = system.run(&["erase", "--source", "generic", "--entity", "pay_1", "--yes"]).await;
    assert!(said.contains("march") && said.contains("full.jsonl"), "{said}");
    system.run(&["rebuild", "--into", "march"]).await;
    assert!(!system.dump().await.contains("a buyer"));
    assert!(!json!(system.export().await).to_string().contains("a buyer"));
    until("it has left the disk", async || !system.nats_files_hold("a buyer")).await;
    assert!(system.run(&["rebuild"]).await.contains("changed nothing"));
    assert_eq!(system.value("select state from hookfold.payments where not in_doubt").await, "captured");
}
