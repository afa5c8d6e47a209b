//! How fast changes are pushed, and what it costs to record the attempts.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use axum::Router;
use hookfold_tests::{Corpus, PUSH_SECRET, System};
use tokio::{net::TcpListener, time::sleep};

use crate::{
    load::flood,
    measure::{Figures, committed, relayed},
    program::Program,
};

const EVENTS: usize = 40_000;

pub async fn run(runs: usize) {
    let taken = Arc::new(AtomicUsize::new(0));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let settings = format!(
        "destinations.bench = {{ url = 'http://{}', secrets = ['{PUSH_SECRET}'] }}",
        listener.local_addr().unwrap()
    );
    let count = taken.clone();
    let service = Router::new().fallback(async move |_: String| {
        count.fetch_add(1, Ordering::Relaxed);
        "ok"
    });
    tokio::spawn(async { axum::serve(listener, service).await.unwrap() });

    let corpus = Corpus::generated();
    let mut builds = Vec::new();
    for Program { name, path } in Program::all() {
        let system = System::unmigrated(&settings);
        system.use_program(path);
        system.run(&["migrate"]).await;
        let node = system.spawn("serve").await;
        flood(&node.ingest, 64, 0..EVENTS, |number| corpus.event(number)).await;
        committed(&system).await;
        relayed(&system).await;
        let changes = system.value("select count(*) from hookfold.changes").await.as_u64().unwrap() as usize;
        until_taken(&taken, changes).await;
        taken.store(0, Ordering::Relaxed);
        system.execute("vacuum analyze").await;
        builds.push((name, system, node, changes));
    }

    let mut figures = Figures::default();
    for _ in 0..runs {
        let mut rates = Vec::new();
        for (name, system, _, changes) in &builds {
            system.run(&["resend", "--destination", "bench", "--since", "1d", "--yes"]).await;
            // The command may end after the pushes have begun.
            until_taken(&taken, 1).await;
            let (before, started) = (taken.load(Ordering::Relaxed), Instant::now());
            until_taken(&taken, *changes).await;
            rates.push((changes - before) as f64 / started.elapsed().as_secs_f64());
            figures.note_rate(&format!("{name}, pushes"), changes - before, started);
            taken.store(0, Ordering::Relaxed);
        }
        if let [released, current] = *rates {
            figures.note("As a share of the last release's, %", 100.0 * current / released);
        }
    }
    figures.print();
}

async fn until_taken(taken: &AtomicUsize, count: usize) {
    while taken.load(Ordering::Relaxed) < count {
        sleep(Duration::from_millis(5)).await;
    }
}
