//! Benchmarks of the release binary on private servers. `scripts/bench` runs them.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod backlog;
mod corpus;
mod load;
mod measure;

const USAGE: &str = "\
scripts/bench backlog [EVENTS]   ingest alone, then the engine on that backlog, then both together";

#[tokio::main]
async fn main() {
    let args: Vec<_> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let events = args.get(1).map_or(100_000, |count| count.parse().expect("a number of events"));
    match args.first().map(String::as_str) {
        Some("backlog") => backlog::run(events).await,
        _ => println!("{USAGE}"),
    }
}
