//! A peer: Restate, an engine for durable state machines, with one virtual object for each Stripe object.
//!
//! It checks no signature and writes no SQL, which favours it.

use std::{
    env,
    path::PathBuf,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use hookfold_servers::Process;
use hookfold_tests::{Corpus, http, until};
use serde_json::json;
use tempfile::TempDir;

use crate::{load::flood_with, measure::Figures, npm};

/// The argument with which this program runs itself where there is only loopback.
pub const ISOLATED: &str = "restate-isolated";

const EVENTS: usize = 8000;
const WARM_UP: usize = 2000;

/// Restate's own defaults, and then ours. Nothing else listens in the namespace.
const INGRESS: &str = "http://127.0.0.1:8080";
const ADMIN: &str = "http://127.0.0.1:9070";
const SERVICE: &str = "http://127.0.0.1:9080";
const TALLY: &str = "http://127.0.0.1:9081";

/// Keeps each object's status and amount as of its latest event, and serves the number of events that it has handled.
const HANDLER: &str = r#"
    // The SDK needs this of Node 22.
    require("core-js/actual/promise/with-resolvers");
    const { object, createEndpointHandler } = require("@restatedev/restate-sdk");
    const [http, http2] = ["http", "http2"].map((name) => require(`node:${name}`));

    const tally = { events: 0 };
    const entity = object({
      name: "entity",
      handlers: {
        async apply(state, event) {
          const row = await state.get("row");
          const isStale = row !== null && row.asOf > event.created;
          if (!isStale) {
            const { status, amount, currency } = event.data.object;
            state.set("row", { asOf: event.created, status, amount, currency });
          }
          tally.events += 1;
        },
      },
    });

    const endpoint = createEndpointHandler({ services: [entity], logger: () => {} });
    http2.createServer(endpoint).listen(9080, "127.0.0.1");
    http.createServer((_, answer) => answer.end(String(tally.events))).listen(9081, "127.0.0.1");"#;

fn install() -> PathBuf {
    npm::install("restate", &["@restatedev/restate-server@1.8.1", "@restatedev/restate-sdk@1.17.2", "core-js@3.45.1"])
}

/// As it starts, Restate asks an outside host for a newer release. So it runs in a network namespace, with its load.
pub fn measure(figures: &mut Figures) {
    install();
    let mut isolated = Command::new("unshare");
    isolated.args(["--map-root-user", "--net", "sh", "-c", r#"ip link set lo up && exec "$0" "$1""#]);
    let output = isolated.arg(env::current_exe().unwrap()).arg(ISOLATED).stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success());
    figures.extend(serde_json::from_slice(&output.stdout).unwrap());
}

pub async fn measure_here() {
    let interfaces = std::fs::read_to_string("/proc/net/route").unwrap();
    assert_eq!(interfaces.lines().skip(1).count(), 0, "there is a route to other hosts; use scripts/bench speed");
    let (packages, folder) = (install(), TempDir::new().unwrap());
    let platform = if env::consts::ARCH == "aarch64" { "linux-arm64" } else { "linux-x64" };
    let mut server =
        Command::new(packages.join(format!("node_modules/@restatedev/restate-server-{platform}/bin/restate-server")));
    server.current_dir(&folder).env("RESTATE_DISABLE_TELEMETRY", "true").env("RUST_LOG", "warn");
    let _server = Process::spawn(&mut server, &folder.path().join("restate.log")).unwrap();
    let mut node = Command::new("node");
    let _service =
        Process::spawn(node.current_dir(packages).args(["--eval", HANDLER]), &folder.path().join("node.log")).unwrap();

    let client = http().build().unwrap();
    let register = || client.post(format!("{ADMIN}/deployments")).json(&json!({"uri": SERVICE})).send();
    until("the service is registered", async || register().await.is_ok_and(|it| it.status().is_success())).await;

    let corpus = Corpus::generated();
    let ids = Vec::from_iter((0..WARM_UP + 2 * EVENTS).map(|number| corpus.ids(number)));
    let request = |number: usize| {
        let ([event, object], body) = (&ids[number], corpus.event(number));
        format!(
            "POST /entity/{object}/apply/send HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n\
             Idempotency-Key: {event}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
    };
    let handled = async |count: usize| {
        while client.get(TALLY).send().await.unwrap().json::<usize>().await.unwrap() < count {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    flood_with(INGRESS, 50, 0..WARM_UP, request).await;
    handled(WARM_UP).await;
    let mut figures = Figures::default();
    for (connections, first) in [(256, WARM_UP), (50, WARM_UP + EVENTS)] {
        let started = Instant::now();
        let answers = flood_with(INGRESS, connections, first..first + EVENTS, request).await;
        handled(first + EVENTS).await;
        figures.note_rate(&format!("Restate, webhook to row, {connections} connections"), EVENTS, started);
        figures.note_time(&format!("Restate, p99 of the answer, {connections} connections"), answers, 99);
    }
    println!("{}", json!(figures));
}
