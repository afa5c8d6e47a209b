//! What a service sees: how soon a change arrives, and what waiting and not reading cost.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use async_nats::jetstream::consumer::pull;
use futures_util::{StreamExt, future::join_all};
use hookfold_tests::{Corpus, System, events::payment};
use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::{sleep, timeout},
};

use crate::{
    load::{flood, paced},
    measure::{committed, percentile},
};

pub async fn run() {
    let (system, corpus) = (System::start("").await, Corpus::generated());
    let (ingest, engine) = (system.spawn("ingest").await, system.spawn("engine").await);
    let config = pull::Config { durable_name: Some("bench".into()), ..Default::default() };
    let consumer = system.jetstream().await.create_consumer_on_stream(config, "HOOKFOLD_CHANGES").await.unwrap();
    let mut messages = consumer.messages().await.unwrap();
    let listen = async {
        let mut heard = HashMap::new();
        while let Ok(Some(Ok(message))) = timeout(Duration::from_secs(2), messages.next()).await {
            let change: Value = serde_json::from_slice(&message.payload).unwrap();
            heard.entry(change["data"]["event_id"].as_str().unwrap().to_owned()).or_insert(Instant::now());
            message.ack().await.unwrap();
        }
        heard
    };
    let (sent, heard) = tokio::join!(paced(&ingest.ingest, 200, 0..6000, |n| corpus.event(n)), listen);
    let id_of = |n| serde_json::from_str::<Value>(&corpus.event(n)).unwrap()["id"].as_str().unwrap().to_owned();
    let delays: Vec<_> = sent.iter().filter_map(|it| Some(*heard.get(&id_of(it.number))? - it.due)).collect();
    let (count, median, p99) = (delays.len(), percentile(delays.clone(), 50), percentile(delays, 99));
    println!("POST to subscriber at 200/s, {count} events with a change: median {median:.1?}, p99 {p99:.1?}");

    let resident = || engine.memory_mb("VmRSS:");
    let ask = async |path: String, headers: &str| {
        let mut connection = TcpStream::connect(engine.admin.trim_start_matches("http://")).await.unwrap();
        connection
            .write_all(format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n").as_bytes())
            .await
            .unwrap();
        connection
    };
    let (before, mut waiters) = (resident(), Vec::new());
    for n in 0..2000 {
        waiters.push(ask(format!("/v1/payments/generic/pay_{n}?wait_for=captured&timeout=60s"), "").await);
    }
    sleep(Duration::from_secs(8)).await;
    let busy = "select count(*) from pg_stat_activity where application_name = 'hookfold' and state <> 'idle'";
    println!("2,000 waiters: {} MB more, {} busy connections", resident() - before, system.value(busy).await);
    for n in 0..2000 {
        ingest.deliver("generic", [&payment(&format!("pay_{n}"), "captured", 0)]).await;
    }
    join_all(waiters.iter_mut().map(async |connection| {
        let mut status = [0; 12];
        connection.read_exact(&mut status).await.unwrap();
        assert_eq!(&status, b"HTTP/1.1 200");
    }))
    .await;

    flood(&ingest.ingest, 64, 6000..50_000, |n| corpus.event(n)).await;
    committed(&system).await;
    let before = resident();
    let _unread = join_all((0..20).map(|_| ask("/v1/changes".into(), "Accept: text/event-stream\r\n"))).await;
    sleep(Duration::from_secs(10)).await;
    let size = system.value("select sum(length(to_json(it)::text)) >> 20 from hookfold.changes it").await;
    println!("20 streams that nobody reads, of {size} MB each: {} MB more", resident().saturating_sub(before));
}
