//! The log leaves as an export and comes back, and old webhooks come in.

use chrono::{DateTime, TimeDelta, Utc};
use hookfold_tests::{
    System,
    events::{histories, payment},
    feed::has_reached,
    json_lines,
    scenario::{check_rows, shuffled},
    until,
};
use serde_json::json;

#[tokio::test]
async fn a_restored_log_gives_the_same_rows_and_change_ids_and_announces_only_what_is_new() {
    let (mut system, history) = (System::start("").await, histories(0..10));
    let node = system.spawn("serve").await;
    node.deliver("stripe", shuffled(&history.events, 3)).await;
    system.run(&["log", "export", "-o", "full.jsonl"]).await;
    let after = system.last_sequence().await.to_string();
    node.post("generic", b"\xff not even text").await;
    system.settle().await;
    system.run(&["dead-letters", "dismiss", "--all"]).await;
    node.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    system.feed().await;
    system.run(&["log", "export", "--after", &after, "-o", "more.jsonl"]).await;
    assert_eq!(json_lines(&system.run(&["log", "export", "--source", "generic", "--since", "1h"]).await).len(), 2);
    system.settle().await;
    let state =
        async |system: &System| (system.export().await, system.rows().await, system.run(&["changes", "--json"]).await);
    let before = state(&system).await;
    drop(node);

    system.lose_nats("");
    system.lose_database().await;
    system.run(&["migrate"]).await;
    assert!(system.refusal(&["log", "import", "--restore", "more.jsonl"]).await.contains("1 is next"));
    for _twice in 0..2 {
        system.run(&["log", "import", "--restore", "full.jsonl", "more.jsonl"]).await;
    }
    let node = system.spawn("serve").await;
    system.settle().await;
    assert!(state(&system).await == before);
    assert_eq!(system.value("select count(*) from hookfold.dead_letters").await, 0);

    node.deliver("stripe", &history.events).await;
    node.deliver("generic", [&payment("pay_2", "captured", 0)]).await;
    assert_eq!(system.feed().await.iter().map(|change| &change["subject"]).collect::<Vec<_>>(), ["pay_2"]);
}

#[tokio::test]
async fn old_webhooks_need_live_since_ship_nothing_and_import_once() {
    let (system, history) = (System::start("nats.duplicate_window = '1s'").await, histories(0..5));
    let (array, page) = history.events.split_at(4);
    system.write("array.json", json!(array).to_string());
    system.write("page.json", json!({"object": "list", "data": page}).to_string());
    let import = ["log", "import", "--source", "stripe", "array.json", "page.json"];
    assert!(system.refusal(&import).await.contains("sources.stripe.live_since"));

    system.configure("sources.stripe.live_since = 2030-01-01");
    let _node = system.spawn("serve").await;
    system.run(&import).await;
    let feed = system.feed().await;
    check_rows(&history.rows, &system.rows().await).unwrap();
    assert!(!feed.is_empty() && !feed.iter().any(|change| has_reached(change, "captured")));
    system.run(&import).await;
    assert_eq!(system.feed().await, feed);
    assert_eq!(system.value("select count(*) from hookfold.events").await, history.events.len());

    for bad in ["{\"id\": oops}", "{\"id\": \"evt_1\"}"] {
        system.write("bad.jsonl", format!("{}\n\n{bad}\n", array[0]));
        assert!(system.refusal(&["log", "import", "--source", "stripe", "bad.jsonl"]).await.contains("line 3"));
    }
}

/// An empty system that is restored from three payments, which arrived so many days from now.
async fn restored_with_arrivals(days: [i64; 3], settings: &str) -> System {
    let mut system = System::start("").await;
    let events = ["pay_1", "pay_2", "pay_3"].map(|id| payment(id, "captured", 0));
    system.spawn("ingest").await.deliver("generic", &events).await;
    let mut records = system.export().await;
    for (record, days) in records.iter_mut().zip(days) {
        record["received_at"] = json!(Utc::now() + TimeDelta::days(days));
    }
    system.lose_nats(settings);
    system.run(&["migrate"]).await;
    system.run(&["log", "import", "--restore", system.write_lines("log.jsonl", &records)]).await;
    system
}

#[tokio::test]
async fn a_restore_does_not_make_a_silent_source_look_alive() {
    let system = restored_with_arrivals([-5, -4, -3], "").await;
    let status = json_lines(&system.run(&["status", "--json"]).await).remove(0);
    let last: DateTime<Utc> = status["sources"][0]["last_event_at"].as_str().unwrap().parse().unwrap();
    assert_eq!((Utc::now() - last).num_days(), 3);
    system.spawn("engine").await.counted(r#"hookfold_source_silence_seconds{source="generic"} 259"#).await;
}

#[tokio::test]
async fn a_record_from_the_future_does_not_stop_retention() {
    let system = restored_with_arrivals([-5, 400, -3], "payloads.retention = '1s'").await;
    let _engine = system.spawn("engine").await;
    until("the last is reduced", async || system.export().await[2]["reduced"] == "retention").await;
}
