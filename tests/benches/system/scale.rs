//! Whether rates and memory hold as the tables grow.

use std::time::Instant;

use hookfold_tests::{Corpus, Node, System};

use crate::{
    measure::{Figures, peak_mb, watch},
    program::Program,
    speed::to_rows,
};

const SAMPLE: usize = 30_000;

pub async fn run(count: usize) {
    let (system, corpus, mut stored) = (System::start("").await, Corpus::generated(), 0);
    let (ingest, engine) = (system.spawn("ingest").await, system.spawn("engine").await);
    for size in [count / 10, count] {
        to_rows(&Program::current(), (&system, &ingest), &corpus, (256, stored..size), &mut Figures::default()).await;
        let (mut figures, end) = (Figures::default(), size + 3 * SAMPLE);
        for first in (size..end).step_by(SAMPLE) {
            to_rows(&Program::current(), (&system, &ingest), &corpus, (256, first..first + SAMPLE), &mut figures).await;
        }
        stored = end;
        corpus.check(&system, stored).await;
        figures.note("Ingest's memory, MB", peak_mb(ingest.process.id()) as f64);
        figures.note("The engine's memory, MB", peak_mb(engine.process.id()) as f64);

        time_pages(&system, &engine, &mut figures).await;
        let (started, memory) = (Instant::now(), watch(&system, &["rebuild"]));
        figures.note("A rebuild's memory, MB", memory.await as f64);
        figures.note_rate("Rebuild, with the merge", stored, started);
        note_bytes(&system, stored, &mut figures).await;
        println!("With {size} events stored:");
        figures.print();
    }
}

async fn note_bytes(system: &System, events: usize, figures: &mut Figures) {
    let mut note =
        |name: &str, bytes: u64| figures.note(&format!("Bytes an event in {name}"), (bytes / events as u64) as f64);
    for name in ["HOOKFOLD_EVENTS", "HOOKFOLD_CHANGES"] {
        note(name, system.jetstream().await.get_stream(name).await.unwrap().cached_info().state.bytes);
    }
    for (name, which) in [("the outbox", "= 'changes'"), ("the other tables", "<> 'changes'")] {
        let sql = format!(
            "select sum(pg_total_relation_size(relid)) from pg_stat_user_tables where schemaname = 'hookfold' and relname {which}"
        );
        note(name, system.value(&sql).await.as_u64().unwrap());
    }
}

async fn time_pages(system: &System, engine: &Node, figures: &mut Figures) {
    let one = async |sql: &str| system.value(&format!("{sql} limit 1")).await.as_str().unwrap().to_owned();
    let pages = [
        ("overview", "/".into()),
        ("list", "/payments".into()),
        ("filtered list", "/payments?source=stripe&state=refunded".into()),
        ("search", format!("/search?q={}", one("select customer_id from hookfold.invoices").await)),
        ("payment", format!("/payments/stripe/{}", one("select payment_id from hookfold.refunds").await)),
        ("subscription", format!("/subscriptions/stripe/{}", one("select id from hookfold.subscriptions").await)),
    ];
    for (name, path) in pages {
        let mut times = Vec::new();
        for _ in 0..20 {
            let started = Instant::now();
            engine.get(&path).await.error_for_status().unwrap().bytes().await.unwrap();
            times.push(started.elapsed());
        }
        figures.note_time(&format!("Console, {name}, the slowest of 20"), times, 100);
    }
}
