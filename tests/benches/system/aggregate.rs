//! The engine's CPU time as one payment or invoice gets ten and a hundred times the events.

use std::time::Duration;

use hookfold_tests::{
    System,
    events::{generic, refund, running_totals},
};
use serde_json::{Value, json};

use crate::measure::{committed, cpu_time};

const COUNTS: [i64; 3] = [200, 2000, 20_000];

#[derive(Debug, Clone, Copy)]
enum Arrival {
    /// Each is posted when the one before has been answered.
    Live,
    /// The engine starts when all are in the log. Its start counts too.
    Backlog,
}

pub async fn run() {
    println!("| Events | Arrival | {} |", COUNTS.map(|count| count.to_string()).join(" | "));
    measure("Refunds of one payment", "generic", refunds).await;
    measure("Running totals of one charge", "stripe", |count| running_totals("ch_1", count)).await;
    measure("Updates of one invoice", "generic", invoice_updates).await;
}

fn refunds(count: i64) -> Vec<Value> {
    (1..=count).map(|number| refund("large", number)).collect()
}

fn invoice_updates(count: i64) -> Vec<Value> {
    (1..=count).map(|number| generic("invoice.open", number, json!({"id": "in_1", "amount_due": number}))).collect()
}

async fn measure(name: &str, source: &str, events: fn(i64) -> Vec<Value>) {
    for arrival in [Arrival::Live, Arrival::Backlog] {
        let mut times = Vec::new();
        for count in COUNTS {
            let time = cpu_to_fold(source, &events(count), arrival).await;
            times.push(format!("{:.2} s", time.as_secs_f64()));
        }
        println!("| {name} | {arrival:?} | {} |", times.join(" | "));
    }
}

async fn cpu_to_fold(source: &str, events: &[Value], arrival: Arrival) -> Duration {
    let system = System::start("").await;
    let ingest = system.spawn("ingest").await;
    let (engine, before) = match arrival {
        Arrival::Live => {
            let engine = system.spawn("engine").await;
            let before = cpu_time(&engine);
            ingest.deliver(source, events).await;
            (engine, before)
        }
        Arrival::Backlog => {
            ingest.deliver(source, events).await;
            (system.spawn_unready("engine"), Duration::ZERO)
        }
    };
    committed(&system).await;
    let time = cpu_time(&engine) - before;
    assert_eq!(
        system.value("select count(*) from hookfold.events where outcome in ('applied', 'late')").await,
        events.len()
    );
    time
}
