//! NATS as it really is: cut off, full, old, or within someone else's limits.

use std::fs;

use futures_util::{StreamExt, stream};
use hookfold_servers::{Nats, free_port};
use hookfold_tests::{Cluster, Disk};
use hookfold_tests::{
    Node, System,
    events::{generic, payment},
    eventually,
    providers::with,
    until,
};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy},
    net::{TcpListener, TcpStream},
};

fn use_cluster(system: &System, url: &str) {
    system.configure("nats.assume_synced = true");

    let file = fs::read_to_string(system.folder().join("hookfold.toml")).unwrap();
    system.write("hookfold.toml", file.replace(&system.nats.url(), url));
}

fn heavy(number: usize) -> Value {
    generic("customer.updated", 0, json!({"id": number.to_string(), "note": "x".repeat(200_000)}))
}

fn payments(count: usize) -> Vec<Value> {
    (0..count).map(|number| payment(&format!("pay_{number}"), "captured", 0)).collect()
}

/// The limits of an account, as on managed NATS.
fn account(limits: &str) -> String {
    format!("accounts {{ A {{ jetstream {{ {limits} }}, users: [{{ user: a, password: a }}] }} }}\nno_auth_user: a\n")
}

/// The server's own settings.
fn jetstream(settings: &str) -> String {
    format!("jetstream {{ store_dir: data, sync_interval: always, {settings} }}\n")
}

/// Not migrated yet, on a server that has `limits` in its file.
fn within(limits: &str, settings: &str) -> System {
    let mut system = System::unmigrated("");
    system.replace_nats(limits, settings);
    system
}

/// Sends large events until one is refused.
async fn fill(node: &Node) {
    let mut events = (0..).map(heavy);
    until("it is full", async || node.post("generic", events.next().unwrap().to_string()).await.status() == 503).await;
}

/// The port is public, so the cause is only in the node's log.
async fn until_it_cannot_store(node: &Node, cause: &str) {
    node.wait_until_unready(&node.ingest, "").await;
    node.logged(&["not ready", cause]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn ingest_leaves_a_server_that_is_cut_off_from_its_cluster() {
    let system = System::unmigrated("");
    let cluster = Cluster::start(system.folder()).await.unwrap();
    use_cluster(&system, &cluster.url());
    system.run(&["migrate"]).await;
    let ingest = system.spawn("ingest").await;
    let its_server = eventually("only ingest is connected", async || {
        let mut clients = Vec::new();
        for server in &cluster.servers {
            let varz: Value = ingest.http.get(server.monitor_url() + "/varz").send().await.ok()?.json().await.ok()?;
            clients.push(varz["connections"].as_u64()?);
        }
        clients.iter().position(|count| *count == 1).filter(|_| clients.iter().sum::<u64>() == 1)
    })
    .await;

    cluster.cut_off(its_server);
    until_it_cannot_store(&ingest, "NATS").await;
    ingest.wait_until_ready(&ingest.ingest).await;
    ingest.deliver_patiently("generic", &payment("pay_1", "captured", 0)).await;
}

#[tokio::test]
async fn a_full_disk_is_named_and_ingest_recovers_with_no_traffic() {
    let mut system = System::unmigrated("");
    let folder = system.folder().join("on-a-disk");
    let Some(disk) = Disk::mount(&folder.join("data")).unwrap() else {
        return eprintln!("not run: this user may not mount a disk");
    };
    system.nats = Nats::start(&folder, free_port().unwrap()).unwrap();
    system.configure("");
    system.run(&["migrate"]).await;
    let ingest = system.spawn("ingest").await;
    ingest.deliver("generic", [&heavy(0)]).await;

    disk.fill().unwrap();
    assert_eq!(ingest.post("generic", heavy(1).to_string()).await.status(), 503);
    disk.free().unwrap();
    until_it_cannot_store(&ingest, "restart NATS").await;
    let doctor = system.output(&["doctor"]).await;
    assert!(!doctor.status.success() && String::from_utf8_lossy(&doctor.stdout).contains("restart NATS"));

    system.nats.restart().unwrap();
    ingest.wait_until_ready(&ingest.ingest).await;
    ingest.deliver("generic", [&heavy(1)]).await;
    assert_eq!(system.event_count().await, 2);
}

#[tokio::test]
async fn a_server_at_its_limit_names_max_file_store() {
    let system = within(&jetstream("max_file_store: 2MB"), "");
    system.run(&["migrate"]).await;
    let ingest = system.spawn("ingest").await;
    fill(&ingest).await;

    until_it_cannot_store(&ingest, "max_file_store").await;
    assert!(!system.output(&["doctor"]).await.status.success());
}

#[tokio::test]
async fn managed_nats_needs_a_size_and_doctor_says_how_much_is_left() {
    let system = within(&account("max_bytes_required: true, max_file: 1GB"), "");
    assert!(system.refusal(&["migrate"]).await.contains("set nats.max_bytes"));
    system.configure("nats.max_bytes = '4 MiB'");
    system.run(&["migrate"]).await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    assert_eq!(system.feed().await.len(), 1);
    assert!(system.run(&["doctor"]).await.contains("left of 2.0 MiB"));

    fill(&node).await;
    until_it_cannot_store(&node, "raise nats.max_bytes").await;
    system.configure("nats.max_bytes = '40 MiB'");
    system.run(&["migrate"]).await;
    node.wait_until_ready(&node.ingest).await;
}

#[tokio::test]
async fn few_consumers_are_enough() {
    let system = within(&account("max_consumers: 4"), "payloads.retention = '1s'");
    system.run(&["migrate"]).await;
    let node = system.spawn("serve").await;
    for (archived, event) in (2..).zip(payments(6)) {
        node.deliver("generic", [&event]).await;
        until("it is archived", async || system.message_count("HOOKFOLD_ARCHIVE").await >= archived).await;
        system.export().await;
    }
    assert!(!node.process.log().contains("maximum consumers"));
}

#[tokio::test]
async fn small_requests_and_small_batches_are_enough() {
    let system = within(&jetstream("limits { max_request_batch: 50, batch { max_msgs: 20 } }"), "");
    system.run(&["migrate"]).await;
    let (ingest, events) = (system.spawn("ingest").await, payments(300));
    stream::iter(&events).for_each_concurrent(100, |event| ingest.deliver("generic", [event])).await;

    let _engine = system.spawn_unready("engine");
    system.settle().await;
    until("all are published", async || system.message_count("HOOKFOLD_CHANGES").await == 300).await;
}

#[tokio::test]
async fn a_lower_limit_on_the_duplicate_window_names_our_setting() {
    let system = within(&jetstream("limits { duplicate_window: '1m' }"), "");
    assert!(system.refusal(&["migrate"]).await.contains("lower nats.duplicate_window"));
    system.configure("nats.duplicate_window = '1m'");
    system.run(&["migrate"]).await;
}

/// Passes connections on to a real server, with another version in its greeting.
async fn posing_as(version: &'static str, port: u16) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("nats://{}", listener.local_addr().unwrap());
    let pass = move |client: TcpStream| async move {
        let (from_server, mut to_server) = TcpStream::connect(("127.0.0.1", port)).await?.into_split();
        let (mut from_client, mut to_client) = client.into_split();
        tokio::spawn(async move { copy(&mut from_client, &mut to_server).await });
        let mut lines = BufReader::new(from_server).split(b'\n');
        while let Some(mut line) = lines.next_segment().await? {
            if let Some(greeting) = line.strip_prefix(b"INFO ") {
                let greeting = with(serde_json::from_slice(greeting)?, json!({"version": version}));
                line = format!("INFO {greeting}\r").into();
            }
            to_client.write_all(&[&line, &b"\n"[..]].concat()).await?;
        }
        std::io::Result::Ok(())
    };
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(pass(client));
        }
    });
    url
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_needs_2_12() {
    let system = System::unmigrated("");
    let cluster = Cluster::start(system.folder()).await.unwrap();
    let old = posing_as("2.11.9", cluster.servers[0].port).await;
    use_cluster(&system, &old);
    let refusal = system.refusal(&["migrate"]).await;
    assert!(refusal.contains("2.11.9") && refusal.contains("2.12"), "{refusal}");

    use_cluster(&system, &cluster.url());
    system.run(&["migrate"]).await;
    use_cluster(&system, &old);
    for command in ["migrate", "doctor", "engine"] {
        let output = system.output(&[command]).await;
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(!output.status.success() && said.contains("2.12"), "{command}: {said}");
    }
}
