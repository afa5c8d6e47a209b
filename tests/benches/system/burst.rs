//! Ten times the usual traffic for a minute, with the engine away for half of it. Then how long a standby takes.

use std::time::{Duration, Instant};

use hookfold_tests::{Corpus, System};
use tokio::time::sleep;

use crate::{
    load::paced,
    measure::{committed, percentile},
};

const USUAL: usize = 200 * 10;
const BURST: usize = 2000 * 60;

pub async fn run() {
    let (system, corpus) = (System::start("").await, Corpus::generated());
    let (ingest, mut engine) = (system.spawn("ingest").await, system.spawn("engine").await);
    paced(&ingest.ingest, 200, 0..USUAL, |n| corpus.event(n)).await;

    let body = |n: usize| corpus.event(USUAL + n - n / 3 - if n % 3 == 2 { 500 } else { 0 });
    let outage = async {
        sleep(Duration::from_secs(30)).await;
        tokio::task::block_in_place(|| engine.process.terminate());
    };
    let (sent, ()) = tokio::join!(paced(&ingest.ingest, 2000, 0..BURST, body), outage);
    let (over, mut engine) = (Instant::now(), system.spawn_unready("engine"));
    committed(&system).await;
    let p99 = percentile(sent.iter().map(|it| it.answered - it.due).collect(), 99);
    println!(
        "{BURST} deliveries, none refused; p99 of the answer {p99:.1?}; the backlog was gone {:.1?} later",
        over.elapsed()
    );
    corpus.check(&system, USUAL + BURST / 3 * 2).await;

    for round in 0..5 {
        let standby = system.spawn("engine").await;
        engine.process.kill();
        let killed = Instant::now();
        ingest.post("stripe", corpus.event(BURST + round)).await;
        committed(&system).await;
        println!("a standby committed {:.1?} after the kill", killed.elapsed());
        engine = standby;
    }
}
