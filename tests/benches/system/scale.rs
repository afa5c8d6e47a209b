//! Whether rates and memory hold as the tables grow.

use std::time::Instant;

use hookfold_tests::System;

use crate::{
    corpus::Corpus,
    measure::{Figures, peak_mb, watch},
    speed::to_rows,
};

const SAMPLE: usize = 30_000;

pub async fn run(count: usize) {
    let (system, corpus, mut stored) = (System::start("").await, Corpus::new(), 0);
    let (ingest, engine) = (system.spawn("ingest").await, system.spawn("engine").await);
    for size in [count / 10, count] {
        to_rows(&system, &ingest, &corpus, (256, stored..size), &mut Figures::default()).await;
        let (mut figures, end) = (Figures::default(), size + 3 * SAMPLE);
        for first in (size..end).step_by(SAMPLE) {
            to_rows(&system, &ingest, &corpus, (256, first..first + SAMPLE), &mut figures).await;
        }
        stored = end;
        corpus.check(&system, stored).await;
        figures.note("Ingest's memory, MB", peak_mb(ingest.process.id()) as f64);
        figures.note("The engine's memory, MB", peak_mb(engine.process.id()) as f64);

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
