//! The histories in `tests/scenarios`, the orders to deliver them in, and the rows that they must give.

use std::{fs, path::Path};

use hookfold_machines::Kind;
use hookfold_providers::{CaptureMode, Catalog, Options, Provider};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{PUBLIC_URL, System, basics::repository, keys::RSA};

pub struct Scenario {
    pub name: String,
    pub provider: String,
    pub options: SourceOptions,
    /// In the scenario's given arrival order, repeats included.
    pub events: Vec<Value>,
    /// Each has `table`, `id` and the columns that must match.
    pub expected: Vec<Value>,
    pub other_rows: OtherRows,
    pub reports: Vec<Report>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OtherRows {
    #[default]
    Forbidden,
    Allowed,
}

#[derive(Deserialize)]
pub struct Report {
    pub sql: String,
    pub rows: Value,
}

/// What a history needs its source to be told.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SourceOptions {
    pub capture: Option<CaptureMode>,
}

/// One scenario in one order, at a source of its own.
pub struct Arrival<'a> {
    pub source: String,
    pub scenario: &'a Scenario,
    pub events: Vec<&'a Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    name: String,
    #[serde(rename = "about")]
    _about: String,
    #[serde(rename = "source")]
    _source: Option<String>,
    provider: String,
    #[serde(default)]
    options: SourceOptions,
    events: Vec<Value>,
    arrival: Option<Vec<usize>>,
    expect: Vec<Expected>,
    #[serde(default)]
    other_rows: OtherRows,
    #[serde(default)]
    report: Vec<Report>,
}

#[derive(Deserialize)]
struct Expected {
    table: Value,
    id: Value,
    columns: Map<String, Value>,
}

/// Every scenario, by name.
pub fn all() -> Vec<Scenario> {
    let folder = repository("tests/scenarios");
    let paths = fs::read_dir(folder).expect("the scenarios folder").map(|entry| entry.expect("a file").path());
    let mut scenarios: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|it| it == "json")).map(|path| read(&path)).collect();
    scenarios.sort_by(|a, b| a.name.cmp(&b.name));
    assert!(!scenarios.is_empty(), "no scenarios were found");
    scenarios
}

/// Those that list all their rows.
pub fn complete() -> Vec<Scenario> {
    all().into_iter().filter(|scenario| scenario.other_rows == OtherRows::Forbidden).collect()
}

pub fn named(name: &str) -> Scenario {
    read(&repository("tests/scenarios").join(format!("{name}.json")))
}

fn read(path: &Path) -> Scenario {
    let file: File = serde_json::from_slice(&fs::read(path).expect("a readable scenario"))
        .unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let as_row = |Expected { table, id, mut columns }| {
        columns.extend([("table".into(), table), ("id".into(), id)]);
        Value::Object(columns)
    };
    Scenario {
        name: file.name,
        provider: file.provider,
        options: file.options,
        events: match file.arrival {
            Some(arrival) => arrival.iter().map(|&index| file.events[index].clone()).collect(),
            None => file.events,
        },
        other_rows: file.other_rows,
        reports: file.report,
        expected: file.expect.into_iter().map(as_row).collect(),
    }
}

impl Scenario {
    /// Its source, for a decoder.
    pub fn decoder_options(&self) -> Options {
        let mut options = Options::default();
        options.capture = self.options.capture;
        options
    }

    /// Its source, for the configuration.
    fn settings(&self, source: &str) -> String {
        let mut settings = System::source(source, &self.provider);
        if let Some(capture) = self.options.capture {
            settings += &format!("sources.{source}.capture = {}\n", json!(capture));
        }
        match self.provider.as_str() {
            "paypal" => settings + &format!("sources.{source}.certificate_file = 'paypal.pem'\n"),
            "square" => settings + &format!("sources.{source}.public_url = '{PUBLIC_URL}'\n"),
            _ => settings,
        }
    }

    /// `rows` are all the rows that the scenario left, each with `table`, `id` and its columns.
    pub fn check(&self, rows: &[Value]) -> Result<(), String> {
        let checked = match self.other_rows {
            OtherRows::Forbidden => check_rows(&self.expected, rows),
            OtherRows::Allowed => check_some_rows(&self.expected, rows),
        };
        checked.map_err(|faults| format!("{}: {faults}", self.name))
    }
}

/// Each scenario in each of its [`orders`].
pub fn arrivals(scenarios: &[Scenario], shuffles: u64) -> Vec<Arrival<'_>> {
    let mut arrivals = Vec::new();
    for scenario in scenarios {
        for events in orders(&scenario.events, shuffles) {
            let source = format!("{}_{}", scenario.provider, arrivals.len());
            arrivals.push(Arrival { source, scenario, events });
        }
    }
    arrivals
}

/// As [`System::start`], with the source of each arrival.
pub async fn system_for(arrivals: &[Arrival<'_>], settings: &str) -> System {
    let sources: String = arrivals.iter().map(|it| it.scenario.settings(&it.source)).collect();
    let system = System::start(&(sources + settings)).await;
    system.write("paypal.pem", &RSA.certificate);
    system
}

/// The given order, its reverse, then `shuffles` seeded shuffles with repeats.
pub fn orders<T>(items: &[T], shuffles: u64) -> Vec<Vec<&T>> {
    let given = items.iter().collect();
    let reversed = items.iter().rev().collect();
    [given, reversed].into_iter().chain((0..shuffles).map(|seed| shuffled(items, seed))).collect()
}

/// Every item at least once and about a third of them twice, in an order that only depends on `seed`.
pub fn shuffled<T>(items: &[T], seed: u64) -> Vec<&T> {
    let mut rng = StdRng::seed_from_u64(seed);
    let mut order: Vec<_> = items.iter().chain(items.iter().filter(|_| rng.random_ratio(1, 3))).collect();
    order.shuffle(&mut rng);
    order
}

/// Each expected row must be there once with the columns that it lists. Only checkouts may be there
/// unexpected, and no row may be in doubt unless it is expected to be.
pub fn check_rows(expected: &[Value], rows: &[Value]) -> Result<(), String> {
    let name = |row: &Value| format!("{} {}", row["table"], row["id"]);
    let mut faults = Vec::new();
    for wanted in expected {
        let found: Vec<_> = rows.iter().filter(|row| name(row) == name(wanted)).collect();
        let [row] = found[..] else {
            faults.push(format!("{} has {} rows", name(wanted), found.len()));
            continue;
        };
        for (column, value) in wanted.as_object().expect("a row is an object") {
            match row.get(column) {
                Some(got) if got == value => {}
                Some(got) => faults.push(format!("{} has {column} {got}, not {value}", name(row))),
                None => faults.push(format!("{} has no column {column}", name(row))),
            }
        }
    }
    for row in rows {
        if row["table"] != "checkouts" && !expected.iter().any(|wanted| name(wanted) == name(row)) {
            faults.push(format!("{} should not exist", name(row)));
        }
        let is_stated = expected.iter().any(|wanted| name(wanted) == name(row) && wanted.get("in_doubt").is_some());
        if row["in_doubt"] != false && !is_stated {
            faults.push(format!("{} has in_doubt {}", name(row), row["in_doubt"]));
        }
    }
    if faults.is_empty() { Ok(()) } else { Err(faults.join("; ")) }
}

/// Each column must have its value, or none of those under `not`.
pub fn check_some_rows(expected: &[Value], rows: &[Value]) -> Result<(), String> {
    for wanted in expected {
        let kind =
            Kind::BUILT_IN.iter().find(|kind| wanted["table"] == kind.table()).ok_or("there is no such table")?;
        let row = rows.iter().find(|row| row["table"] == wanted["table"] && row["id"] == wanted["id"]);
        for (column, value) in
            wanted.as_object().unwrap().iter().filter(|(key, _)| !["table", "id"].contains(&key.as_str()))
        {
            kind.description().column(column).ok_or_else(|| format!("{kind} has no column {column}"))?;
            let got = row.map_or(json!("no row"), |row| row[column].clone());
            if !value["not"].as_array().map_or(got == *value, |wrong| !wrong.contains(&got)) {
                return Err(format!("{kind} {} has {column} {got}, and should have {value}", wanted["id"]));
            }
        }
    }
    Ok(())
}

/// One that is built in.
pub fn provider_named(name: &str) -> Provider {
    Catalog::built_in().provider_named(name).unwrap()
}
