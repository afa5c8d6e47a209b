//! Postgres follows from the log, and a rebuild makes it so again.

use hookfold_tests::{
    System,
    events::{generic, histories, payment},
    json_lines,
    scenario::{check_rows, shuffled},
    until,
};
use serde_json::json;

#[tokio::test]
async fn an_unchanged_log_changes_nothing_under_live_traffic_and_with_the_engine_stopped() {
    let (system, history) = (System::start("").await, histories(0..40));
    let mut node = system.spawn("serve").await;
    let events = shuffled(&history.events, 1);
    let (early, late) = events.split_at(events.len() / 2);
    node.deliver("stripe", early.iter().copied()).await;
    system.settle().await;

    let (said, ()) = tokio::join!(system.run(&["rebuild"]), node.deliver("stripe", late.iter().copied()));
    assert!(said.contains("changed nothing"), "{said}");
    let feed = system.feed().await;
    check_rows(&history.rows, &system.rows().await).unwrap();
    assert!(feed.iter().all(|change| change["data"]["correction"] == false));

    node.process.terminate();
    let versions = "select xmin::text from hookfold.payments order by id";
    let before = system.column(versions).await;
    assert!(system.run(&["rebuild"]).await.contains("changed nothing"));
    assert_eq!(system.column(versions).await, before, "no row was even rewritten");
    assert_eq!(system.value("select count(*) from hookfold.changes").await, feed.len());
    assert_eq!(system.value("select count(*) from pg_namespace where nspname = 'hookfold_rebuild'").await, 0);
}

#[tokio::test]
async fn check_shows_what_is_wrong_and_rebuild_corrects_only_that() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    node.deliver("generic", &["pay_1", "pay_2", "pay_3"].map(|id| payment(id, "captured", 0))).await;
    let (heard, right) = (system.feed().await.len(), system.rows().await);
    system
        .execute(
            "create view public.mine as select id from hookfold.payments;
             create role reader; grant select on hookfold.payments to reader;
             update hookfold.payments set amount_captured = 7 where id = 'pay_1';
             delete from hookfold.payments where id = 'pay_2';
             delete from hookfold.movements where payment_id = 'pay_3'",
        )
        .await;
    let (wrong, end) = (system.rows().await, system.last_sequence().await);

    let check = system.output(&["rebuild", "--check", "--json"]).await;
    let differences = json_lines(str::from_utf8(&check.stdout).unwrap());
    assert_eq!(check.status.code(), Some(1));
    assert_eq!(differences[0]["columns"], json!({"amount_captured": {"before": 7, "after": 1000}}));
    assert_eq!((differences.len(), &differences[1]["change"]), (2, &json!("added")));
    assert_eq!((system.rows().await, system.last_sequence().await), (wrong, end));

    assert!(system.run(&["rebuild"]).await.contains("2 in payments"));
    assert_eq!(system.rows().await, right);
    assert_eq!(system.value("select count(*) from hookfold.movements").await, 3);
    let told = system.feed().await.split_off(heard);
    let told: Vec<_> =
        told.iter().map(|it| json!([it["subject"], it["data"]["correction"], it["data"]["first_reached"]])).collect();
    assert_eq!(told, [json!(["pay_1", true, []]), json!(["pay_2", true, []])]);
    assert_eq!(system.value("select count(*) from public.mine").await, 3);
    assert_eq!(system.value("select has_table_privilege('reader', 'hookfold.payments', 'select')").await, true);
    system.run(&["rebuild", "--check"]).await;
}

#[tokio::test]
async fn after_a_lost_database_services_hear_nothing_twice() {
    let (system, history) = (System::start("").await, histories(0..10));
    let mut node = system.spawn("serve").await;
    node.deliver("stripe", shuffled(&history.events, 2)).await;
    let (feed, rows) = (system.feed().await, system.rows().await);
    node.process.terminate();
    system.lose_database().await;

    assert!(system.run(&["rebuild"]).await.contains("Filled"));
    assert_eq!(system.rows().await, rows);
    system.spawn("ingest").await.deliver("generic", [&payment("pay_new", "captured", 0)]).await;
    let _engine = system.spawn("engine").await;
    let mut after = system.feed().await;
    assert_eq!(after.pop().unwrap()["subject"], "pay_new");
    assert_eq!(after, feed);
}

#[tokio::test]
async fn a_killed_rebuild_harms_nothing_and_one_that_would_drop_events_refuses() {
    let (system, history) = (System::start("engine.batch_size = 1").await, histories(0..30));
    let node = system.spawn("serve").await;
    node.deliver("stripe", &history.events).await;
    let (feed, rows) = (system.feed().await, system.rows().await);

    let mut rebuild = system.background(&mut system.command(&["rebuild"]));
    until("it is at work", async || {
        system.value("select to_regclass('hookfold_rebuild.events') is not null").await == true
            && system.value("select count(*) > 0 from hookfold_rebuild.events").await == true
    })
    .await;
    rebuild.kill();
    assert_eq!((system.feed().await, system.rows().await), (feed, rows));
    system.configure("");
    assert!(system.run(&["rebuild"]).await.contains("changed nothing"));

    system.execute("update hookfold.events set event_id = 'evt_only_here' where sequence = 2").await;
    assert!(system.refusal(&["rebuild"]).await.contains("in Postgres and not in the log"));
}

#[tokio::test]
async fn a_copy_shows_the_past_by_either_clock_and_only_reads_the_log() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&payment("pay_1", "refunded", 7200)]).await;
    let between = chrono::Utc::now().to_rfc3339();
    node.deliver("generic", &[payment("pay_1", "captured", 0), payment("pay_2", "captured", 7200)]).await;
    let (feed, end) = (system.feed().await, system.last_sequence().await);

    system.execute("create database analyst").await;
    let elsewhere = system.postgres.url().strip_suffix("postgres").unwrap().to_owned() + "analyst";
    assert!(system.run(&["rebuild", "--into", &elsewhere]).await.contains("Folded 4"));
    system.run(&["rebuild", "--into", "mine"]).await;
    assert_eq!(system.rows_in("mine").await, system.rows().await);

    let states = "select id || ' ' || state from mine.payments order by id";
    for (time, flags, state) in [("2026-01-01 01:00", &[][..], "captured"), (&between, &["--received"], "refunded")] {
        system.run(&[&["rebuild", "--into", "mine", "--until", time], flags].concat()).await;
        assert_eq!(system.column(states).await, [format!("pay_1 {state}")]);
        let shown = json_lines(&system.run(&[&["show", "pay_1", "--json", "--at", time], flags].concat()).await);
        assert_eq!((&shown[0]["state"], shown[0]["events"].as_array().unwrap().len()), (&json!(state), 1));
    }
    assert!(system.refusal(&["rebuild", "--into", "hookfold"]).await.contains("holds live tables"));
    assert_eq!((system.feed().await, system.last_sequence().await), (feed, end));
}

#[tokio::test]
async fn a_rebuild_fills_a_new_extra_field_for_all_history_and_announces_nothing() {
    let system = System::start("").await;
    let mut node = system.spawn("serve").await;
    let data = json!({"id": "pay_1", "amount": 5, "card": {"country": "DE"}});
    node.deliver("generic", [&generic("payment.captured", 0, data)]).await;
    system.settle().await;
    node.process.terminate();

    system.configure("sources.generic.extra = { country = '/card/country', absent = '/no/such' }");
    system.run(&["rebuild"]).await;
    assert_eq!(system.value("select extra from hookfold.payments").await, json!({"country": "DE"}));
    assert_eq!(system.value("select count(*) from hookfold.changes").await, 1);
}

#[tokio::test]
async fn a_rebuild_that_failed_after_its_comparison_does_not_stop_the_next() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    system.settle().await;
    // What such a rebuild leaves behind.
    system.run(&["rebuild", "--into", "hookfold_rebuild"]).await;
    system
        .execute(
            "create table hookfold_rebuild.differing_records (); create table hookfold_rebuild.differing_entities ()",
        )
        .await;

    assert!(system.run(&["rebuild"]).await.contains("changed nothing"));
}

/// An engine does so when it has filled a new projection.
#[tokio::test]
async fn a_rebuild_goes_on_if_the_scratch_tables_are_dropped_as_it_starts() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    system.settle().await;
    system.run(&["rebuild", "--into", "hookfold_rebuild"]).await;

    // The rebuild can see the tables, and cannot claim them.
    let mut dropper = system.hold("lock table hookfold_rebuild.checkpoint in exclusive mode").await;
    let (said, ()) = tokio::join!(system.run(&["rebuild"]), async {
        system.until_a_query_waits("%hookfold_rebuild%for update%").await;
        sqlx::raw_sql("drop schema hookfold_rebuild cascade; commit").execute(&mut dropper).await.unwrap();
    });
    assert!(said.contains("changed nothing"), "{said}");
}
