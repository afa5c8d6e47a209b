//! Benchmarks of the release binary on private servers. `scripts/bench` runs them.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod backfill;
mod backlog;
mod corpus;
mod decode;
mod load;
mod measure;
mod rebuild;
mod subscribers;

const USAGE: &str = "\
scripts/bench backlog [EVENTS]   ingest alone, then the engine on that backlog, then both together
scripts/bench decode [FOLDER]   each provider's events: our own, or the files in FOLDER/PROVIDER
scripts/bench backfill [OBJECTS] its memory
scripts/bench rebuild [EVENTS]   into an empty database, then over full tables
scripts/bench subscribers        from POST to subscriber; the cost of waiters and of unread streams";

#[tokio::main]
async fn main() {
    let args: Vec<_> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let events = || args.get(1).map_or(100_000, |count| count.parse().expect("a number of events"));
    match args.first().map(String::as_str) {
        Some("backlog") => backlog::run(events()).await,
        Some("backfill") => backfill::run(events()).await,
        Some("decode") => decode::run(args.get(1).map(AsRef::as_ref)),
        Some("rebuild") => rebuild::run(events()).await,
        Some("subscribers") => subscribers::run().await,
        _ => println!("{USAGE}"),
    }
}
