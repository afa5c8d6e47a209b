//! Several of everything, and what must be refused.

use std::time::Duration;

use async_nats::jetstream::stream::{Config, DiscardPolicy, StorageType};
use hookfold_tests::{
    System,
    events::{histories, payment},
    scenario::check_rows,
    until,
};

#[tokio::test]
async fn a_short_game_day_loses_and_doubles_nothing() {
    let mut simulate = tokio::process::Command::new(env!("CARGO_BIN_EXE_simulate"));
    // It must not so much as read this.
    simulate.args(["--seed", "7", "--faults", "22"]).env("HOOKFOLD_NATS__URL", "nats://127.0.0.1:1");
    let output =
        tokio::time::timeout(Duration::from_mins(12), simulate.kill_on_drop(true).output()).await.unwrap().unwrap();
    let said = format!("{}{}", String::from_utf8_lossy(&output.stderr), String::from_utf8_lossy(&output.stdout));
    assert!(output.status.success() && said.matches("\nok ").count() == 10, "{said}");
}

#[tokio::test]
async fn a_standby_takes_over_and_a_leader_that_wakes_writes_nothing() {
    let system = System::start("").await;
    system.set_variable("RUST_LOG", "hookfold=debug");
    let (ingest, first) = (system.spawn("ingest").await, system.spawn("engine").await);
    first.logged(&["this engine is active"]).await;
    let mut second = system.spawn("engine").await;
    let deliver = async |id| {
        ingest.deliver("generic", [&payment(id, "captured", 0)]).await;
        system.settle().await;
    };
    deliver("pay_1").await;
    first.process.freeze();
    deliver("pay_2").await;
    first.process.thaw();
    first.logged(&["lost the lease"]).await;
    deliver("pay_3").await;
    second.process.kill();
    deliver("pay_4").await;

    first.logged(&["folded", "pay_4"]).await;
    assert_eq!(first.process.log().matches("\"folded\"").count(), 2);
    assert_eq!(
        system.feed().await.iter().map(|it| it["subject"].clone()).collect::<Vec<_>>(),
        ["pay_1", "pay_2", "pay_3", "pay_4"]
    );
}

#[tokio::test]
async fn roles_that_start_before_their_servers_wait_for_them() {
    let mut system = System::start("").await;
    system.nats.process.kill();
    system.postgres.crash();
    let node = system.spawn_unready("serve");
    let event = payment("pay_1", "captured", 0).to_string();
    assert_eq!(node.post("generic", &event).await.status(), 503);
    system.nats.restart().unwrap();
    until("ingest stores", async || node.post("generic", &event).await.status() == 204).await;
    system.postgres.restart().unwrap();
    assert_eq!(system.feed().await.len(), 1);
}

#[tokio::test]
async fn a_database_from_an_old_backup_catches_up_and_repeats_nothing() {
    let (system, history) = (System::start("").await, histories(0..10));
    let (before, after) = history.events.split_at(history.events.len() / 2);
    let node = system.spawn("serve").await;
    node.deliver("stripe", before).await;
    system.settle().await;
    let backup = system.dump().await;
    node.deliver("stripe", after).await;
    let feed = system.feed().await;
    drop(node);

    system.lose_database().await;
    system.execute(&backup).await;
    let node = system.spawn("serve").await;
    system.settle().await;
    check_rows(&history.rows, &system.rows().await).unwrap();
    node.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    assert_eq!(system.feed().await.split_last().unwrap().1, feed);
}

#[tokio::test]
async fn a_stream_that_could_lose_records_is_refused_with_the_way_out() {
    let system = System::start("admin.listen = '127.0.0.1:0'").await;
    let jetstream = system.jetstream().await;
    let safe = jetstream.get_stream("HOOKFOLD_EVENTS").await.unwrap().cached_info().config.clone();
    let cases = [
        (Config { max_age: Duration::from_hours(48), ..safe.clone() }, "--max-age=0"),
        (Config { max_bytes: 1 << 20, discard: DiscardPolicy::Old, ..safe.clone() }, "--discard=new"),
        (Config { storage: StorageType::Memory, ..safe }, "it is in memory"),
    ];
    for (config, advice) in cases {
        jetstream.delete_stream("HOOKFOLD_EVENTS").await.unwrap();
        jetstream.create_stream(config).await.unwrap();
        assert!(system.refusal(&["migrate"]).await.contains(advice));
        let ingest = system.spawn_unready("ingest");
        let refused = async || ingest.post("generic", "{}").await.status() == 503;
        until("ingest names the cause", async || refused().await && ingest.process.log().contains(advice)).await;
    }
    assert!(system.refusal(&["engine"]).await.contains("it is in memory"));
}

#[tokio::test]
async fn a_newer_schema_is_used_unless_it_is_marked_incompatible() {
    let system = System::start("admin.listen = '127.0.0.1:0'").await;
    let upgrade =
        "alter table hookfold.payments add later text; insert into hookfold.migrations values (999, 'later', 1)";
    system.execute(upgrade).await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    assert_eq!(system.feed().await.len(), 1);
    drop(node);
    system.execute("update hookfold.migrations set needs_version = 999 where version = 999").await;
    assert!(system.refusal(&["engine"]).await.contains("upgrade this one"));
}

#[tokio::test]
async fn streams_made_by_an_older_server_work_before_migrate_has_turned_batches_on() {
    let system = System::start("").await;
    let jetstream = system.jetstream().await;
    for name in ["HOOKFOLD_EVENTS", "HOOKFOLD_CHANGES"] {
        let config = jetstream.get_stream(name).await.unwrap().cached_info().config.clone();
        jetstream.update_stream(Config { allow_atomic_publish: false, ..config }).await.unwrap();
    }
    let ingest = system.spawn("ingest").await;
    let events: Vec<_> = (0..50).map(|n| payment(&format!("pay_{n}"), "captured", 0)).collect();
    futures_util::future::join_all(events.iter().map(|event| ingest.deliver("generic", [event]))).await;
    let _engine = system.spawn("engine").await;
    assert_eq!(system.feed().await.len(), 50);
    assert!(system.run(&["doctor"]).await.contains("syncs each event alone"));
}
