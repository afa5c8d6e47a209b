//! Rows do not depend on the order of arrival, or on where batches end.

use std::{env, fs, path::PathBuf};

use chrono::{DateTime, Utc};
use futures_util::{StreamExt, stream};
use hookfold_tests::{
    System,
    events::{histories, payment},
    json_lines,
    scenario::{self, Arrival, check_rows, shuffled},
};
use serde_json::{Value, json};

/// Postgres writes a time as `01.2Z` where hookfold writes `01.200Z`.
fn pad_times(row: &mut Value) {
    for value in row.as_object_mut().unwrap().values_mut() {
        if let Some(time) = value.as_str().and_then(|text| text.parse::<DateTime<Utc>>().ok()) {
            *value = json!(time);
        }
    }
}

#[tokio::test]
async fn backwards_ends_as_refunded_and_a_later_capture_is_rejected() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    let backwards =
        [payment("pay_1", "refunded", 2), payment("pay_1", "captured", 1), payment("pay_1", "authorised", 0)];
    node.deliver("generic", &backwards).await;
    system.settle().await;

    let row = "select state, amount_refunded, in_doubt from hookfold.payments";
    assert_eq!(system.query(row).await, [json!({"state": "refunded", "amount_refunded": 1000, "in_doubt": false})]);
    let history = system.column("select state from hookfold.transitions order by position").await;
    assert_eq!(history, ["authorized", "captured", "refunded"]);

    node.deliver("generic", [&payment("pay_1", "captured", 3)]).await;
    system.settle().await;

    assert_eq!(system.query(row).await, [json!({"state": "refunded", "amount_refunded": 1000, "in_doubt": true})]);
    let outcomes = system.column("select outcome from hookfold.events order by sequence").await;
    assert_eq!(outcomes, ["applied", "late", "late", "rejected"]);
    assert_eq!(system.value("select count(*) from hookfold.dead_letters").await, 0);
    node.logged(&["WARN", "pay_1-payment.captured-3", "rejected", "capture_after_full_refund"]).await;
    node.counted(r#"hookfold_engine_events_total{outcome="rejected",source="generic"} 1"#).await;
    node.counted("hookfold_engine_lag 0").await;
}

#[tokio::test]
async fn every_scenario_is_right_in_every_order_and_equals_the_offline_fold() {
    let scenarios = scenario::complete();
    let arrivals = scenario::arrivals(&scenarios, 3);
    let system = scenario::system_for(&arrivals, "").await;
    let node = system.spawn("serve").await;
    stream::iter(&arrivals).for_each_concurrent(8, |it| node.deliver(&it.source, it.events.iter().copied())).await;
    system.settle().await;

    let mut stored = system.rows().await;
    stored.iter_mut().for_each(pad_times);
    for Arrival { source, scenario, events } in &arrivals {
        let rows = of_source(&stored, source);
        scenario.check(&rows).unwrap();
        system.write("events.json", json!(events).to_string());
        let offline = system.run(&["fold", "--source", source, "--json", "events.json"]).await;
        assert_eq!(rows, json_lines(&offline), "{}", scenario.name);
    }
    assert_eq!(system.value("select count(*) from hookfold.events where outcome in ('dead', 'rejected')").await, 0);
}

fn of_source(rows: &[Value], source: &str) -> Vec<Value> {
    let mut rows: Vec<_> = rows.iter().filter(|row| row["source"] == source).cloned().collect();
    rows.iter_mut().for_each(|row| drop(row.as_object_mut().unwrap().remove("source")));
    rows
}

#[tokio::test]
async fn no_table_depends_on_the_size_of_batches() {
    let system = System::start("").await;
    let history = histories(0..40);
    system.spawn("ingest").await.deliver("stripe", shuffled(&history.events, 1)).await;

    let mut results = Vec::new();
    for batch_size in [1, 7, 1000] {
        system.configure(&format!("engine.batch_size = {batch_size}"));
        system.execute("drop schema hookfold cascade").await;
        system.run(&["migrate"]).await;
        let _engine = system.spawn("engine").await;
        system.settle().await;

        let transactions =
            system.value("select count(distinct xmin::text) from hookfold.facts").await.as_u64().unwrap();
        assert!(batch_size < 1000 || transactions * 5 < history.events.len() as u64, "{transactions} transactions");
        let mut tables = vec![system.rows().await];
        check_rows(&history.rows, &tables[0]).unwrap();
        for table in ["events", "transitions", "changes", "milestones"] {
            tables.push(system.query(&format!("select * from hookfold.{table} it order by it")).await);
        }
        results.push(tables);
    }
    assert!(results.windows(2).all(|pair| pair[0] == pair[1]));
}

#[tokio::test]
#[ignore = "needs HOOKFOLD_SAMPLES, a folder of payloads that is not part of the project"]
async fn no_stripe_sample_is_dead_in_postgres() {
    let folder = PathBuf::from(env::var_os("HOOKFOLD_SAMPLES").expect("HOOKFOLD_SAMPLES is not set")).join("stripe");
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let samples: Vec<_> = paths.filter(|path| path.extension().unwrap() == "json").collect();
    // Samples reuse ids, so each gets a source.
    let sources: String = (0..samples.len()).map(|n| System::source(&format!("stripe_{n}"), "stripe")).collect();
    let system = System::start(&sources).await;
    let node = system.spawn("serve").await;
    for (n, path) in samples.iter().enumerate() {
        assert_eq!(node.post(&format!("stripe_{n}"), fs::read(path).unwrap()).await.status(), 204);
    }
    system.settle().await;
    let understood = "select count(*) from hookfold.events where outcome in ('applied', 'ignored')";
    assert_eq!(system.value(understood).await, samples.len());
}

#[tokio::test]
async fn a_long_subscription_that_stays_in_memory_takes_late_events_and_replays() {
    let system = System::start("engine.batch_size = 7").await;
    let node = system.spawn("serve").await;
    let step = |second: i64| {
        let kind = if second % 3 == 0 { "subscription.past_due" } else { "subscription.active" };
        hookfold_tests::events::generic(kind, second, serde_json::json!({"id": "sub_1", "monthly_amount": second}))
    };
    node.deliver("generic", &(1..150).filter(|second| *second != 60).map(step).collect::<Vec<_>>()).await;
    system.run(&["replay", "--source", "generic"]).await;
    node.deliver("generic", &[150, 60, 151, 152].map(step)).await;
    system.settle().await;
    assert_eq!(
        system.value("select count(*) from hookfold.subscription_history where position = monthly_amount").await,
        152
    );
    assert!(system.run(&["rebuild"]).await.contains("changed nothing"));
}
