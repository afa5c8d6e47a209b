//! From the released binary to this one. `scripts/check-release` builds it, and names it in `HOOKFOLD_RELEASED`.

use std::{cell::Cell, env, path::PathBuf};

use hookfold_tests::{
    Node, PUSH_SECRET, Receiver, System,
    events::histories,
    json_lines,
    scenario::{check_rows, shuffled},
    under_test, until,
};
use itertools::Itertools;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::RwLock;

use crate::fixtures;

fn released() -> PathBuf {
    env::var_os("HOOKFOLD_RELEASED").expect("run scripts/check-release").into()
}

#[tokio::test]
#[ignore = "needs the released binary; run scripts/check-release"]
async fn what_it_wrote_opens_whole() {
    let folder = TempDir::new().unwrap();
    let fixture = folder.path().join("fixture");
    fixtures::write(&fixture, released(), "").await;
    fixtures::open_with_definitions(&fixture).await;
}

/// By the steps of the runbook, on one `serve`, one `ingest` and one `engine`.
#[tokio::test]
#[ignore = "needs the released binary; run scripts/check-release"]
async fn an_upgrade_under_traffic_refuses_no_webhook_and_announces_nothing_twice() {
    let service = Receiver::start().await;
    let destination = format!("destinations.service = {{ url = '{}', secrets = ['{PUSH_SECRET}'] }}", service.url);
    let system = System::unmigrated(&format!("nats.duplicate_window = '1s'\n{destination}"));
    system.use_program(released());
    system.run(&["migrate"]).await;
    let balancer = RwLock::new([system.spawn("serve").await, system.spawn("ingest").await]);
    let mut old_engine = system.spawn("engine").await;

    let (history, sent, is_upgraded) = (histories(0..300), Cell::new(0), Cell::new(false));
    let traffic = async {
        // Every event, and then repeats for as long as the upgrade takes. Each gets one attempt.
        let deliveries = shuffled(&history.events, 1);
        for &event in deliveries.iter().cycle() {
            balancer.read().await[sent.get() % 2].deliver("stripe", [event]).await;
            sent.update(|sent| sent + 1);
            if is_upgraded.get() && sent.get() >= deliveries.len() {
                break;
            }
        }
    };
    let more_traffic = async || {
        let goal = sent.get() + 200;
        until("more events have arrived", async || sent.get() > goal).await;
    };
    let replace = async |place: usize, role| {
        let new = system.spawn_unready(role);
        new.wait_until_ready(&new.ingest).await;
        let mut old: Node = std::mem::replace(&mut balancer.write().await[place], new);
        assert!(old.process.terminate().unwrap().success());
        more_traffic().await;
    };
    let upgrade = async {
        more_traffic().await;
        system.use_program(under_test());
        only_unknown_amounts_differ(&system).await;
        replace(0, "serve").await;
        system.run(&["migrate"]).await;
        until("the old engine stops", async || old_engine.process.exit_status().is_some()).await;
        assert!(old_engine.process.log().contains("a newer hookfold has changed the tables"));
        let engine = system.spawn("engine").await;
        more_traffic().await;
        replace(1, "ingest").await;
        is_upgraded.set(true);
        engine
    };
    let ((), _engine) = tokio::join!(traffic, upgrade);

    let feed = system.feed().await;
    check_rows(&history.rows, &system.rows().await).unwrap();
    assert!(feed.iter().map(|change| change["id"].as_str()).all_unique());
    assert!(feed.iter().flat_map(first_reached).all_unique());
    assert!(feed.iter().all(|change| change["data"]["correction"] == false));
    let ids = |changes: &[Value]| changes.iter().map(|change| change["id"].to_string()).sorted().dedup().collect_vec();
    until("the service has heard each change, and no other", async || ids(&service.taken()) == ids(&feed)).await;
    assert!(system.run(&["rebuild"]).await.contains("changed nothing"));
    println!("{} webhooks were acknowledged, and {} changes announced.", sent.get(), feed.len());
}

/// The release wrote 0, with no doubt, for a payment whose refund or dispute had come and whose capture had not.
async fn only_unknown_amounts_differ(system: &System) {
    let output = system.output(&["rebuild", "--check", "--json"]).await;
    let differences = json_lines(str::from_utf8(&output.stdout).unwrap());
    assert_eq!(output.status.success(), differences.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    for difference in differences {
        let mut columns = difference["columns"].as_object().unwrap().clone();
        assert_eq!(columns.remove("amount_captured"), Some(json!({"before": 0, "after": null})), "{difference}");
        assert!(columns.keys().all(|name| name == "in_doubt" || name == "doubt"), "{difference}");
    }
}

fn first_reached(change: &Value) -> Vec<String> {
    let states = change["data"]["first_reached"].as_array().unwrap().iter();
    states.map(|state| format!("{} {} {state}", change["data"]["kind"], change["subject"])).collect()
}
