//! Rows follow the log's definitions, and no one's file can change or lose history.

use std::fs;

use async_nats::HeaderMap;
use hookfold_tests::{
    System,
    api::{intent, stripe_event},
    events::{START, generic, payment},
    providers::with,
    until,
};
use serde_json::{Value, json};

fn custom_source() -> String {
    System::custom_source("{ kind = 'payment', types = ['paid'], id = '/order', statuses.paid = 'captured' }")
}

/// With five orders of the custom source, and no engine any more.
async fn with_orders() -> System {
    let system = System::start(&custom_source()).await;
    let node = system.spawn("serve").await;
    let orders: Vec<_> = (0..5).map(|order| json!({"type": "paid", "at": START, "order": order})).collect();
    system.run(&["send", "--source", "acme", "--url", &node.ingest, system.write_lines("orders.jsonl", &orders)]).await;
    assert_eq!(system.feed().await.len(), 5);
    system
}

fn with_cart(id: &str) -> Value {
    generic("payment.captured", 0, json!({"id": id, "metadata": {"order_id": "order", "cart": "cart"}}))
}

async fn definition_count(system: &System) -> u64 {
    system.last_sequence().await - system.event_count().await
}

#[tokio::test]
async fn a_source_that_leaves_the_file_keeps_its_rows_and_takes_no_webhooks() {
    let system = with_orders().await;
    let before = (system.rows().await, system.feed().await);
    system.configure("");
    let node = system.spawn("serve").await;

    assert!(system.run(&["rebuild"]).await.contains("changed nothing"));
    assert_eq!((system.rows().await, system.feed().await), before);
    assert_eq!(node.http.post(format!("{}/webhooks/acme", node.ingest)).send().await.unwrap().status(), 404);
    assert_eq!(node.json("/v1/payments?source=acme").await["data"].as_array().unwrap().len(), 5);
}

#[tokio::test]
async fn retention_keeps_what_a_source_that_has_left_needs() {
    let system = with_orders().await;
    let rows = system.rows().await;
    system.configure("payloads.retention = '1s'");
    let node = system.spawn("serve").await;
    system.until_all_is_reduced().await;
    drop(node);

    system.lose_database().await;
    system.configure(&custom_source());
    system.run(&["rebuild"]).await;
    assert_eq!(system.rows().await, rows);
}

#[tokio::test]
async fn a_source_that_has_left_keeps_its_mode_and_its_reference_key() {
    let live = System::source("stripe_live", "stripe") + "sources.stripe_live.livemode = true\n";
    let system = System::start(&(live + "sources.stripe_live.reference_key = 'cart'")).await;
    let node = system.spawn("serve").await;
    let paid = |id, livemode: bool| {
        let object = with(intent(id, "succeeded"), json!({"livemode": livemode, "metadata": {"cart": "cart-1"}}));
        with(stripe_event("payment_intent.succeeded", START, object), json!({"livemode": livemode}))
    };
    node.deliver("stripe_live", &[paid("pi_live", true), paid("pi_test", false)]).await;
    let feed = system.feed().await;
    system.reload(&node, "").await;

    system.run(&["rebuild"]).await;
    let rows = system.query("select id, reference from hookfold.payments").await;
    assert_eq!((rows, system.feed().await), (vec![json!({"id": "pi_live", "reference": "cart-1"})], feed));
}

#[tokio::test]
async fn a_command_with_another_definition_is_refused_beside_an_engine_and_takes_over_without_one() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&with_cart("pay_1")]).await;
    system.settle().await;
    system.configure("sources.generic.reference_key = 'cart'\nsources.generic.live_since = 2020-01-01");
    let file = system.write_lines("events.jsonl", &[with_cart("pay_2")]);

    let writers: [&[&str]; 4] = [
        &["rebuild"],
        &["replay", "--source", "generic"],
        &["log", "import", "--source", "generic", file],
        &["erase", "--source", "generic", "--entity", "pay_1", "--yes"],
    ];
    for args in writers {
        let refusal = system.refusal(args).await;
        assert!(
            refusal.contains(r#"sources.generic.reference_key is "order_id" in the log, and "cart" here"#),
            "{refusal}"
        );
    }
    // These write nothing live, so they show what the file would do.
    assert!(system.refusal(&["rebuild", "--check"]).await.contains("1 row would differ"));
    system.run(&["rebuild", "--into", "mine"]).await;
    assert_eq!(system.column("select reference from mine.payments").await, ["cart"]);
    assert_eq!(system.column("select reference from hookfold.payments").await, ["order"]);

    drop(node);
    system.run(&["rebuild"]).await;
    assert_eq!(system.column("select reference from hookfold.payments").await, ["cart"]);
}

#[tokio::test]
async fn a_standby_whose_file_has_fallen_behind_folds_by_the_log_and_says_so() {
    let system = System::start("").await;
    let (ingest, mut active) = (system.spawn("ingest").await, system.spawn("engine").await);
    active.logged(&["this engine is active"]).await;
    let standby = system.spawn("engine").await;
    system.reload(&active, "sources.generic.reference_key = 'cart'").await;
    standby.logged(&["file has fallen behind", "reference_key"]).await;

    active.process.kill();
    ingest.deliver("generic", [&with_cart("pay_1")]).await;
    system.settle().await;
    assert_eq!(system.column("select reference from hookfold.payments").await, ["cart"]);
    assert_eq!(definition_count(&system).await, 2);
}

#[tokio::test]
async fn retention_keeps_what_an_earlier_definition_pointed_at() {
    let extra = "sources.generic.extra.channel = '/channel'\n";
    let system = System::start(extra).await;
    let node = system.spawn("serve").await;
    let event = generic("payment.captured", 0, json!({"id": "pay_1", "channel": "web", "email": "a@example.com"}));
    node.deliver("generic", [&event]).await;
    system.reload(&node, "payloads.retention = '1s'").await;
    until("it is reduced", async || !json!(system.export().await).to_string().contains("a@example.com")).await;
    drop(node);

    system.configure(extra);
    system.run(&["rebuild"]).await;
    assert_eq!(system.value("select extra from hookfold.payments").await, json!({"channel": "web"}));
}

#[tokio::test]
async fn a_source_that_the_log_never_had_a_definition_of_loses_nothing_unasked() {
    let mut system = with_orders().await;
    let rows = json!(system.query("select * from hookfold.payments").await);
    // The log and the tables as the first release left them.
    let mut records = system.export().await.split_off(1);
    (1..).zip(&mut records).for_each(|(sequence, record)| record["sequence"] = sequence.into());
    records.iter_mut().for_each(|record| drop(record.as_object_mut().unwrap().remove("release")));

    system.lose_nats("payloads.retention = '1s'");
    system.lose_database().await;
    system.run(&["migrate"]).await;
    system.run(&["log", "import", "--restore", system.write_lines("old.jsonl", &records)]).await;
    let node = system.spawn("serve").await;
    system.settle().await;
    let sql = format!(
        "insert into hookfold.payments select * from json_populate_recordset(json_populate_record(null::hookfold.payments, '{{\"row_version\": 0}}'), '{rows}')"
    );
    system.execute(&sql).await;

    node.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    until("later records are reduced", async || system.export().await.pop().unwrap()["reduced"] == "retention").await;
    assert_eq!(system.export().await[..5], records);
    let refusal = system.refusal(&["rebuild"]).await;
    assert!(refusal.contains("5 of acme") && refusal.contains("--yes"), "{refusal}");
    system.run(&["rebuild", "--yes"]).await;
    assert_eq!(system.column("select source from hookfold.payments").await, ["generic"]);
}

#[tokio::test]
async fn a_source_moves_to_another_path_and_a_redelivery_ships_nothing() {
    let system = System::start("nats.duplicate_window = '100ms'").await;
    let (node, event) = (system.spawn("serve").await, payment("pay_1", "captured", 0));
    node.deliver("generic", [&event]).await;
    let feed = system.feed().await;

    system.configure("sources.generic.path = 'generic-new'");
    let node = system.spawn("serve").await;
    assert_eq!(node.post("generic", event.to_string()).await.status(), 404);
    node.deliver("generic-new", [&event]).await;
    assert_eq!(system.feed().await, feed);
    assert_eq!(system.column("select source from hookfold.payments").await, ["generic"]);
}

#[tokio::test]
async fn doctor_warns_of_two_sources_that_receive_the_same_events() {
    let system = System::start(&System::source("generic_2", "generic")).await;
    let node = system.spawn("serve").await;
    for source in ["generic", "generic_2"] {
        node.deliver(source, [&payment("pay_1", "captured", 0)]).await;
    }
    system.settle().await;
    assert!(system.run(&["doctor"]).await.contains("generic and generic_2 have received 1 of the same events"));
}

#[tokio::test]
async fn a_later_releases_command_is_skipped_only_if_it_allows_that() {
    let system = System::start("").await;
    let mut node = system.spawn("serve").await;
    system.run(&["rebuild"]).await;
    let jetstream = system.jetstream().await;
    let stream = jetstream.get_stream("HOOKFOLD_EVENTS").await.unwrap();
    let model = stream.get_raw_message(system.last_sequence().await).await.unwrap();
    let append = async |body: Value| {
        let mut headers = HeaderMap::new();
        for (name, values) in model.headers.iter().filter(|(name, _)| !name.to_string().starts_with("Nats-")) {
            headers.insert(name.clone(), values[0].clone());
        }
        let sent = jetstream.publish_with_headers(model.subject.clone(), headers, body.to_string().into());
        sent.await.unwrap().await.unwrap();
    };

    append(json!({"command": "polish", "skippable": true})).await;
    node.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    system.until_row("pay_1").await;
    append(json!({"command": "polish"})).await;
    until("the engine stops", async || node.process.exit_status().is_some()).await;
    assert!(node.process.log().contains("only a newer hookfold knows; upgrade"));
}

#[tokio::test]
async fn an_engine_in_a_long_transaction_still_counts_as_active() {
    let system = System::start("sources.generic.live_since = 2020-01-01").await;
    let node = system.spawn("serve").await;
    let _obstacle = system.hold("lock table hookfold.payments").await;
    node.deliver("generic", [&with_cart("pay_1")]).await;
    let has_lapsed = "select held_until < now() from hookfold.checkpoint";
    until("its lease seems to have lapsed", async || system.value(has_lapsed).await == true).await;

    system.configure("sources.generic.live_since = 2021-01-01");
    assert!(system.refusal(&["rebuild"]).await.contains("differs from the log's definitions"));
    let file = fs::read_to_string(system.folder().join("hookfold.toml")).unwrap();
    system.write("hookfold.toml", file.replace("postgres.url", "# postgres.url"));
    let import = ["log", "import", "--source", "generic", system.write_lines("old.jsonl", &[with_cart("pay_2")])];
    assert!(system.refusal(&import).await.contains("differs from the log's definitions"));
}

#[tokio::test]
async fn a_strangers_message_among_the_definitions_is_only_a_dead_letter() {
    let system = System::start("").await;
    system.jetstream().await.publish("hookfold.events.definitions._", "hello".into()).await.unwrap().await.unwrap();
    let node = system.spawn("serve").await;
    node.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    system.until_row("pay_1").await;
    assert_eq!(system.column("select id from hookfold.dead_letters").await, ["event-1"]);
}
