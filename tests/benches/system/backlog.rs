//! Each role's rate and memory when there is far more to do than it can hold.

use std::time::Instant;

use hookfold_tests::System;

use crate::{
    corpus::Corpus,
    load::flood,
    measure::{committed, peak_mb, percentile, rate},
};

pub async fn run(count: usize) {
    let (system, corpus) = (System::start("").await, Corpus::new());
    println!("{count} events of {} bytes, 256 connections", corpus.mean_bytes());

    let ingest = system.spawn("ingest").await;
    let started = Instant::now();
    let p99 = percentile(flood(&ingest.ingest, 256, 0..count, |n| corpus.event(n)).await, 99);
    println!("ingest alone: {}/s, p99 {p99:.0?}, {} MB", rate(count, started), peak_mb(ingest.process.id()));

    let started = Instant::now();
    let engine = system.spawn_unready("engine");
    committed(&system).await;
    println!("catching up: {}/s, {} MB", rate(count, started), peak_mb(engine.process.id()));

    let (started, more) = (Instant::now(), count.min(30_000));
    flood(&ingest.ingest, 256, count..count + more, |n| corpus.event(n)).await;
    committed(&system).await;
    println!("webhook to row: {}/s", rate(more, started));
    corpus.check(&system, count + more).await;
}
