//! What each release stored opens whole. `tests/fixtures/README.md` describes the files.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use async_nats::HeaderMap;
use axum::http::StatusCode;
use hookfold_tests::{
    PUSH_SECRET, Receiver, System,
    events::{START, generic, histories, payment, purchase},
    feed::has_reached,
    json_lines,
    providers::{adyen, razorpay},
    scenario::check_rows,
    under_test, until,
};
use serde_json::{Map, Value, json};

const STREAMS: [&str; 5] =
    ["HOOKFOLD_EVENTS", "HOOKFOLD_ARCHIVE", "HOOKFOLD_ERASED", "HOOKFOLD_CHANGES", "HOOKFOLD_POSITIONS"];

/// What release 0.2.0 could not be given.
const SINCE_FORMAT_3: &str = "sources.razorpay.livemode = true
sources.adyen.capture = 'manual'
payloads.retention = 'never'
sales.shop.sources = ['stripe', 'razorpay']
entitlements.pro.sources = ['stripe']
destinations.handler = { url = 'SERVICE_URL', secrets = ['PUSH_SECRET'], events = ['person.*'] }
";

pub fn folder() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("fixtures")
}

/// An install as a release left it, before `migrate` has seen it.
pub struct Install {
    pub system: System,
    /// The destination `service`, if the install has one.
    pub service: Receiver,
    /// Its configuration, beyond what every [`System`] has.
    pub settings: String,
}

impl Install {
    pub async fn load(fixture: &Path) -> Self {
        let read = |name| fs::read_to_string(fixture.join(name));
        let service = Receiver::start().await;
        let settings = read("settings.toml").unwrap_or_default().replace("SERVICE_URL", &service.url);

        // Only to make the streams.
        let system = System::start("").await;
        system.lose_database().await;
        system.configure(&settings);
        system.execute(&read("database.sql").unwrap()).await;
        load_streams(&system, json_lines(&read("streams.jsonl").unwrap())).await;
        Self { system, service, settings }
    }
}

#[tokio::test]
async fn every_fixture_opens_and_carries_on() {
    if let Some(name) = env::var_os("HOOKFOLD_WRITE_FIXTURE") {
        write(&folder().join(name), under_test(), SINCE_FORMAT_3).await;
    }
    open(&folder().join("format-1")).await;
    open_with_definitions(&folder().join("format-2")).await;
    open_with_definitions(&folder().join("format-3")).await;
}

#[tokio::test]
async fn a_field_named_row_version_stops_the_upgrade_before_it_changes_anything() {
    let Install { system, .. } = Install::load(&folder().join("format-2")).await;
    system.execute("alter table hookfold.orders add column row_version text").await;
    assert!(system.refusal(&["migrate"]).await.contains("projections.orders.fields.row_version"));
    assert_eq!(system.value("select max(version) from hookfold.migrations").await, 10);
}

async fn open(fixture: &Path) -> Receiver {
    let Install { mut system, service, settings } = Install::load(fixture).await;
    let mut rows = json_lines(&fs::read_to_string(fixture.join("rows.jsonl")).unwrap());
    // These releases wrote 0 where the amount was unknown.
    let is_unknown = |row: &&mut Value| row["state"] == "captured" && row["amount_captured"] == 0;
    rows.iter_mut().filter(is_unknown).for_each(|row| row["amount_captured"] = Value::Null);
    system.run(&["migrate"]).await;
    check_rows(&rows, &all_rows(&system).await).unwrap();
    system.run(&["rebuild", "--check"]).await;

    let (heard, node) = (system.published().await.len(), system.spawn("serve").await);
    node.deliver("generic", [&payment("pay_1", "refunded", 9)]).await;
    let news = system.feed().await.split_off(heard);
    assert_eq!(news.iter().map(|it| it["data"]["first_reached"].clone()).collect::<Vec<_>>(), [json!(["refunded"])]);

    // The fixture's erasure still holds.
    node.deliver("generic", [&purchase("pay_2", "cus_1", "a name")]).await;
    until("it is reduced", async || system.export().await.pop().unwrap()["reduced"] == "erasure").await;
    assert_eq!(system.column("select metadata from hookfold.payments where id = 'pay_2'").await, [Value::Null]);
    if settings.contains("destinations") {
        let is_newest = |change: &Value| change["subject"] == "pay_2";
        until("the destination has caught up", async || service.taken().iter().any(is_newest)).await;
    }
    drop(node);

    // An empty log cannot tell that these sources are older.
    let needed = "sources.razorpay.livemode = true\nsources.adyen.capture = 'manual'\n";
    system.lose_nats(&if settings.is_empty() || settings.contains(needed) {
        settings
    } else {
        format!("{needed}{settings}")
    });
    system.lose_database().await;
    system.run(&["migrate"]).await;
    system.run(&["log", "import", "--restore", fixture.join("export.jsonl").to_str().unwrap()]).await;
    system.run(&["rebuild"]).await;
    rows.iter_mut().filter(|row| row["source"] == "razorpay").for_each(|row| row["livemode"] = true.into());
    check_rows(&rows, &all_rows(&system).await).unwrap();
    service
}

/// For what [`write`] has made.
pub async fn open_with_definitions(fixture: &Path) {
    let service = open(fixture).await;
    let is_paid = |change: &&Value| has_reached(change, "captured");
    let mut pushed: Vec<_> = service.taken().iter().filter(is_paid).map(|it| it["subject"].to_string()).collect();
    pushed.sort();
    assert_eq!(pushed, [r#""pay_2""#, r#""pay_owed""#], "the destination goes on from its position");
}

/// Those of projections, sales and entitlements too.
async fn all_rows(system: &System) -> Vec<Value> {
    let mut rows = system.rows().await;
    let own = "select name from hookfold.projections union all
               select tablename from pg_tables where schemaname = 'hookfold' and tablename in ('sales', 'entitlements')";
    for table in system.column(own).await {
        let table = table.as_str().unwrap();
        rows.extend(system.query(&format!("select '{table}' as table, * from hookfold.{table}")).await);
    }
    rows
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

fn settings() -> String {
    let sources = System::bare_source("razorpay", "razorpay") + &System::bare_source("adyen", "adyen");
    let custom =
        System::custom_source("{ kind = 'payment', types = ['paid'], id = '/order', statuses.paid = 'captured' }");
    format!(
        "{sources}sources.generic.reference_keys.subscription = 'user_id'
destinations.service = {{ url = 'SERVICE_URL', secrets = ['{PUSH_SECRET}'], kinds = ['payment'] }}
projections.people = {{ types = ['person.*'], customer_id = '/id', fields.name = '/name' }}
projections.orders = {{ sources = ['generic'], types = ['order.*'], steps = {{ placed = ['shipped'] }} }}
{custom}\n"
    )
}

/// Has archived, erased, whole, dead and control records, two definitions of one source, a resolution, a projection,
/// a machine, an order that no service was told of, and a push that is owed.
pub async fn write(fixture: &Path, program: PathBuf, more_settings: &str) {
    let settings = more_settings.replace("PUSH_SECRET", PUSH_SECRET) + &settings();
    let service = Receiver::start().await;
    service.answer(|push| {
        Some(if push.json()["subject"] == "pay_owed" { StatusCode::BAD_GATEWAY } else { StatusCode::OK })
    });
    let system = System::unmigrated("payloads.retention = '1s'");
    system.use_program(program);
    system.run(&["migrate"]).await;
    let mut node = system.spawn("serve").await;
    node.deliver("stripe", &histories(0..1).events).await;
    system.until_all_is_reduced().await;
    node.process.terminate();

    system.configure(&settings.replace("SERVICE_URL", &service.url));
    system.run(&["migrate"]).await;
    let mut node = system.spawn("serve").await;
    node.deliver("stripe", &histories(1..9).events).await;
    let data = json!({"id": "pay_1", "amount": 1000, "currency": "eur", "customer_id": "cus_1", "metadata": {"a": 1}});
    let events = [
        generic("payment.captured", 0, data),
        payment("pay_doubted", "canceled", 0),
        payment("pay_doubted", "captured", 1),
        generic("person.created", 0, json!({"id": "cus_1", "name": "to be erased"})),
        generic("person.created", 0, json!({"id": "cus_2", "name": "to be kept"})),
        generic("order.placed", 0, json!({"id": "order-1"})),
        generic("order.shipped", 1, json!({"id": "order-1"})),
    ];
    node.deliver("generic", &events).await;
    let order = json!({"entity": "order", "id": "order_1", "status": "paid", "amount": 1000, "currency": "INR"});
    let paid = razorpay::event("order.paid", 0, &[order, razorpay::payment("pay_r", "captured", true, 0)]);
    node.deliver("razorpay", [&paid]).await;
    node.deliver("adyen", &[adyen::event("AUTHORISATION", "A", 1000, 0), adyen::event("CAPTURE", "A/A1", 1000, 1)])
        .await;
    let custom = system.write_lines("custom.jsonl", &[json!({"type": "paid", "at": START, "order": "acme-1"})]);
    system.run(&["send", "--source", "acme", "--url", &node.ingest, custom]).await;
    node.post("generic", "dismissed").await;
    system.settle().await;

    system.run(&["resolve", "--source", "generic", "pay_doubted", "--state", "captured", "--note", "checked"]).await;
    system.run(&["dead-letters", "dismiss", "--all"]).await;
    system.run(&["erase", "--source", "generic", "--customer", "cus_1", "--yes"]).await;
    system.run(&["replay", "--source", "generic"]).await;
    system.run(&["rebuild"]).await;
    node.post("generic", "open").await;
    node.deliver("generic", [&payment("pay_owed", "captured", 0)]).await;
    let due = system.feed().await.iter().filter(|it| it["data"]["kind"] == "payment").count();
    let is_owed = || service.received().iter().filter(|push| push.status == Some(502)).count() > 1;
    let payments = || service.taken().iter().filter(|it| it["data"]["kind"] == "payment").count();
    until("one push is owed", async || is_owed() && payments() < due).await;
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
    fs::write(fixture.join("settings.toml"), settings).unwrap();
    fs::write(fixture.join("streams.jsonl"), lines(messages)).unwrap();
    fs::write(fixture.join("export.jsonl"), system.run(&["log", "export"]).await).unwrap();
    fs::write(fixture.join("rows.jsonl"), lines(all_rows(&system).await)).unwrap();
    fs::write(fixture.join("database.sql"), system.dump().await).unwrap();
}
