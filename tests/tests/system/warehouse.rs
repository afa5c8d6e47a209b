//! An incremental copy by `row_version` misses nothing.

use hookfold_tests::{
    System,
    events::{generic, payment, purchase, refund},
    json_lines, until,
};
use serde_json::json;

/// Each with its key.
const TABLES: [(&str, &str); 8] = [
    ("payments", "source, id"),
    ("refunds", "source, id"),
    ("invoices", "source, id"),
    ("sales", "source, id"),
    ("notes", "source, id"),
    ("events", "source, event_id"),
    ("transitions", "source, kind, id, position"),
    ("movements", "source, payment_id, position"),
];
const SETTINGS: &str =
    "sales.shop.sources = ['generic']\nprojections.notes = { types = ['payment.*'], fields.name = '/metadata/name' }\n";

/// As the example's model does it. Returns how many payments it has read.
async fn refresh(system: &System) -> u64 {
    system.settle().await;
    let newer = |table| {
        format!("hookfold.{table} where row_version > (select coalesce(max(row_version), -1) from warehouse.{table})")
    };
    let mut read = None;
    for (table, key) in TABLES {
        system.execute(&format!("create table if not exists warehouse.{table} (like hookfold.{table})")).await;
        read = read.or(system.value(&format!("select count(*) from {}", newer(table))).await.as_u64());
        let model = format!(
            "create temporary table fresh as select * from {};
             delete from warehouse.{table} where ({key}) in (select {key} from fresh) or ({key}) not in (select {key} from hookfold.{table});
             insert into warehouse.{table} table fresh",
            newer(table)
        );
        system.execute(&model).await;
        let rows_in = async |schema| system.query(&format!("select * from {schema}.{table} order by {key}")).await;
        assert_eq!(rows_in("warehouse").await, rows_in("hookfold").await, "{table}");
    }
    read.unwrap()
}

#[tokio::test]
async fn no_late_event_correction_erasure_or_lost_database_slips_past_it() {
    let system = System::start(SETTINGS).await;
    system.execute("create schema warehouse").await;
    let mut node = system.spawn("serve").await;
    let data =
        json!({"id": "pay_1", "amount": 1000, "currency": "eur", "metadata": {"order_id": "o-1", "cart": "c-1"}});
    node.deliver(
        "generic",
        &[generic("payment.captured", 0, data), purchase("pay_2", "cus_2", "Ada"), payment("pay_3", "captured", 900)],
    )
    .await;
    assert_eq!([refresh(&system).await, refresh(&system).await], [3, 0]);

    node.deliver("generic", &[refund("pay_1", 5), payment("pay_3", "canceled", 1)]).await;
    assert_eq!(refresh(&system).await, 2);
    system.run(&["erase", "--source", "generic", "--customer", "cus_2", "--yes"]).await;
    assert_eq!(refresh(&system).await, 1);

    let corrected = format!("sources.generic.reference_key = 'cart'\n{SETTINGS}");
    system.reload(&node, &corrected).await;
    system.until_defined("generic", "reference_key", "cart").await;
    system.run(&["rebuild"]).await;
    assert_eq!(refresh(&system).await, 1);
    assert_eq!(system.column("select id from warehouse.sales").await, ["c-1"]);

    node.process.terminate();
    system.lose_database().await;
    system.run(&["migrate"]).await;
    system.spawn("ingest").await.deliver("generic", [&refund("pay_2", 6)]).await;
    let _node = system.spawn("serve").await;
    assert_eq!(refresh(&system).await, 3);
}

#[tokio::test]
async fn a_slow_rows_version_is_greater_than_those_committed_while_it_was_written() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&payment("pay_slow", "captured", 0)]).await;
    node.flood("generic", &Vec::from_iter((10..400).map(|number| refund("pay_slow", number)))).await;
    system.settle().await;

    // A late event among so many is left to the lane, which this holds up in the middle of its writes.
    let lock = system.hold("lock hookfold.held_changes in share mode").await;
    node.deliver("generic", [&refund("pay_slow", 1)]).await;
    let waits = "select count(*) from pg_locks where not granted and relation = 'hookfold.held_changes'::regclass";
    until("the lane waits", async || system.value(waits).await == 1).await;
    node.deliver("generic", [&payment("pay_quick", "captured", 0)]).await;
    until("the other is written", async || system.value("select count(*) from hookfold.payments").await == 2).await;
    drop(lock);
    system.settle().await;
    assert_eq!(system.column("select id from hookfold.payments order by row_version").await, ["pay_quick", "pay_slow"]);
}

#[tokio::test]
async fn every_table_of_rows_has_it_and_no_row_elsewhere_shows_it() {
    let system = System::start(&format!("entitlements.pro.sources = ['generic']\n{SETTINGS}")).await;
    let sql = "select table_name from information_schema.columns where table_schema = 'hookfold' and column_name = 'row_version'";
    let have_it = system.column(sql).await;
    let tables = "payments refunds disputes subscriptions invoices checkouts payouts balance_entries sales entitlements notes \
                  events transitions movements invoice_lines collection_pauses subscription_history";
    tables.split(' ').for_each(|table| assert!(have_it.contains(&table.into()), "{table}"));

    let node = system.spawn("serve").await;
    node.deliver("generic", [&purchase("pay_1", "cus_1", "Ada")]).await;
    let shown = [
        json!(system.feed().await),
        node.json("/v1/payments").await,
        json!(json_lines(&system.run(&["show", "pay_1", "--json"]).await)),
    ];
    assert!(!json!(shown).to_string().contains("row_version"));
    system.run(&["rebuild", "--check"]).await;
}

#[tokio::test]
async fn a_reader_may_read_copies_from_before_and_after_its_grant() {
    let system = System::start("").await;
    system.execute("create role analyst").await;
    system.run(&["rebuild", "--into", "earlier"]).await;
    system.run(&["migrate", "--grant-read", "analyst"]).await;
    system.run(&["rebuild", "--into", "later"]).await;
    system.execute("set role analyst; table earlier.payments; table later.payments; table later.money_by_day").await;
}
