//! What an event asks of the servers, in counts that a busy machine does not change.

use futures_util::StreamExt;

use crate::{
    Corpus, Node, System,
    events::payment,
    meter::{Meter, Traffic},
    until, within_patience,
};

const EVENTS: usize = 300;
const LONE_EVENTS: usize = 20;

/// Each count under its name in `docs/performance.md`.
pub async fn of_servers(corpus: &Corpus) -> Vec<(&'static str, u64)> {
    // Or how much is written would depend on where batches end.
    let system = System::start("engine.batch_size = 1").await;
    system.execute("alter system set autovacuum = off").await;
    system.execute("select pg_reload_conf()").await;
    let meter = Meter::before(system.postgres.port).await;
    let url = system.postgres.url().replace(&format!(":{}/", system.postgres.port), &format!(":{}/", meter.port));
    system.set_variable("HOOKFOLD_POSTGRES__URL", &format!("{url}?sslmode=disable"));
    let mut node = system.spawn("serve").await;

    let empty_tables = table_bytes(&system).await;
    let wal_before = wal_bytes(&system).await;
    for number in 0..EVENTS {
        assert_eq!(node.post("stripe", corpus.event(number)).await.status(), 204);
    }
    system.settle().await;
    let wal = wal_bytes(&system).await - wal_before;
    let changes = system.value("select count(*) from hookfold.changes").await;
    until("every change is published", async || changes == system.message_count("HOOKFOLD_CHANGES").await).await;
    let log = stream_bytes(&system, "HOOKFOLD_EVENTS").await;
    let feed = stream_bytes(&system, "HOOKFOLD_CHANGES").await;
    let tables = table_bytes(&system).await - empty_tables;
    let Traffic { statements, round_trips } = of_lone_event(&system, &node, &meter).await;
    node.process.terminate();

    let each = |total: u64| total / EVENTS as u64;
    vec![
        ("Statements, for a lone event", statements),
        ("Round trips to Postgres, for a lone event", round_trips),
        ("Bytes of WAL", each(wal)),
        ("Bytes in tables and indexes", each(tables)),
        ("Bytes in the log", each(log)),
        ("Bytes in the feed's stream", each(feed)),
    ]
}

/// From its POST until its change is published. The least of several, since workers also ask by the clock.
async fn of_lone_event(system: &System, node: &Node, meter: &Meter) -> Traffic {
    let client = async_nats::connect(system.nats.url()).await.unwrap();
    let mut changes = client.subscribe("hookfold.changes.>").await.unwrap();
    client.flush().await.unwrap();
    let mut counts = Vec::new();
    for number in 0..LONE_EVENTS {
        meter.take();
        node.deliver("generic", [&payment(&format!("lone_{number}"), "captured", 0)]).await;
        within_patience("the change is published", changes.next()).await.unwrap();
        counts.push(meter.take());
    }
    counts.into_iter().min().unwrap()
}

async fn wal_bytes(system: &System) -> u64 {
    system.value("select (pg_current_wal_insert_lsn() - '0/0')::bigint").await.as_u64().unwrap()
}

/// Without the rows' old versions.
async fn table_bytes(system: &System) -> u64 {
    let tables = "from pg_stat_user_tables where schemaname = 'hookfold'";
    let names = system.value(&format!("select string_agg(relid::regclass::text, ', ') {tables}")).await;
    system.execute(&format!("vacuum full {}", names.as_str().unwrap())).await;
    system.value(&format!("select sum(pg_total_relation_size(relid))::bigint {tables}")).await.as_u64().unwrap()
}

async fn stream_bytes(system: &System, name: &str) -> u64 {
    system.jetstream().await.get_stream(name).await.unwrap().cached_info().state.bytes
}
