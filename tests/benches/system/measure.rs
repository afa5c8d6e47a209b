//! Clocks and gauges.

use std::time::{Duration, Instant};

use hookfold_tests::{Node, System, status_mb};
use serde::{Deserialize, Serialize};

/// The most that the process has held in memory.
pub fn peak_mb(process: u32) -> u64 {
    status_mb(process, "VmHWM:")
}

/// User and system time. Linux counts them in hundredths of a second, in fields 14 and 15.
pub fn cpu_time(node: &Node) -> Duration {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", node.process.id())).unwrap();
    let ticks: u64 = stat.split(' ').skip(13).take(2).map(|field| field.parse::<u64>().unwrap()).sum();
    Duration::from_millis(ticks * 10)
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
    let can_park = sqlx::query_scalar("select to_regclass('hookfold.parked_objects') is not null");
    let can_park: bool = can_park.fetch_one(&mut db).await.unwrap();
    let sql = "select exists (select from hookfold.parked_objects where first <= $1)";
    while can_park && sqlx::query_scalar(sql).bind(last).fetch_one(&mut db).await.unwrap() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// Each measure's results over the runs, in the order in which they were first noted.
#[derive(Default, Serialize, Deserialize)]
pub struct Figures(Vec<(String, Vec<f64>)>);

impl Figures {
    pub fn note(&mut self, name: &str, value: f64) {
        eprintln!("  {name}: {value:.2}");
        self.values_of(name).push(value);
    }

    pub fn extend(&mut self, other: Self) {
        for (name, values) in other.0 {
            self.values_of(&name).extend(values);
        }
    }

    fn values_of(&mut self, name: &str) -> &mut Vec<f64> {
        let place = self.0.iter().position(|(known, _)| known == name).unwrap_or(self.0.len());
        if place == self.0.len() {
            self.0.push((name.into(), Vec::new()));
        }
        &mut self.0[place].1
    }

    pub fn note_rate(&mut self, name: &str, count: usize, since: Instant) {
        self.note(&format!("{name}, a second"), rate(count, since) as f64);
    }

    pub fn note_time(&mut self, name: &str, times: Vec<Duration>, percent: usize) {
        self.note(&format!("{name}, ms"), percentile(times, percent).as_secs_f64() * 1000.0);
    }

    pub fn print(self) {
        println!("| Measure | Median | Range |\n|---|---|---|");
        for (name, mut values) in self.0 {
            values.sort_by(f64::total_cmp);
            let [median, least, most] = [values.len() / 2, 0, values.len() - 1].map(|index| values[index]);
            let digits = if median < 10.0 { 2 } else { 0 };
            println!("| {name} | {median:.digits$} | {least:.digits$} to {most:.digits$} |");
        }
    }
}

/// Runs a command to its end, and returns its peak memory.
pub async fn watch(system: &System, args: &[&str]) -> u64 {
    let (mut process, mut peak) = (system.background(&mut system.command(args)), 0);
    while process.exit_status().is_none() {
        peak = peak.max(peak_mb(process.id()));
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    assert!(process.exit_status().unwrap().success(), "{}", process.log());
    peak
}

/// Waits until every change is published.
pub async fn relayed(system: &System) {
    let changes = system.value("select count(*) from hookfold.changes").await;
    let stream = system.jetstream().await.get_stream("HOOKFOLD_CHANGES").await.unwrap();
    while changes != stream.get_info().await.unwrap().state.messages {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
