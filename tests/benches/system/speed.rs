//! hookfold beside its last release and the peers, by turns. An event counts when its row is committed.

use std::{ops::Range, time::Instant};

use hookfold_tests::{Corpus, Node, System};

use crate::{
    load::flood,
    measure::{Figures, committed, cpu_time, peak_mb, relayed},
    program::Program,
    restate, sync_engine,
};

const EVENTS: usize = 40_000;

pub async fn run(runs: usize) {
    let (corpus, mut figures) = (Corpus::generated(), Figures::default());
    println!("Events of {} bytes, {runs} runs", corpus.mean_bytes());
    for _ in 0..runs {
        sync_engine::measure(&corpus, &mut figures).await;
        restate::measure(&mut figures);
        for program in Program::all() {
            measure(&program, &corpus, &[256, 50], &mut figures).await;
        }
    }
    figures.print();
}

pub async fn flood_only(connections: usize) {
    measure(&Program::current(), &Corpus::generated(), &[connections], &mut Figures::default()).await;
}

async fn measure(program: &Program, corpus: &Corpus, connections: &[usize], figures: &mut Figures) {
    let system = program.start().await;
    let (ingest, engine) = (system.spawn("ingest").await, system.spawn("engine").await);
    let mut sent = 0;
    for &connections in connections {
        to_rows(program, (&system, &ingest), corpus, (connections, sent..sent + EVENTS), figures).await;
        sent += EVENTS;
    }
    let name = program.name;
    for (role, node) in [("ingest", &ingest), ("the engine", &engine)] {
        let each = cpu_time(node).as_secs_f64() * 1e6 / sent as f64;
        figures.note(&format!("{name}, CPU for an event in {role}, µs"), each);
        figures.note(&format!("{name}, memory of {role}, MB"), peak_mb(node.process.id()) as f64);
    }
    corpus.check(&system, sent).await;
}

pub async fn to_rows(
    Program { name, .. }: &Program,
    (system, ingest): (&System, &Node),
    corpus: &Corpus,
    (connections, numbers): (usize, Range<usize>),
    figures: &mut Figures,
) {
    let (started, count) = (Instant::now(), numbers.len());
    let answers = flood(&ingest.ingest, connections, numbers, |n| corpus.event(n)).await;
    committed(system).await;
    figures.note_rate(&format!("{name}, webhook to row, {connections} connections"), count, started);
    figures.note_time(&format!("{name}, p99 of the answer, {connections} connections"), answers, 99);
    // So that what follows starts on an idle system.
    relayed(system).await;
}
