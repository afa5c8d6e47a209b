//! Ingest and the engine, each by itself and beside what the servers could do without them.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use futures_util::StreamExt;
use hookfold_tests::{Corpus, Node, System, events::generic};
use serde_json::json;

use crate::{
    ceilings,
    load::{Connection, flood},
    measure::{Figures, committed, relayed},
};

const EVENTS: usize = 40_000;

pub async fn run(runs: usize) {
    let (corpus, mut figures) = (Corpus::generated(), Figures::default());
    for _ in 0..runs {
        live(&corpus, &mut figures).await;
        backlog(&corpus, &mut figures).await;
    }
    figures.print();
}

async fn live(corpus: &Corpus, figures: &mut Figures) {
    let system = System::start("").await;
    let (ingest, _engine) = (system.spawn("ingest").await, system.spawn("engine").await);
    one_at_a_time(&system, &ingest, corpus, 0..300, figures).await;

    let started = Instant::now();
    flood(&ingest.ingest, 256, 0..30_000, |n| corpus.event(300 + n / 3000 * 100 + n % 100)).await;
    committed(&system).await;
    figures.note_rate("Deliveries in a storm of 30 for each event", 30_000, started);
    corpus.check(&system, 1300).await;
}

async fn one_at_a_time(system: &System, ingest: &Node, corpus: &Corpus, numbers: Range<usize>, figures: &mut Figures) {
    let client = async_nats::connect(system.nats.url()).await.unwrap();
    let (mut commits, raw) = (client.subscribe("hookfold.checkpoint").await.unwrap(), ceilings::stream(system).await);
    let (mut connection, [mut floors, mut answers, mut rows]) =
        (Connection::to(&ingest.ingest).await, [const { Vec::new() }; 3]);
    let pause = || tokio::time::sleep(Duration::from_millis(10));
    let mut last = system.last_sequence().await;
    for number in numbers {
        let (body, started) = (corpus.event(number), Instant::now());
        connection.ask("GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n").await;
        raw.publish("raw", body.clone().into()).await.unwrap().await.unwrap();
        floors.push(started.elapsed());
        pause().await;

        let started = Instant::now();
        answers.push(connection.post(&body).await);
        last += 1;
        while commits.next().await.unwrap().payload != last.to_string() {}
        rows.push(started.elapsed());
        pause().await;
    }
    figures.note_time("Idle: a raw publish and an HTTP round trip", floors, 50);
    figures.note_time("Idle: the answer", answers, 50);
    figures.note_time("Idle: until the row is committed", rows, 50);
}

async fn backlog(corpus: &Corpus, figures: &mut Figures) {
    let system = System::start("").await;
    let (ingest, started) = (system.spawn("ingest").await, Instant::now());
    flood(&ingest.ingest, 256, 0..EVENTS, |n| corpus.event(n)).await;
    figures.note_rate("Ingest alone", EVENTS, started);
    catch_up(&system, "Catching up", EVENTS, figures).await;
    corpus.check(&system, EVENTS).await;
    ceilings::measure(&system, corpus, EVENTS, figures).await;

    for length in [10, 10_000] {
        let step = |n: usize| {
            let data = json!({"id": format!("sub_{length}_{}", n / length), "currency": "eur", "monthly_amount": n});
            generic(if n.is_multiple_of(2) { "subscription.active" } else { "subscription.past_due" }, n as i64, data)
        };
        let lines: String = (0..10_000).map(|n| format!("{}\n", step(n))).collect();
        system.configure("sources.generic.live_since = 2020-01-01");
        system
            .run(&["log", "import", "--source", "generic", system.write("steps.jsonl", lines).to_str().unwrap()])
            .await;
        catch_up(&system, &format!("Catching up on subscriptions of {length} events"), 10_000, figures).await;
    }
}

async fn catch_up(system: &System, name: &str, count: usize, figures: &mut Figures) {
    let (started, _engine) = (Instant::now(), system.spawn_unready("engine"));
    committed(system).await;
    figures.note_rate(name, count, started);
    relayed(system).await;
}
