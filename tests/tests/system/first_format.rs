//! What the first release stored opens whole. `tests/fixtures/README.md` describes the files.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use async_nats::HeaderMap;
use hookfold_machines::Kind;
use hookfold_tests::{
    System,
    events::{generic, histories, payment, purchase},
    json_lines,
    scenario::check_rows,
    under_test, until,
};
use serde_json::{Map, Value, json};

const STREAMS: [&str; 5] =
    ["HOOKFOLD_EVENTS", "HOOKFOLD_ARCHIVE", "HOOKFOLD_ERASED", "HOOKFOLD_CHANGES", "HOOKFOLD_POSITIONS"];

fn folder() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("fixtures")
}

#[tokio::test]
async fn every_fixture_opens_and_carries_on() {
    if let Some(name) = env::var_os("HOOKFOLD_WRITE_FIXTURE") {
        write(&folder().join(name), under_test()).await;
    }
    let fixtures: Vec<_> =
        fs::read_dir(folder()).unwrap().map(|it| it.unwrap().path()).filter(|it| it.is_dir()).collect();
    assert!(!fixtures.is_empty());
    for fixture in fixtures {
        open(&fixture).await;
    }
}

pub async fn open(fixture: &Path) {
    let read = |name| fs::read_to_string(fixture.join(name)).unwrap();
    let (mut system, rows) = (System::unmigrated(""), json_lines(&read("rows.jsonl")));
    system.execute(&read("database.sql")).await;
    system.run(&["migrate"]).await;
    load_streams(&system, json_lines(&read("streams.jsonl"))).await;
    check_rows(&rows, &system.rows().await).unwrap();
    system.run(&["rebuild", "--check"]).await;

    let (heard, node) = (system.published().await.len(), system.spawn("serve").await);
    node.deliver("generic", [&payment("pay_1", "refunded", 9)]).await;
    let news = system.feed().await.split_off(heard);
    assert_eq!(news.iter().map(|it| it["data"]["first_reached"].clone()).collect::<Vec<_>>(), [json!(["refunded"])]);

    // The fixture's erasure still holds.
    node.deliver("generic", [&purchase("pay_2", "cus_1", "a name")]).await;
    until("it is reduced", async || system.export().await.pop().unwrap()["reduced"] == "erasure").await;
    assert_eq!(system.column("select metadata from hookfold.payments where id = 'pay_2'").await, [Value::Null]);
    drop(node);

    system.lose_nats("");
    system.lose_database().await;
    system.run(&["migrate"]).await;
    system.run(&["log", "import", "--restore", fixture.join("export.jsonl").to_str().unwrap()]).await;
    system.run(&["rebuild"]).await;
    check_rows(&rows, &system.rows().await).unwrap();
}

/// A line with no subject stands for a message that was removed.
async fn load_streams(system: &System, messages: Vec<Value>) {
    let jetstream = system.jetstream().await;
    for message in messages {
        let stream = jetstream.get_stream(message["stream"].as_str().unwrap()).await.unwrap();
        let placeholder = stream.cached_info().config.subjects[0].replace('>', "removed");
        let mut headers = HeaderMap::new();
        for (name, value) in message["headers"].as_object().into_iter().flatten() {
            headers.insert(name.as_str(), value.as_str().unwrap());
        }
        let (subject, body) = (message["subject"].as_str(), message["body"].as_str().unwrap_or_default().to_owned());
        let sent = jetstream.publish_with_headers(subject.map_or(placeholder, Into::into), headers, body.into());
        let sequence = sent.await.unwrap().await.unwrap().sequence;
        if subject.is_none() {
            stream.delete_message(sequence).await.unwrap();
        }
    }
}

/// Has archived, erased, whole, dead and control records.
pub async fn write(fixture: &Path, program: PathBuf) {
    let system = System::unmigrated("payloads.retention = '1s'");
    system.use_program(program);
    system.run(&["migrate"]).await;
    let mut node = system.spawn("serve").await;
    node.deliver("stripe", &histories(0..1).events).await;
    until("they are archived", async || system.export().await.iter().all(|it| it["reduced"] == "retention")).await;
    node.process.terminate();
    system.configure("");
    let mut node = system.spawn("serve").await;
    node.deliver("stripe", &histories(1..9).events).await;
    let data = json!({"id": "pay_1", "amount": 1000, "currency": "eur", "customer_id": "cus_1", "metadata": {"a": 1}});
    node.deliver("generic", [&generic("payment.captured", 0, data)]).await;
    node.post("generic", "dismissed").await;
    system.settle().await;
    system.run(&["dead-letters", "dismiss", "--all"]).await;
    system.run(&["erase", "--source", "generic", "--customer", "cus_1", "--yes"]).await;
    system.run(&["replay", "--source", "generic"]).await;
    system.run(&["rebuild"]).await;
    node.post("generic", "open").await;
    system.feed().await;
    node.process.terminate();

    let mut messages = Vec::new();
    for name in STREAMS {
        let stream = system.jetstream().await.get_stream(name).await.unwrap();
        for sequence in 1..=stream.cached_info().state.last_sequence {
            messages.push(stream.get_raw_message(sequence).await.map_or(json!({"stream": name}), |it| {
                let ours = it.headers.iter().filter(|(name, _)| !name.to_string().starts_with("Nats-"));
                let headers: Map<_, _> = ours.map(|(name, values)| (name.to_string(), values[0].as_str().into())).collect();
                json!({"stream": name, "subject": it.subject, "headers": headers, "body": str::from_utf8(&it.payload).unwrap()})
            }));
        }
    }
    let lines = |values: Vec<Value>| values.iter().map(|value| format!("{value}\n")).collect::<String>();
    fs::create_dir(fixture).unwrap();
    fs::write(fixture.join("streams.jsonl"), lines(messages)).unwrap();
    fs::write(fixture.join("export.jsonl"), system.run(&["log", "export"]).await).unwrap();
    let kinds = [Kind::Payment, Kind::Refund, Kind::Dispute, Kind::Subscription, Kind::Invoice, Kind::Checkout];
    fs::write(fixture.join("rows.jsonl"), lines(system.rows_of(&kinds, "hookfold").await)).unwrap();
    fs::write(fixture.join("database.sql"), system.dump().await).unwrap();
}
