//! The work for an event does not grow with the tables. It is counted in rows read, and not timed.

use std::ops::Range;

use hookfold_machines::Kind;
use hookfold_tests::{Node, System, events::histories, json_lines, until};
use serde_json::json;

const MONEY: &str = include_str!("../../../examples/money.jsonl");
const FILLER_ROWS: u64 = 20_000;
const OTHER_TABLES: [&str; 9] = [
    "events",
    "facts",
    "transitions",
    "movements",
    "subscription_history",
    "collection_pauses",
    "invoice_lines",
    "milestones",
    "changes",
];

fn tables() -> impl Iterator<Item = &'static str> {
    Kind::BUILT_IN.iter().map(|kind| kind.table()).chain(OTHER_TABLES)
}

/// Backwards, so that verdicts change and rows are removed too.
async fn deliver(system: &System, node: &Node, seeds: Range<u64>) {
    node.deliver("stripe", histories(seeds).events.iter().rev()).await;
    system.feed().await;
}

/// Copies of one row under other keys, which no event concerns.
fn filler(table: &str) -> String {
    format!(
        "insert into hookfold.{table}
         select copy.* from (select it from hookfold.{table} it limit 1) one, generate_series(1, {FILLER_ROWS}) n, md5(n::text) key,
           json_populate_record(it, json_build_object(
             'id', key, 'event_id', key, 'object_id', key, 'parent_id', key, 'payment_id', key, 'subscription_id', key,
             'invoice_id', key, 'sequence', -n, 'version', -n)) copy;"
    )
}

#[tokio::test]
async fn plans_that_were_made_for_empty_tables_scan_no_full_one() {
    grow_after_analysing(0..0).await;
}

#[tokio::test]
async fn nor_do_plans_that_were_made_for_a_few_rows() {
    grow_after_analysing(100..101).await;
}

async fn grow_after_analysing(first_seeds: Range<u64>) {
    let system = System::start("engine.batch_size = 1").await;
    let mut node = system.spawn("serve").await;
    deliver(&system, &node, first_seeds).await;
    // Postgres sees them as they are now, and never learns better.
    for table in tables() {
        system
            .execute(&format!("alter table hookfold.{table} set (autovacuum_enabled = off); analyze hookfold.{table}"))
            .await;
    }
    node.deliver("generic", &json_lines(MONEY)).await;
    deliver(&system, &node, 0..20).await;
    system.execute(&tables().map(filler).collect::<String>()).await;
    // Autovacuum does this, and changes no statistics by it.
    system.execute("select brin_summarize_new_values('hookfold.events_received_at_idx')").await;
    system.execute("select pg_stat_reset()").await;

    let again = MONEY.replace("\"money_", "\"again_").replace("inv_", "bill_");
    node.deliver("generic", &json_lines(&again)).await;
    deliver(&system, &node, 20..40).await;
    // The engine asks the same every ten seconds.
    system.run(&["status"]).await;
    node.process.terminate().unwrap();
    // Retention makes its round once a minute, and when an engine starts.
    let mut node = system.spawn("serve").await;
    let searches = "
        select seq_scan + by_time.idx_scan from pg_stat_user_tables join pg_stat_user_indexes by_time using (relname)
        where indexrelname = 'events_received_at_idx'";
    until("retention has looked for old events", async || system.value(searches).await != 0).await;
    node.process.terminate().unwrap();
    let others = "select count(*) from pg_stat_activity where application_name = 'hookfold'";
    until("its statistics are in", async || system.value(others).await == 0).await;
    let reads = "
        select relname, seq_tup_read + sum(idx_tup_read) as rows
        from pg_stat_user_tables join pg_stat_user_indexes using (relname) group by relname, seq_tup_read";
    let (reads, total) =
        (system.query(reads).await, system.value(&format!("select sum(rows) from ({reads}) it")).await);
    assert!((1000..FILLER_ROWS).contains(&total.as_u64().unwrap()), "{}", json!(reads));
}
