//! An empty database is filled in bulk, and gets what the batch loop would give it.

use std::collections::BTreeMap;

use hookfold_tests::{
    Receiver, System,
    api::settings,
    events::{generic, histories, payment, purchase, refund, unreadable},
    scenario::shuffled,
    until,
};
use serde_json::{Value, json};

const ORDERS: &str = "
    projections.orders.types = ['order.*']
    projections.orders.steps = { placed = ['packed', 'stopped'], packed = ['shipped'] }
";

/// With a trigger on its tables, a database is filled by the batch loop.
const TRIGGER: &str = "create trigger mine before update on hookfold.payouts for each row execute function suppress_redundant_updates_trigger()";

/// A load in bulk makes its indexes anew, and one that is given up also empties its tables.
const WAS_IN_BULK: &str = "
    select 'hookfold.events_pkey'::regclass::oid > 'hookfold.awaited_rows'::regclass::oid and relfilenode = oid
    from pg_class where oid = 'hookfold.events'::regclass";

/// Every table, without what depends on the time, or on where batches end.
async fn tables(system: &System) -> BTreeMap<String, Vec<Value>> {
    let mut tables = BTreeMap::new();
    for name in system.column("select tablename from pg_tables where schemaname = 'hookfold'").await {
        let name = name.as_str().unwrap();
        let rows = match name {
            "migrations" | "changes_pruned" => continue,
            "checkpoint" => "select sequence, fingerprint, derivation, loaded from hookfold.checkpoint".into(),
            "fetches" => "select id from hookfold.fetches".into(),
            "milestones" => "select * from hookfold.milestones where reached || announced <> '{}'".into(),
            _ => format!("select * from hookfold.{name}"),
        };
        tables.insert(name.into(), system.query(&format!("select * from ({rows}) it order by it::text")).await);
    }
    let indexes = "select indexdef from pg_indexes where schemaname = 'hookfold' order by 1";
    tables.insert("indexes".into(), system.column(indexes).await);
    tables
}

async fn recover(system: &System, prepare: &str) -> BTreeMap<String, Vec<Value>> {
    system.lose_database().await;
    system.run(&["migrate"]).await;
    system.execute(prepare).await;
    system.run(&["rebuild"]).await;
    tables(system).await
}

async fn assert_paths_agree(system: &System) -> BTreeMap<String, Vec<Value>> {
    let by_batches = recover(system, TRIGGER).await;
    assert_eq!(system.value(WAS_IN_BULK).await, false);
    let in_bulk = recover(system, "").await;
    assert_eq!(system.value(WAS_IN_BULK).await, true);
    for (name, rows) in &by_batches {
        let odd = rows.iter().zip(&in_bulk[name]).find(|(one, other)| one != other);
        assert_eq!((odd, rows.len()), (None, in_bulk[name].len()), "{name}");
    }
    in_bulk
}

#[tokio::test]
async fn every_table_is_what_batches_give_however_much_of_the_feed_is_left() {
    let system = System::start(&format!("{ORDERS}sources.stripe.live_since = 2026-01-02")).await;
    let node = system.spawn("serve").await;
    let order = |id: &str, step: &str, second| generic(&format!("order.{step}"), second, json!({"id": id}));
    let history = histories(0..25);
    let stripe = shuffled(&history.events, 1);
    let (older, newer) = stripe.split_at(stripe.len() / 2);

    node.flood("stripe", older.iter().copied()).await;
    // The capture is announced, and then retracted.
    node.deliver("generic", &[payment("undone", "captured", 5), payment("undone", "canceled", 0)]).await;
    node.deliver("generic", &[order("old", "placed", 0), unreadable("dead", ""), purchase("pay", "cus", "a name")])
        .await;
    // The last of them is far too late for a short pass.
    node.deliver("generic", [&payment("long", "captured", 0)]).await;
    node.flood("generic", &Vec::from_iter((2..280).map(|number| refund("long", number)))).await;
    node.deliver("generic", [&refund("long", 1)]).await;
    system.settle().await;
    system.run(&["erase", "--source", "generic", "--customer", "cus", "--yes"]).await;
    system.run(&["dead-letters", "dismiss", "--all"]).await;
    let old_changes = system.feed().await.len() as u64;
    node.flood("stripe", newer.iter().copied()).await;
    node.deliver("generic", &[order("old", "packed", 1), unreadable("dead too", ""), payment("last", "captured", 0)])
        .await;
    let feed = system.feed().await;
    let rows = system.rows().await;
    drop(node);

    let api = Receiver::start().await;
    system.configure(&format!("{ORDERS}sources.stripe.refetch = 'always'\n{}", settings("stripe", &api)));
    let whole = assert_paths_agree(&system).await;
    assert_eq!(whole["changes"].len(), feed.len());
    for table in ["fetches", "erasures", "dismissed_letters", "dead_letters", "orders", "billed_spans", "live_sources"]
    {
        assert!(!whole[table].is_empty(), "{table}");
    }

    let stream = system.jetstream().await.get_stream("HOOKFOLD_CHANGES").await.unwrap();
    stream.purge().sequence(old_changes + 1).await.unwrap();
    let trimmed = assert_paths_agree(&system).await;
    assert_eq!(trimmed["changes"].len() as u64, feed.len() as u64 - old_changes);
    assert_eq!(system.rows().await, rows);
    let undone = "select announced, retracted from hookfold.milestones where id = 'undone'";
    assert_eq!(system.query(undone).await, [json!({"announced": ["captured", "canceled"], "retracted": ["captured"]})]);
    let node = system.spawn("serve").await;
    assert_eq!(node.get("/v1/changes?after=0").await.status(), 410);
}

#[tokio::test]
async fn a_load_that_is_killed_is_begun_again_by_an_engine() {
    let system = System::start(ORDERS).await;
    let node = system.spawn("serve").await;
    node.flood("stripe", &histories(0..10).events).await;
    let feed = system.feed().await;
    drop(node);
    let expected = recover(&system, "").await;

    system.lose_database().await;
    system.run(&["migrate"]).await;
    // The load has dropped the indexes by the time that it comes to this table.
    let lock = system.hold("lock table hookfold.awaited_rows").await;
    let mut rebuild = system.background(&mut system.command(&["rebuild"]));
    system.until_a_query_waits("copy %awaited_rows%").await;
    rebuild.kill();
    drop(lock);
    assert_ne!(system.value("select count(*) from hookfold.changes").await, 0);
    assert_eq!(system.run(&["changes"]).await, "");
    system.run(&["migrate"]).await;

    let mut node = system.spawn_unready("serve");
    node.logged(&["was cut short"]).await;
    until("the load is over", async || {
        system.value("select loaded is null and sequence > 0 from hookfold.checkpoint").await == true
    })
    .await;
    assert_eq!(system.feed().await, feed);
    node.process.terminate();
    let recovered = tables(&system).await;
    for name in ["indexes", "changes", "milestones", "payments", "events", "facts"] {
        assert_eq!(recovered[name], expected[name], "{name}");
    }
}

#[tokio::test]
async fn batches_take_over_from_a_load_that_keeps_dying_or_that_a_reader_blocks() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    node.deliver("generic", &[payment("pay_1", "captured", 0), payment("pay_2", "captured", 0)]).await;
    system.feed().await;
    let rows = system.rows().await;
    drop(node);

    recover(&system, "update hookfold.checkpoint set loaded = 1, failed_loads = 2").await;
    assert_eq!((system.value(WAS_IN_BULK).await, system.rows().await), (false.into(), rows.clone()));

    system.lose_database().await;
    system.run(&["migrate"]).await;
    let _reader = system.hold("select from hookfold.payments").await;
    system.run(&["rebuild"]).await;
    assert_eq!((system.value(WAS_IN_BULK).await, system.rows().await), (false.into(), rows));
}

#[tokio::test]
async fn a_live_event_before_an_amendment_announces_no_state_from_before_its_machine() {
    let machine = |steps| format!("projections.orders = {{ types = ['order.*'], steps = {{ {steps} }} }}");
    let order = |step: &str, second| generic(&format!("order.{step}"), second, json!({"id": "old"}));
    for prepare in ["", TRIGGER] {
        let system = System::start(&machine("placed = ['shipped']")).await;
        let (ingest, mut engine) = (system.spawn("ingest").await, system.spawn("engine").await);
        ingest.deliver("generic", &[order("placed", 0), order("packed", 1), payment("pay", "captured", 0)]).await;
        system.feed().await;
        engine.process.terminate();

        // The row is then packed, which services were never told.
        system.configure(&machine("placed = ['packed'], packed = ['shipped']"));
        system.run(&["migrate"]).await;
        ingest.deliver("generic", [&order("shipped", 2)]).await;
        system.lose_database().await;
        system.run(&["migrate"]).await;
        system.execute(prepare).await;
        let _engine = system.spawn("engine").await;
        system.settle().await;
        let announced = "select unnest(first_reached) from hookfold.changes where kind = 'orders' order by version";
        assert_eq!(system.column(announced).await, ["placed", "shipped"], "{prepare}");
    }
}
