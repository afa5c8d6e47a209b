//! Postgres as it really is: with frozen clients, a wrong clock, failovers and locks.

use hookfold_tests::{
    Node, System,
    events::{generic, payment},
};
use serde_json::json;

/// An ingest node, the active engine, and a standby.
async fn three_nodes(system: &System) -> [Node; 3] {
    let (ingest, active) = (system.spawn("ingest").await, system.spawn("engine").await);
    active.logged(&["this engine is active"]).await;
    [ingest, active, system.spawn("engine").await]
}

#[tokio::test]
async fn a_leader_that_freezes_while_it_prunes_the_outbox_is_replaced() {
    let system = System::start("changes.retention = '1s'").await;
    let [ingest, active, _standby] = three_nodes(&system).await;
    let obstacle = system.hold("select from hookfold.changes_pruned for update").await;
    ingest.deliver("generic", &[payment("pay_1", "captured", 0), payment("pay_2", "captured", 0)]).await;
    system.until_a_query_waits("%changes_pruned%").await;
    active.process.freeze();
    drop(obstacle);

    ingest.deliver("generic", [&payment("pay_3", "captured", 0)]).await;
    system.until_row("pay_3").await;
}

#[tokio::test]
async fn a_leader_that_freezes_while_postgres_sends_it_megabytes_is_replaced() {
    let system = System::start("").await;
    let [ingest, active, _standby] = three_nodes(&system).await;
    let heavy =
        |second| generic("payment.pending", second, json!({"id": "pay_1", "metadata": {"a": "x".repeat(500_000)}}));
    ingest.deliver("generic", &(0..14).map(heavy).collect::<Vec<_>>()).await;
    system.settle().await;
    // So that the engine has to load them again.
    system.run(&["replay", "--event", heavy(0)["id"].as_str().unwrap()]).await;
    // Unlike a lock on the table, this stops the query only once all of it has been sent.
    let obstacle = system.hold("select pg_advisory_xact_lock(1)").await;
    let gate = "
        alter table hookfold.facts rename to facts_behind;
        create view hookfold.facts as select * from hookfold.facts_behind
          where (select pg_advisory_xact_lock_shared(1) is not null)";
    system.execute(gate).await;
    ingest.deliver("generic", [&payment("pay_1", "captured", 30)]).await;
    system.until_a_query_waits("%facts%").await;
    active.process.freeze();
    drop(obstacle);

    system.settle().await;
    assert_eq!(system.column("select state from hookfold.payments").await, ["captured"]);
}

#[tokio::test]
async fn a_lease_that_was_taken_by_a_fast_clock_does_not_outlast_its_term() {
    let system = System::start("").await;
    system.execute("update hookfold.checkpoint set holder = 'the dead', held_until = now() + interval '1 hour'").await;
    assert!(system.run(&["doctor"]).await.contains("none is active"));

    let node = system.spawn("serve").await;
    node.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    system.until_row("pay_1").await;
}

#[tokio::test]
async fn connections_that_have_turned_read_only_are_replaced() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    system.execute("alter role postgres set default_transaction_read_only = on").await;
    system.execute("select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'hookfold'").await;
    node.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    node.logged(&["read-only"]).await;
    node.wait_until_unready(&node.admin, "read-only").await;

    // From here on, only new connections can write.
    system.execute("begin read write; alter role postgres reset default_transaction_read_only; commit").await;
    system.until_row("pay_1").await;
    node.wait_until_ready(&node.admin).await;
}

#[tokio::test]
async fn every_engine_is_unready_while_a_lock_stalls_the_fold_and_names_it() {
    let system = System::start("").await;
    let [ingest, active, standby] = three_nodes(&system).await;
    let obstacle = system.hold("lock table hookfold.payments").await;
    ingest.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    for engine in [&active, &standby] {
        engine.wait_until_unready(&engine.admin, "lock").await;
    }

    drop(obstacle);
    for engine in [&active, &standby] {
        engine.wait_until_ready(&engine.admin).await;
    }
    system.until_row("pay_1").await;
}

#[tokio::test]
async fn a_row_that_cannot_be_read_is_not_called_an_outage() {
    let system = System::start("").await;
    system.spawn("ingest").await.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    system.run(&["rebuild"]).await;
    system.execute("update hookfold.events set outcome = 'spoiled'").await;

    let refusal = system.refusal(&["show", "pay_1"]).await;
    assert!(refusal.contains("cannot be read") && !refusal.contains("cannot be reached"), "{refusal}");
}
