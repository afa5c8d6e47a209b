//! What an event costs, in counts. Unlike a time, a count shows a small gain or loss in one run.

use std::{collections::HashMap, fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

use hookfold_tests::{Corpus, System, cost, under_test};

use crate::{load::flood, measure::relayed};

/// What is counted is the difference between these many events, so that starting and stopping do not count.
const FEW: usize = 500;
const MANY: usize = 2500;

/// Under callgrind, a larger batch would run out of time and be cut short.
const SETTINGS: &str = "engine.batch_size = 50";

#[derive(Clone, Copy)]
struct Work {
    instructions: u64,
    allocations: u64,
}

pub async fn run(samples: Option<&Path>) {
    let mut corpora = vec![("Generated", Corpus::generated())];
    corpora.extend(samples.map(|folder| ("Samples", Corpus::of_samples(&folder.join("stripe")))));
    for (name, corpus) in corpora {
        println!("\n| For an event | {name} |\n|---|---|");
        println!("| Bytes as posted | {} |", corpus.mean_bytes());
        let (few, many) = (work_of(&corpus, FEW).await, work_of(&corpus, MANY).await);
        for ((place, few), (_, many)) in few.into_iter().zip(many) {
            let each = |count: fn(Work) -> u64| (count(many) - count(few)) / (MANY - FEW) as u64;
            println!("| Instructions {place} | {} |", each(|it| it.instructions));
            println!("| Allocations {place} | {} |", each(|it| it.allocations));
        }
        for (name, count) in cost::of_servers(&corpus).await {
            println!("| {name} | {count} |");
        }
    }
}

async fn work_of(corpus: &Corpus, events: usize) -> [(&'static str, Work); 3] {
    let system = System::start(SETTINGS).await;
    // It gives the log its definitions.
    system.spawn("engine").await.process.terminate();
    let profile = system.folder().join("callgrind.out");
    let script = format!(
        "#!/bin/sh\nexec valgrind --quiet --tool=callgrind --callgrind-out-file={profile:?} {:?} \"$@\"\n",
        under_test()
    );
    let wrapper = system.write("callgrind", script);
    fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755)).unwrap();
    system.use_program(wrapper.clone());

    let mut ingest = system.spawn("ingest").await;
    flood(&ingest.ingest, 1, 0..events, |number| corpus.event(number)).await;
    ingest.process.terminate();
    let at_ingest = Work::in_profile(&profile);

    let mut engine = system.spawn_unready("engine");
    system.settle().await;
    relayed(&system).await;
    engine.process.terminate();
    let in_engine = Work::in_profile(&profile);

    let lines = system.write("events.jsonl", String::from_iter((0..events).map(|number| corpus.line(number) + "\n")));
    let folded = Command::new(wrapper).args(["fold", "--provider", "stripe", "--json"]).arg(lines).output().unwrap();
    assert!(!folded.stdout.is_empty(), "{}", String::from_utf8_lossy(&folded.stderr));
    [("at ingest", at_ingest), ("in the engine", in_engine), ("in `fold`", Work::in_profile(&profile))]
}

impl Work {
    /// Reads callgrind's format, and removes the file. A function is named once, as `(number) name`, and then only
    /// numbered. A call is a `cfn=` line with the callee, and then a `calls=` line.
    fn in_profile(path: &Path) -> Self {
        let profile = fs::read_to_string(path).expect("valgrind is installed");
        fs::remove_file(path).unwrap();
        let mut work = Self { instructions: 0, allocations: 0 };
        let mut names = HashMap::new();
        let (mut caller, mut callee) = ("", "");
        for (key, value) in profile.lines().filter_map(|line| line.split_once(['=', ':'])) {
            let (first, rest) = value.trim().split_once(' ').unwrap_or((value.trim(), ""));
            match key {
                "totals" => work.instructions = first.parse().unwrap(),
                "fn" => caller = names.entry(first).or_insert(rest),
                "cfn" => callee = names.entry(first).or_insert(rest),
                "calls" if is_of_mimalloc(callee) && callee.contains("alloc") && !is_of_mimalloc(caller) => {
                    work.allocations += first.parse::<u64>().unwrap();
                }
                _ => {}
            }
        }
        assert!(work.instructions > 0 && work.allocations > 0, "the profile has no counts");
        work
    }
}

fn is_of_mimalloc(function: &str) -> bool {
    function.trim_start_matches('_').starts_with("mi_")
}
