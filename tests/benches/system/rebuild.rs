//! A rebuild beside `pg_restore` of its result, and what its merge costs the live engine.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    process::{Command, Stdio},
    thread::available_parallelism,
    time::{Duration, Instant},
};

use hookfold_servers::postgres_program;
use hookfold_tests::{Corpus, Node, System, events::payment};

use crate::{
    load::flood,
    measure::{Figures, committed, relayed, watch},
    program::Program,
};

const COPY: [&str; 3] = ["rebuild", "--into", "mine"];

/// More would only fill the disk.
const MAX_OFFLINE: usize = 100_000;

pub async fn run(events: usize, runs: usize) {
    let (corpus, mut figures) = (Corpus::generated(), Figures::default());
    for _ in 0..runs {
        for program in Program::all() {
            measure(&program, &corpus, events, &mut figures).await;
        }
    }
    figures.print();
}

async fn measure(program: &Program, corpus: &Corpus, events: usize, figures: &mut Figures) {
    let (system, name) = (program.start().await, program.name);
    let mut node = system.spawn("serve").await;
    flood(&node.ingest, 256, 0..events, |number| corpus.event(number)).await;
    committed(&system).await;
    relayed(&system).await;
    // Or autovacuum would do it during the first of the runs.
    system.execute("vacuum analyze").await;

    time(&system, &format!("{name}, rebuild --into"), &COPY, events, figures).await;
    restore(&system, &format!("{name}, pg_restore of that copy, with one job"), events, figures).await;
    time(&system, &format!("{name}, rebuild, with its merge"), &["rebuild"], events, figures).await;
    let pause = longest_wait_in_a_rebuild(&system, &node).await;
    figures.note(&format!("{name}, the longest wait for a row in a rebuild, ms"), pause.as_secs_f64() * 1000.0);
    let changes = system.value("select count(*) from hookfold.changes").await;
    relayed(&system).await;
    node.process.terminate().unwrap();
    system.lose_database().await;
    time(&system, &format!("{name}, rebuild, into an empty database"), &["rebuild"], events, figures).await;
    assert_eq!(system.value("select count(*) from hookfold.changes").await, changes);
    offline(program, &system, corpus, events.min(MAX_OFFLINE), figures);
}

/// Of a log that no engine has folded, so that a large one fits on the disk.
pub async fn copies(events: usize, runs: usize) {
    let (system, corpus, mut figures) = (System::start("").await, Corpus::generated(), Figures::default());
    system.spawn("engine").await.process.terminate();
    let ingest = system.spawn("ingest").await;
    flood(&ingest.ingest, 256, 0..events, |number| corpus.event(number)).await;
    drop(ingest);
    let every_core = format!("0-{}", available_parallelism().unwrap().get() - 1);
    for _ in 0..runs {
        for (name, cores) in [("On every core", every_core.as_str()), ("On one core", "0")] {
            confine(&system, cores);
            time(&system, name, &COPY, events, &mut figures).await;
            assert_eq!(system.value("select count(*) from mine.events").await, events);
            system.execute("drop schema mine cascade").await;
        }
    }
    figures.print();
}

/// Keeps both servers on these cores, and all that this process starts.
fn confine(system: &System, cores: &str) {
    let postgres = system.postgres.process.id();
    let helpers = fs::read_to_string(format!("/proc/{postgres}/task/{postgres}/children")).unwrap();
    let pin = |process: &str| {
        Command::new("taskset").args(["--all-tasks", "--pid", "--cpu-list", cores, process]).output().unwrap().status
    };
    for process in [std::process::id(), system.nats.process.id(), postgres] {
        assert!(pin(&process.to_string()).success(), "taskset failed");
    }
    // One of these may have ended meanwhile.
    for helper in helpers.split_whitespace() {
        pin(helper);
    }
}

async fn time(system: &System, name: &str, args: &[&str], events: usize, figures: &mut Figures) {
    system.execute("checkpoint").await;
    let started = Instant::now();
    let memory = watch(system, args).await;
    figures.note_rate(name, events, started);
    figures.note(&format!("{name}, MB"), memory as f64);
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

async fn restore(system: &System, name: &str, events: usize, figures: &mut Figures) {
    let (url, dump) = (system.postgres.url(), system.folder().join("dump"));
    let run = |program: &str, args: &[&str]| {
        assert!(Command::new(postgres_program(program).unwrap()).args(args).arg(&dump).status().unwrap().success());
    };
    run("pg_dump", &["--format=custom", "--compress=0", "--schema=mine", "--dbname", &url, "--file"]);
    system.execute("drop schema mine cascade").await;
    system.execute("checkpoint").await;
    let started = Instant::now();
    run("pg_restore", &["--dbname", &url]);
    figures.note_rate(name, events, started);
    system.execute("drop schema mine cascade").await;
}

fn offline(program: &Program, system: &System, corpus: &Corpus, events: usize, figures: &mut Figures) {
    let path = system.folder().join("events.jsonl");
    let mut file = BufWriter::new(File::create(&path).unwrap());
    for number in 0..events {
        writeln!(file, "{}", corpus.line(number)).unwrap();
    }
    file.flush().unwrap();
    let (mut fold, started) = (Command::new(&program.path), Instant::now());
    assert!(
        fold.args(["fold", "--provider", "stripe", "--json"])
            .arg(path)
            .stdout(Stdio::null())
            .status()
            .unwrap()
            .success()
    );
    figures.note_rate(&format!("{}, fold", program.name), events, started);
}
