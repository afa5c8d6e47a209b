//! `send` and `show`, and the tables as an analyst meets them.

use hookfold_machines::{
    Kind,
    kind::{Column, ColumnType},
};
use hookfold_tests::{System, events::generic, json_lines};
use serde_json::json;

#[tokio::test]
async fn show_tells_the_story_of_what_send_sent() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/events/generic.jsonl");
    let send = ["send", "--url", &node.ingest, "--source", "generic", "--shuffle", "--repeat", "3", file];
    assert!(system.run(&send).await.contains("9 deliveries of 3 events"));
    let steering = generic("payment.captured", 0, json!({"id": "pay_2", "reference": "\u{1b}[2J"}));
    node.deliver("generic", [&steering, &generic("customer.updated", 0, json!({"id": "cus_1"}))]).await;
    system.settle().await;

    for name in ["pay_1", "order-1", "evt_2"] {
        let shown = json_lines(&system.run(&["show", name, "--json"]).await);
        assert_eq!((&shown[0]["id"], &shown[0]["state"]), (&json!("pay_1"), &json!("refunded")));
        assert_eq!(shown[0]["updated_at"], "2026-01-06T09:10:00Z");
        let events: Vec<_> = shown[0]["events"].as_array().unwrap().iter().map(|event| &event["event_id"]).collect();
        assert_eq!(events, ["evt_1", "evt_2", "evt_3"]);
    }
    assert!(system.run(&["show", "pay_2"]).await.contains(r"\u{1b}[2J"));
    assert!(system.run(&["show", "cus_1-customer.updated-0"]).await.contains("ignored"));
    assert!(system.refusal(&["show", "pay_9"]).await.contains("nothing is known as `pay_9`"));
}

#[tokio::test]
async fn a_live_source_needs_yes_and_ignores_test_events() {
    let system = System::start("sources.generic.livemode = true").await;
    let node = system.spawn("serve").await;
    system.write("event.json", generic("payment.captured", 0, json!({"id": "pay_1", "livemode": false})).to_string());
    let send = ["send", "--url", &node.ingest, "--source", "generic", "event.json", "--yes"];

    assert!(system.refusal(&send[..6]).await.contains("--yes"));
    assert_eq!(system.event_count().await, 0);
    system.run(&send).await;
    system.settle().await;
    assert_eq!(system.column("select reason from hookfold.events").await, ["other_mode"]);
}

#[tokio::test]
async fn every_public_column_has_a_comment() {
    let system = System::start("").await;
    let uncommented = "
        select relname || '.' || attname from pg_class join pg_attribute on attrelid = pg_class.oid
        where relnamespace = 'hookfold'::regnamespace and relkind in ('r', 'v') and attnum > 0 and attname <> 'only_row'
          and coalesce(obj_description(pg_class.oid), '') not like 'Internal%' and col_description(attrelid, attnum) is null";
    assert_eq!(system.column(uncommented).await, [""; 0]);
}

#[tokio::test]
async fn each_kinds_table_is_as_its_description_says() {
    let system = System::start("").await;
    for kind in Kind::BUILT_IN {
        let catalog = format!(
            "select concat(attname, ' ', format_type(atttypid, null), case when attnotnull then ' not null' end)
             from pg_attribute where attrelid = 'hookfold.{}'::regclass and attnum > 0 and not attisdropped
             order by attname",
            kind.table()
        );
        let mut described: Vec<_> = kind.description().columns().map(sql_definition).collect();
        described.push("row_version bigint not null".into());
        described.sort();
        assert_eq!(system.column(&catalog).await, described, "{kind}: its description and the migrations differ");
    }
}

fn sql_definition(column: &Column) -> String {
    let sql_type = match column.column_type {
        ColumnType::Money | ColumnType::SignedMoney | ColumnType::Count => "bigint",
        ColumnType::Exponent => "smallint",
        ColumnType::Boolean => "boolean",
        ColumnType::Time => "timestamp with time zone",
        ColumnType::Ids => "text[]",
        ColumnType::Items | ColumnType::Json => "jsonb",
        _ => "text",
    };
    format!("{} {sql_type}{}", column.name, if column.is_nullable() { "" } else { " not null" })
}

#[tokio::test]
async fn a_scenario_is_listed_printed_and_never_sent_to_a_live_source_unasked() {
    let system = System::start("sources.stripe.livemode = true\nsales.shop.sources = ['generic']").await;
    let node = system.spawn("serve").await;
    assert!(system.run(&["scenario"]).await.contains("failed-renewal"));
    assert!(system.refusal(&["scenario", "lost", "--provider", "stripe"]).await.contains("dispute-lost"));
    let order = ["--provider", "generic", "--reference", "order-7", "--amount", "500", "--currency", "jpy"];
    system.write("history.jsonl", system.run(&[&["scenario", "refunded"][..], &order].concat()).await);
    let send = |source| ["send", "--url", &node.ingest, "--source", source, "--shuffle", "history.jsonl"];
    assert!(system.refusal(&send("stripe")).await.contains("is live"));
    system.run(&send("generic")).await;
    system.settle().await;
    let sale = "select concat_ws(' ', id, state, amount_returned, currency, updated_at > now() - interval '1 hour') from hookfold.sales";
    assert_eq!(system.value(sale).await, "test:order-7 reversed 500 JPY t");

    // A source from before `livemode` was required. Nothing in Paddle's events says that they are made up.
    system.configure(&System::bare_source("paddle", "paddle"));
    system.write("history.jsonl", system.run(&["scenario", "paid", "--provider", "paddle"]).await);
    assert!(system.refusal(&send("paddle")).await.contains("`paddle` may be live"));
}
