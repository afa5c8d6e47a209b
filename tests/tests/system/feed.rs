//! The feed on NATS announces each state once.

use std::collections::BTreeSet;

use async_nats::jetstream::consumer::pull;
use futures_util::{StreamExt, stream};
use hookfold_tests::{
    START_TIME, System,
    events::{generic, histories, payment},
    feed::has_reached,
    json_lines,
    scenario::{self, shuffled},
    until, within_patience,
};
use serde_json::{Value, json};

#[tokio::test]
async fn each_captured_payment_is_announced_once_in_any_order_and_across_kills() {
    let scenarios = scenario::complete();
    let mut arrivals = scenario::arrivals(&scenarios, 3);
    // Whether a test is announced beside live events depends on which comes first.
    let has = |arrival: &scenario::Arrival, mode: bool| arrival.events.iter().any(|event| event["livemode"] == mode);
    arrivals.retain(|arrival| !(has(arrival, true) && has(arrival, false)));
    let live_since = arrivals.iter().map(|it| format!("sources.{}.live_since = 2000-01-01\n", it.source));
    let system = scenario::system_for(&arrivals, &(String::from_iter(live_since) + "engine.batch_size = 5")).await;
    let ingest = system.spawn("ingest").await;
    stream::iter(&arrivals).for_each_concurrent(8, |it| ingest.deliver(&it.source, it.events.iter().copied())).await;

    // With NATS frozen, the engine commits what it has read ahead and can publish none of it.
    let committed = async || system.value("select count(*) from hookfold.changes").await.as_u64().unwrap() as usize;
    let mut caught_between = false;
    for _ in 0..2 {
        let (before, mut engine) = (committed().await, system.spawn_unready("engine"));
        until("the engine is at work", async || committed().await > before).await;
        system.nats.process.freeze();
        let frozen_at = committed().await;
        until("more is committed", async || committed().await > frozen_at + 3).await;
        engine.process.kill();
        system.nats.process.thaw();
        caught_between |= system.published().await.len() < committed().await;
    }
    assert!(caught_between, "no kill fell between a commit and its publication");
    let _engine = system.spawn("engine").await;
    let feed = system.feed().await;

    let outbox =
        system.column("select version || '-' || ordinal from hookfold.changes order by version, ordinal").await;
    assert_eq!(feed.iter().map(|change| change["cursor"].clone()).collect::<Vec<_>>(), outbox);
    let announced = feed.iter().filter(|it| it["data"]["kind"] == "payment" && has_reached(it, "captured"));
    let mut announced: Vec<_> = announced.map(|it| format!("{} {}", it["data"]["source"], it["subject"])).collect();
    announced.sort();
    let captured =
        "select source, id from hookfold.payments where state in ('captured', 'partially_refunded', 'refunded')";
    let captured: BTreeSet<_> =
        system.query(captured).await.iter().map(|it| format!("{} {}", it["source"], it["id"])).collect();
    assert!(captured.len() > 20);
    assert_eq!(announced, Vec::from_iter(captured));
}

#[tokio::test]
async fn a_change_is_a_cloud_event_without_metadata() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    let mut subscription =
        system.jetstream().await.client().subscribe("hookfold.changes.generic.payment").await.unwrap();
    let data = json!({"id": "pay.1 é", "amount": 1000, "currency": "eur", "metadata": {"email": "a@example.com"}});
    node.deliver("generic", [&generic("payment.authorized", 0, data), &payment("pay.1 é", "captured", 1)]).await;

    let mut change = system.feed().await.pop().unwrap();
    assert!(change["time"].take().is_string());
    let row = change["data"]["row"].take();
    assert!(row["amount_captured"] == 1000 && row.get("metadata").is_none());
    let previous = json!({"state": "authorized", "provider_status": "authorized", "amount_captured": 0, "state_since": START_TIME, "updated_at": START_TIME});
    assert_eq!(
        change,
        json!({
            "specversion": "1.0", "id": "3:generic:payment:pay%2E1%20%C3%A9", "source": "/hookfold/sources/generic",
            "type": "hookfold.payment.changed", "subject": "pay.1 é", "time": null, "cursor": "3-1",
            "datacontenttype": "application/json",
            "data": {
                "source": "generic", "kind": "payment", "state": "captured", "first_reached": ["captured"], "retracted": [],
                "correction": false, "version": 3, "event_id": "pay.1 é-payment.captured-1", "row": null, "previous": previous,
            },
        })
    );
    assert!(within_patience("the subscriber hears", subscription.next()).await.is_some());
    assert_eq!(json_lines(&system.run(&["changes", "--json"]).await), system.feed().await);

    let follower = system.background(&mut system.command(&["changes", "--follow", "--reached", "refunded"]));
    node.deliver("generic", [&payment("pay.1 é", "refunded", 2)]).await;
    until("it is printed", async || follower.log().contains("pay.1 é: refunded; first reached refunded")).await;
    assert_eq!(follower.log().lines().count(), 1);
}

#[tokio::test]
async fn the_feed_is_the_same_for_any_batch_size_and_a_lost_database_repeats_nothing() {
    let system = System::start("").await;
    system.spawn("ingest").await.deliver("stripe", shuffled(&histories(0..20).events, 1)).await;
    let fold_afresh = async |batch_size| {
        system.configure(&format!("engine.batch_size = {batch_size}"));
        system.execute("drop schema hookfold cascade").await;
        system.run(&["migrate"]).await;
        system.spawn("serve").await
    };
    let node = fold_afresh(1).await;
    let one_by_one = system.feed().await;
    drop(node);

    for name in ["HOOKFOLD_CHANGES", "HOOKFOLD_POSITIONS"] {
        system.jetstream().await.delete_stream(name).await.unwrap();
    }
    let node = fold_afresh(1000).await;
    assert_eq!(system.feed().await, one_by_one);
    drop(node);

    fold_afresh(7).await.deliver("generic", [&payment("pay_new", "captured", 0)]).await;
    let _engine = system.spawn("engine").await;
    let mut feed = system.feed().await;
    assert_eq!(feed.pop().unwrap()["subject"], "pay_new");
    assert_eq!(feed, one_by_one);
}

#[tokio::test]
async fn the_relay_outlasts_an_outage_of_nats_and_a_change_of_any_size() {
    let mut system = System::start("").await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    system.nats.process.kill();
    system.nats.restart().unwrap();
    let next = payment("pay_2", "captured", 0).to_string();
    until("ingest stores again", async || node.post("generic", &next).await.status() == 204).await;
    // Each of these items grows twentyfold in its row.
    let huge = generic("subscription.active", 0, json!({"id": "sub_1", "items": vec![json!({}); 40_000]}));
    node.deliver("generic", [&huge]).await;

    let subjects: Vec<Value> = system.feed().await.iter().map(|change| change["subject"].clone()).collect();
    assert_eq!(subjects, ["pay_1", "pay_2", "sub_1"]);
}

#[tokio::test]
async fn with_live_since_a_refund_of_an_old_payment_announces_no_capture() {
    let system = System::start(&format!("sources.generic.live_since = {START_TIME}")).await;
    let node = system.spawn("serve").await;
    let old = json!({"id": "pay_old", "amount": 1000, "currency": "eur", "created_at": "2025-03-01T00:00:00Z"});
    node.deliver("generic", [&generic("payment.refunded", 60, old)]).await;
    assert_eq!(system.feed().await[0]["data"]["first_reached"], json!(["refunded"]));
}

#[tokio::test]
async fn retention_warns_of_a_consumer_and_an_old_cursor_is_an_error() {
    let system = System::start("changes.retention = '2s'").await;
    let config = pull::Config { durable_name: Some("sleeper".into()), ..Default::default() };
    system.jetstream().await.create_consumer_on_stream(config, "HOOKFOLD_CHANGES").await.unwrap();
    let node = system.spawn("serve").await;
    node.deliver("generic", &["pay_1", "pay_2", "pay_3"].map(|id| payment(id, "captured", 0))).await;
    system.settle().await;

    node.logged(&["WARN", "sleeper", "about to lose changes"]).await;
    until("the outbox is pruned", async || system.value("select count(*) from hookfold.changes").await == 0).await;
    assert_eq!(system.published().await.len(), 1);
    let answer = node.get("/v1/changes?after=3-1").await;
    assert_eq!(answer.status(), 410);
    assert!(answer.text().await.unwrap().contains("4-1"));

    // Or the next change might be dropped before it is read.
    drop(node);
    system.configure("");
    let node = system.spawn("serve").await;
    node.deliver("generic", [&payment("pay_4", "captured", 0)]).await;
    system.settle().await;
    assert_eq!(node.json("/v1/changes?after=4-1").await["data"][0]["subject"], "pay_4");
}
