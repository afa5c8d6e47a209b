//! What sales, entitlements and deadlines cost.

use std::time::{Duration, Instant};

use chrono::{DateTime, TimeDelta, Utc};
use futures_util::StreamExt;
use hookfold_tests::{Corpus, Node, System};
use serde_json::{Value, json};

use crate::{
    load::flood,
    measure::{Figures, committed, cpu_time, peak_mb, relayed},
};

const EVENTS: usize = 30_000;
const DECLARED: &str = "sales.shop.sources = ['stripe']\nentitlements.pro.sources = ['stripe']\n";
/// A row is due a day after its event.
pub const ORDERS: &str = "
    projections.orders = { types = ['order.*'], steps.placed = ['expired'], after.placed = { wait = '1d', to = 'expired' } }\n";

pub fn order_due_at(number: usize, due: DateTime<Utc>) -> Value {
    let id = format!("order-{number}");
    json!({"id": id, "type": "order.placed", "created": due - TimeDelta::days(1), "data": {"id": id}})
}

pub async fn run(runs: usize) {
    let (corpus, mut figures) = (Corpus::generated(), Figures::default());
    for _ in 0..runs {
        for (name, settings) in [("Nothing declared", ""), ("Sales and entitlements", DECLARED)] {
            let system = System::start(&format!("sources.stripe.live_since = 2020-01-01\n{settings}")).await;
            let nodes = [system.spawn("ingest").await, system.spawn("engine").await];
            to_rows(&system, &nodes, &corpus, 0, name, &mut figures).await;
            if !settings.is_empty() {
                let count =
                    "select (select count(*) from hookfold.sales) + (select count(*) from hookfold.entitlements)";
                figures.note("Their rows", system.value(count).await.as_f64().unwrap());
            }
        }
    }
    figures.print();
}

/// With none waiting, and then with so many.
pub async fn deadlines(waiting: usize) {
    let (corpus, mut figures) = (Corpus::generated(), Figures::default());
    let system = System::start(&format!("sources.generic.live_since = 2020-01-01{ORDERS}")).await;
    for (round, count) in [0, waiting].into_iter().enumerate() {
        let due = Utc::now() + TimeDelta::hours(12);
        if count > 0 {
            let lines = String::from_iter((0..count).map(|number| format!("{}\n", order_due_at(number, due))));
            let file = system.write("orders.jsonl", lines);
            let mut import = system.background(&mut system.command(&[
                "log",
                "import",
                "--source",
                "generic",
                file.to_str().unwrap(),
            ]));
            let _engine = system.spawn("engine").await;
            while import.exit_status().is_none() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            committed(&system).await;
            relayed(&system).await;
            assert_eq!(system.value("select count(*) from hookfold.orders where state = 'placed'").await, count);
        }
        let name = format!("{count} deadlines waiting");
        let nodes = [system.spawn("ingest").await, system.spawn("engine").await];
        for run in 0..3 {
            to_rows(&system, &nodes, &corpus, (round * 3 + run) * EVENTS, &name, &mut figures).await;
        }
        let delays = delays(&system, &nodes[0], waiting + round * 100).await;
        figures.note_time(&format!("{name}: from a deadline to its change, median"), delays.clone(), 50);
        figures.note_time(&format!("{name}: from a deadline to its change, longest"), delays, 100);
    }
    figures.print();
}

async fn to_rows(
    system: &System,
    [ingest, engine]: &[Node; 2],
    corpus: &Corpus,
    first: usize,
    name: &str,
    figures: &mut Figures,
) {
    let (started, cpu_before) = (Instant::now(), cpu_time(engine));
    flood(&ingest.ingest, 256, first..first + EVENTS, |number| corpus.event(number)).await;
    committed(system).await;
    figures.note_rate(&format!("{name}: webhook to row"), EVENTS, started);
    relayed(system).await;
    let micros = (cpu_time(engine) - cpu_before).as_secs_f64() * 1e6 / EVENTS as f64;
    figures.note(&format!("{name}: the engine's CPU for an event, µs"), micros);
    figures.note(&format!("{name}: the engine's memory, MB"), peak_mb(engine.process.id()) as f64);
}

/// For a hundred deadlines, each until a subscriber has its change.
async fn delays(system: &System, ingest: &Node, first: usize) -> Vec<Duration> {
    let client = async_nats::connect(system.nats.url()).await.unwrap();
    let mut changes = client.subscribe("hookfold.changes.generic.orders").await.unwrap();
    let start = Utc::now() + TimeDelta::seconds(3);
    let orders =
        (0..100).map(|number| order_due_at(first + number, start + TimeDelta::milliseconds(137) * number as i32));
    ingest.flood("generic", &Vec::from_iter(orders)).await;
    let mut delays = Vec::new();
    while delays.len() < 100 {
        let change: Value = serde_json::from_slice(&changes.next().await.unwrap().payload).unwrap();
        if change["data"]["state"] == "expired" {
            let due: DateTime<Utc> = change["data"]["row"]["state_since"].as_str().unwrap().parse().unwrap();
            delays.push((Utc::now() - due).to_std().unwrap());
        }
    }
    delays
}
