//! An install of release 0.2.0 goes on with the file that it had.

use std::fs;

use hookfold_tests::{
    System,
    events::{now, payment},
    providers::{adyen, razorpay},
    sales::Sales,
};
use serde_json::json;

use crate::fixtures::{Install, folder};

async fn install() -> Install {
    Install::load(&folder().join("format-2")).await
}

#[tokio::test]
async fn it_announces_nothing_old() {
    let Install { system, service: _service, .. } = install().await;
    let before = system.announced_as_paid().await;
    system.run(&["migrate"]).await;
    let node = system.spawn("serve").await;
    for provider in ["stripe", "razorpay", "adyen", "generic"] {
        node.deliver(provider, &Sales::at(provider).old).await;
    }
    // Its checkout was paid under the release, which announced none.
    let order = json!({"entity": "order", "id": "order_1", "status": "paid", "amount": 1000, "currency": "INR"});
    node.deliver("razorpay", [&razorpay::event("order.paid", now(), &[order])]).await;
    system.run(&["rebuild"]).await;
    system.run(&["replay", "--source", "razorpay"]).await;
    assert_eq!(system.announced_as_paid().await, before);

    node.deliver("razorpay", &Sales::at("razorpay").live).await;
    assert!(system.announced_as_paid().await.contains(&"payment pay_live".into()));
    let advice = String::from_utf8(system.output(&["doctor"]).await.stdout).unwrap();
    for key in ["sources.razorpay.livemode", "sources.razorpay.announce_since", "sources.adyen.capture"] {
        assert!(advice.contains(key), "{key}: {advice}");
    }
}

#[tokio::test]
async fn it_names_the_line_to_add_if_nats_is_not_known_to_sync() {
    let Install { system, .. } = install().await;
    let file = fs::read_to_string(system.folder().join("hookfold.toml")).unwrap();
    let old_file = file.replace("nats.monitor_urls", "# nats.monitor_urls");
    system.write("hookfold.toml", &old_file);
    assert!(system.refusal(&["migrate"]).await.contains("nats.assume_synced = true"));
    system.write("hookfold.toml", format!("nats.assume_synced = true\n{old_file}"));
    system.run(&["migrate"]).await;
}

#[tokio::test]
async fn payloads_that_were_kept_for_long_are_not_stripped_because_the_first_file_lacks_the_retention() {
    let mut system = System::start("").await;
    let node = system.spawn("serve").await;
    node.deliver("generic", &[payment("pay_1", "captured", 0), payment("pay_2", "captured", 0)]).await;
    let mut records = system.export().await;
    drop(node);
    records.iter_mut().for_each(|record| drop(record.as_object_mut().unwrap().remove("release")));
    records.iter_mut().take(2).for_each(|record| record["received_at"] = "2020-01-01T00:00:00Z".into());
    system.lose_nats("");
    system.lose_database().await;
    system.run(&["migrate"]).await;
    system.run(&["log", "import", "--restore", system.write_lines("old.jsonl", &records)]).await;

    let _node = system.spawn("serve").await;
    system.until_concern(r#"payloads.retention is "never" in the log"#).await;
    assert!(system.export().await.iter().all(|record| record["reduced"].is_null()));
}

#[tokio::test]
async fn an_adyen_sale_without_the_capture_setting_is_in_doubt_and_its_refund_ships_nothing() {
    let Install { system, settings, service: _service } = install().await;
    system.run(&["migrate"]).await;
    let (node, before) = (system.spawn("serve").await, system.announced_as_paid().await);
    let events = [("AUTHORISATION", "B"), ("AUTHORISATION", "C"), ("REFUND", "C/C1")];
    node.deliver("adyen", &events.map(|(code, ids)| adyen::event(code, ids, 1000, now()))).await;
    assert_eq!(system.announced_as_paid().await, before);
    assert_eq!(sale(&system).await, json!(["authorized", "unknown_capture"]));

    system.reload(&node, &format!("sources.adyen.capture = 'immediate'\n{settings}")).await;
    system.until_defined("adyen", "capture", "immediate").await;
    system.run(&["rebuild"]).await;
    assert_eq!(sale(&system).await, json!(["captured", null]));
}

async fn sale(system: &System) -> serde_json::Value {
    system
        .value("select json_build_array(state, doubt) from hookfold.payments where source = 'adyen' and id = 'B'")
        .await
}
