//! Clocks and gauges.

use std::{
    fs,
    time::{Duration, Instant},
};

use hookfold_tests::System;

/// The most that the process has held in memory.
pub fn peak_mb(process: u32) -> u64 {
    status_mb(process, "VmHWM:")
}

pub fn status_mb(process: u32, field: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap_or("0");
    line.trim_end_matches("kB").trim().parse::<u64>().unwrap() / 1024
}

pub fn rate(count: usize, since: Instant) -> u64 {
    (count as f64 / since.elapsed().as_secs_f64()) as u64
}

pub fn percentile(mut times: Vec<Duration>, percent: usize) -> Duration {
    times.sort();
    times[(times.len() - 1) * percent / 100]
}

/// Waits until every record of the log is committed, on one connection, however long that takes.
pub async fn committed(system: &System) {
    let (last, mut db) = (system.last_sequence().await.cast_signed(), system.connect().await);
    let sql = "select sequence >= $1 from hookfold.checkpoint";
    while !sqlx::query_scalar::<_, bool>(sql).bind(last).fetch_one(&mut db).await.unwrap() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
