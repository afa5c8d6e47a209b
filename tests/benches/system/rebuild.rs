//! A rebuild's rate and memory.

use std::time::{Duration, Instant};

use hookfold_tests::System;

use crate::{
    corpus::Corpus,
    load::flood,
    measure::{peak_mb, rate},
};

pub async fn run(count: usize) {
    let (system, corpus) = (System::start("").await, Corpus::new());
    flood(&system.spawn("ingest").await.ingest, 256, 0..count, |n| corpus.event(n)).await;
    for name in ["into an empty database", "over full tables, with the merge"] {
        let (started, mut peak) = (Instant::now(), 0);
        let mut rebuild = system.background(&mut system.command(&["rebuild"]));
        while rebuild.exit_status().is_none() {
            peak = peak.max(peak_mb(rebuild.id()));
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        assert!(rebuild.exit_status().unwrap().success(), "{}", rebuild.log());
        println!("rebuild of {count} events {name}: {}/s, {peak} MB", rate(count, started));
    }
    corpus.check(&system, count).await;
}
