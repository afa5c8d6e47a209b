//! Benchmarks of the release binary on private servers. `scripts/bench` runs them.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod aggregate;
mod backfill;
mod burst;
mod ceilings;
mod cost;
mod decode;
mod derived;
mod isolation;
mod load;
mod measure;
mod npm;
mod projections;
mod program;
mod pushes;
mod rebuild;
mod reports;
mod restate;
mod scale;
mod speed;
mod stages;
mod subscribers;
mod sync_engine;

const USAGE: &str = "\
scripts/bench cost [SAMPLES]      instructions, allocations, statements and bytes for an event; needs valgrind
scripts/bench speed [RUNS]        webhook to row, beside the last release and two peers; needs npm, unshare and ip
scripts/bench stages [RUNS]       each stage by itself, beside the servers' ceilings
scripts/bench flood [CONNECTIONS] only hookfold, from webhook to row: the one to profile
scripts/bench rebuild [EVENTS] [RUNS]  each kind of rebuild beside pg_restore and the last release
scripts/bench copy [EVENTS] [RUNS]     only `rebuild --into`, with its memory, on every core and on one
scripts/bench scale [EVENTS]      with a tenth of them stored, and with all
scripts/bench reports [EVENTS]    each report on money, with the rows of so many events
scripts/bench burst               ten times the traffic with the engine away; then failover
scripts/bench isolation [WORDS]   another source's row and push, through huge rows and commands; or those with WORDS
scripts/bench aggregate           the engine's CPU as one payment or invoice grows
scripts/bench projections [RUNS]  the engine's CPU and memory with users' own projections
scripts/bench sales [RUNS]        from webhook to row, with and without sales and entitlements
scripts/bench deadlines [WAITING] the rate, memory, and a deadline's delay, while so many wait
scripts/bench subscribers         from POST to subscriber; the cost of waiters and of unread streams
scripts/bench pushes [RUNS]       the rate of pushes, beside the last release, which records no attempts
scripts/bench decode [FOLDER]     each provider's events: our own, or the files in FOLDER/PROVIDER
scripts/bench backfill [OBJECTS]  its memory";

#[tokio::main]
async fn main() {
    let args: Vec<_> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let number_at = |place: usize, default| args.get(place).map_or(default, |count| count.parse().expect("a number"));
    let number = |default| number_at(1, default);
    match args.first().map(String::as_str) {
        Some("aggregate") => aggregate::run().await,
        Some("backfill") => backfill::run(number(100_000)).await,
        Some("burst") => burst::run().await,
        Some("copy") => rebuild::copies(number(100_000), number_at(2, 5)).await,
        Some("cost") => cost::run(args.get(1).map(AsRef::as_ref)).await,
        Some("deadlines") => derived::deadlines(number(1_000_000)).await,
        Some("decode") => decode::run(args.get(1).map(AsRef::as_ref)),
        Some("flood") => speed::flood_only(number(256)).await,
        Some("isolation") => isolation::run(args.get(1).map_or("", String::as_str)).await,
        Some("projections") => projections::run(number(3)).await,
        Some("pushes") => pushes::run(number(9)).await,
        Some("rebuild") => rebuild::run(number(100_000), number_at(2, 5)).await,
        Some("reports") => reports::run(number(1_000_000)).await,
        Some(restate::ISOLATED) => restate::measure_here().await,
        Some("sales") => derived::run(number(5)).await,
        Some("scale") => scale::run(number(1_000_000)).await,
        Some("speed") => speed::run(number(5)).await,
        Some("stages") => stages::run(number(5)).await,
        Some("subscribers") => subscribers::run().await,
        _ => println!("{USAGE}"),
    }
}
