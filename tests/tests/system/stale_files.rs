//! A stale, partial or early file changes no row, strips no payload and drops no push.

use axum::http::StatusCode;
use hookfold_tests::{
    PUSH_SECRET, Receiver, System,
    events::{START, payment, purchase},
    sales::Sales,
    until,
};
use serde_json::{Value, json};

const SANDBOX: &str = "sources.stripe.livemode = false";
const LIVE: &str = "sources.stripe.livemode = true";

fn shipping(service: &Receiver) -> String {
    format!("destinations.shipping = {{ url = '{}', secrets = ['{PUSH_SECRET}'] }}\n", service.url)
}

#[tokio::test]
async fn a_standby_with_last_weeks_file_does_not_turn_a_live_source_back() {
    let system = System::start(SANDBOX).await;
    let active = system.spawn("serve").await;
    system.reload(&active, LIVE).await;
    system.until_defined("stripe", "livemode", true).await;

    system.configure(SANDBOX);
    let _standby = system.spawn("engine").await;
    system.until_concern("livemode is true in the log, and false here").await;
    let sales = Sales::at("stripe");
    active.deliver("stripe", sales.test.iter().chain(&sales.live)).await;
    assert_eq!(system.announced_as_paid().await, ["checkout cs_live", "payment ch_live"]);
}

#[tokio::test]
async fn going_back_takes_migrate_yes_which_says_what_it_changes() {
    let system = System::start("sources.generic.reference_key = 'name'").await;
    let node = system.spawn("serve").await;
    system.reload(&node, "").await;
    node.deliver("generic", [&purchase("pay_1", "cus_1", "kept")]).await;
    system.settle().await;

    let refused = system.output(&["migrate"]).await;
    let change = r#"sources.generic.reference_key is "name" in the log, and "order_id" here"#;
    assert!(!refused.status.success() && String::from_utf8_lossy(&refused.stdout).contains(change), "{refused:?}");
    assert!(system.run(&["migrate", "--yes"]).await.contains(change));
    node.deliver("generic", [&purchase("pay_2", "cus_1", "dropped")]).await;
    system.settle().await;
    assert_eq!(
        system.column("select reference from hookfold.payments order by id").await,
        [json!("kept"), json!(null)]
    );
    system.until_all_is_well().await;
}

#[tokio::test]
async fn the_events_of_a_source_that_only_ingest_has_wait_for_its_definition() {
    let system = System::start("").await;
    let engine = system.spawn("engine").await;
    let custom =
        System::custom_source("{ kind = 'payment', types = ['paid'], id = '/order', statuses.paid = 'captured' }");
    let sources = System::source("stripe_new", "stripe") + "sources.stripe_new.livemode = true\n" + &custom;
    system.configure(&sources);
    let (ingest, sales) = (system.spawn("ingest").await, Sales::at("stripe"));
    ingest.deliver("stripe_new", sales.test.iter().chain(&sales.old).chain(&sales.live)).await;
    let sale = system.write_lines("sale.jsonl", &[json!({"type": "paid", "at": START, "order": "acme_1"})]);
    system.run(&["send", "--source", "acme", "--url", &ingest.ingest, sale]).await;
    ingest.deliver("generic", [&payment("other", "captured", 0)]).await;
    assert_eq!(system.announced_as_paid().await, ["payment other"]);
    system.until_concern("stripe_new").await;

    system.reload(&engine, &sources).await;
    system.until_all_is_well().await;
    let paid = ["checkout cs_live", "payment acme_1", "payment ch_live", "payment other"];
    assert_eq!(system.announced_as_paid().await, paid);
}

#[tokio::test]
async fn ingest_refuses_a_file_that_would_store_events_without_their_type() {
    let source = System::custom_source("{ kind = 'payment', id = '/order', statuses.paid = 'captured' }");
    let system = System::start(&source.replace("type = '/type'", "type_header = 'X-Type'")).await;
    let _engine = system.spawn("engine").await;
    system.until_defined("acme", "provider", "custom").await;
    system.configure(&source);
    assert!(system.refusal(&["ingest"]).await.contains("sources.acme.event.type_header"));
}

#[tokio::test]
async fn an_engine_that_lacks_a_destination_says_so_and_keeps_what_it_is_owed() {
    let (service, brief) = (Receiver::start().await, "changes.retention = '1s'\n");
    service.answer(|_| Some(StatusCode::BAD_GATEWAY));
    let system = System::start(&(shipping(&service) + brief)).await;
    let (ingest, mut active) = (system.spawn("ingest").await, system.spawn("engine").await);
    ingest.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    until("it is owed", async || !service.received().is_empty()).await;

    system.configure(brief);
    let mut standby = system.spawn("engine").await;
    active.process.kill();
    ingest.deliver("generic", [&payment("pay_2", "captured", 0)]).await;
    system.settle().await;
    until("retention has run", async || system.message_count("HOOKFOLD_CHANGES").await < 2).await;
    system.until_concern("destinations.shipping is in the log, and missing here").await;

    standby.process.terminate();
    service.answer(|_| Some(StatusCode::OK));
    system.configure(&(shipping(&service) + brief));
    let _engine = system.spawn("engine").await;
    until("both are pushed", async || service.taken().len() == 2).await;
}

#[tokio::test]
async fn an_engine_that_lacks_the_retention_strips_nothing() {
    let live_since = "sources.generic.live_since = 2020-01-01\n";
    let system = System::start(&format!("{live_since}payloads.retention = 'never'")).await;
    let mut node = system.spawn("serve").await;
    system.import_aged("generic", 200, &[purchase("pay_1", "cus_1", "a name")]).await;
    system.settle().await;
    node.process.terminate();

    system.configure(live_since);
    let _node = system.spawn("serve").await;
    system.until_concern(r#"payloads.retention is "never" in the log"#).await;
    assert!(system.export().await.iter().all(|record| record["reduced"].is_null()));

    system.run(&["migrate", "--yes"]).await;
    let is_stripped = |record: &Value| record["origin"] != "control" && record["reduced"] == "retention";
    until("it is stripped on request", async || system.export().await.iter().any(is_stripped)).await;
}
