//! A rebuild beside `pg_restore` of its result, and what its merge costs the live engine.

use std::{
    fs::File,
    io::{BufWriter, Write},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use hookfold_servers::postgres_program;
use hookfold_tests::{Node, System, events::payment, under_test};
use serde_json::Value;

use crate::{
    corpus::Corpus,
    load::flood,
    measure::{Figures, committed, relayed, watch},
};

/// More would only fill the disk.
const MAX_OFFLINE: usize = 100_000;

pub async fn run(events: usize) {
    let (system, corpus, mut figures) = (System::start("").await, Corpus::new(), Figures::default());
    let mut node = system.spawn("serve").await;
    flood(&node.ingest, 256, 0..events, |number| corpus.event(number)).await;
    committed(&system).await;
    relayed(&system).await;
    crate::scale::note_bytes(&system, events, &mut figures).await;

    let mut time = async |name: &str, args: &[&str]| {
        system.execute("checkpoint").await;
        let started = Instant::now();
        let memory = watch(&system, args).await;
        figures.note_rate(name, events, started);
        figures.note(&format!("{name}, MB"), memory as f64);
    };
    time("rebuild --into", &["rebuild", "--into", "mine"]).await;
    time("rebuild, with its merge", &["rebuild"]).await;
    let pause = longest_wait_in_a_rebuild(&system, &node).await;
    node.process.terminate().unwrap();
    system.lose_database().await;
    time("rebuild, into an empty database", &["rebuild"]).await;

    figures.note("The longest wait for a row during a rebuild, ms", pause.as_secs_f64() * 1000.0);
    restore(&system, events, &mut figures).await;
    offline(&system, &corpus, events.min(MAX_OFFLINE), &mut figures);
    figures.print();
}

/// A few rows differ.
async fn longest_wait_in_a_rebuild(system: &System, node: &Node) -> Duration {
    system
        .execute("update hookfold.payments set amount = 1 where id in (select id from hookfold.payments limit 100)")
        .await;
    let mut rebuild = system.background(&mut system.command(&["rebuild"]));
    let mut longest = Duration::ZERO;
    for number in 0.. {
        if rebuild.exit_status().is_some() {
            break;
        }
        let started = Instant::now();
        node.deliver("generic", [&payment(&format!("probe_{number}"), "captured", 0)]).await;
        node.json(&format!("/v1/payments/generic/probe_{number}?wait_for=captured&timeout=60s")).await;
        longest = longest.max(started.elapsed());
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    assert!(rebuild.log().contains("changed 100 in payments"), "{}", rebuild.log());
    longest
}

async fn restore(system: &System, events: usize, figures: &mut Figures) {
    let (url, dump) = (system.postgres.url(), system.folder().join("dump"));
    let run = |program: &str, args: &[&str]| {
        assert!(Command::new(postgres_program(program).unwrap()).args(args).arg(&dump).status().unwrap().success());
    };
    run("pg_dump", &["--format=custom", "--compress=0", "--schema=mine", "--dbname", &url, "--file"]);
    system.execute("drop schema mine cascade").await;
    system.execute("checkpoint").await;
    let started = Instant::now();
    run("pg_restore", &["--dbname", &url]);
    figures.note_rate("pg_restore of the copy, with one job", events, started);
}

fn offline(system: &System, corpus: &Corpus, events: usize, figures: &mut Figures) {
    let path = system.folder().join("events.jsonl");
    let mut file = BufWriter::new(File::create(&path).unwrap());
    for number in 0..events {
        writeln!(file, "{}", serde_json::from_str::<Value>(&corpus.event(number)).unwrap()).unwrap();
    }
    file.flush().unwrap();
    let (mut fold, started) = (Command::new(under_test()), Instant::now());
    assert!(
        fold.args(["fold", "--provider", "stripe", "--json"])
            .arg(path)
            .stdout(Stdio::null())
            .status()
            .unwrap()
            .success()
    );
    figures.note_rate("fold", events, started);
}
