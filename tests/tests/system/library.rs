//! The whole product, as `examples/parcels` builds it with a machine and a provider of its own.

use hookfold_tests::{
    Node, PUSH_SECRET, Receiver, System, built, events::generic, feed::has_reached, repository, under_test, until,
};
use serde_json::json;

async fn start(settings: &str) -> (System, Node) {
    let source = "sources.courier = { provider = 'courier', secrets = ['s3cret-of-the-courier'], livemode = true, live_since = 2026-01-01 }";
    let system = System::unmigrated(&format!("{source}\n{settings}"));
    system.use_program(built("parcels"));
    system.run(&["migrate"]).await;
    let node = system.spawn("serve").await;
    (system, node)
}

async fn send_scans(system: &System, node: &Node) {
    let events = repository("examples/parcels/events.jsonl");
    system.run(&["send", "--source", "courier", events.to_str().unwrap(), "--yes", "--url", &node.ingest]).await;
}

#[tokio::test]
async fn a_machine_from_outside_has_all_that_a_built_in_one_has() {
    let receiver = Receiver::start().await;
    let push = format!(
        "destinations.shop = {{ url = '{}', secrets = ['{PUSH_SECRET}'], reached = ['delivered'] }}",
        receiver.url
    );
    let (system, node) = start(&push).await;
    let forged =
        node.http.post(format!("{}/webhooks/courier", node.ingest)).header("courier-signature", "0".repeat(64));
    assert_eq!(forged.body("{}").send().await.unwrap().status(), 400);

    let waiting = node.json("/v1/parcels?reference=order-1001&wait_for=delivered");
    let (waited, ()) = tokio::join!(waiting, send_scans(&system, &node));
    assert_eq!(waited["data"][0]["id"], "PX1");

    let feed = system.feed().await;
    assert_eq!(feed.iter().filter(|change| has_reached(change, "delivered")).count(), 1);
    assert_eq!(feed[0]["type"], "hookfold.parcel.changed");
    assert!(!json!(feed).to_string().contains("neighbour"));
    until("it is pushed", async || receiver.taken().len() == 1).await;

    let table = "select json_build_array(id, state, postage, signed_by, doubt) from hookfold.parcels order by id";
    let rows = [
        json!(["PX1", "delivered", 690, "a neighbour", null]),
        json!(["PX2", "returned", 450, null, "impossible_step"]),
    ];
    assert_eq!(system.column(table).await, rows);
    assert_eq!(
        system.column("select reason from hookfold.events where outcome = 'rejected'").await,
        ["parcel_already_returned"]
    );

    let api = node.json("/v1/openapi.json").await;
    assert_eq!(api["components"]["schemas"]["parcel"]["properties"]["grams"]["type"], json!(["integer", "null"]));
    assert!(api["paths"]["/v1/parcels/{source}/{id}"].is_object());
    for path in ["/parcels", "/parcels/courier/PX2", "/search?q=buyer-2"] {
        assert!(node.get(path).await.text().await.unwrap().contains("order-1002"), "{path}");
    }
    let page = node.get("/parcels/courier/PX2").await.text().await.unwrap();
    assert!(page.contains("the parcel was returned, and a later event says otherwise"));

    system.run(&["rebuild", "--check"]).await;
    system.execute("delete from hookfold.parcels").await;
    system.run(&["rebuild"]).await;
    assert_eq!(system.column(table).await, rows);

    system
        .run(&["resolve", "PX2", "--source", "courier", "--state", "delivered", "--note", "It was sent again."])
        .await;
    until("the resolution is pushed", async || receiver.taken().len() == 2).await;
    system.run(&["erase", "--source", "courier", "--customer", "buyer-1", "--yes"]).await;
    system.settle().await;
    assert_eq!(system.column(table).await[0], json!(["PX1", "delivered", 690, null, null]));
    system.run(&["rebuild", "--check"]).await;
}

#[tokio::test]
async fn a_program_that_lacks_the_machine_neither_folds_nor_rebuilds() {
    let (system, mut node) = start("").await;
    send_scans(&system, &node).await;
    system.settle().await;
    node.process.kill();

    system.use_program(under_test());
    system.configure("");
    for command in ["engine", "rebuild", "migrate"] {
        let output = system.output(&[command]).await;
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(!output.status.success() && said.contains("machines.parcel"), "{command}: {said}");
    }
    assert_eq!(system.value("select count(*) from hookfold.parcels").await, 2);
}

#[tokio::test]
async fn a_machine_that_is_added_later_announces_nothing_old() {
    let system = System::start("").await;
    let mut node = system.spawn("serve").await;
    let delivered = |id| generic("parcel.delivered", 0, json!({"id": id}));
    node.deliver("generic", [&delivered("old")]).await;
    system.settle().await;
    node.process.kill();

    system.use_program(built("parcels"));
    system.run(&["migrate"]).await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&delivered("new")]).await;
    system.run(&["rebuild"]).await;
    node.deliver("generic", [&generic("parcel.delivered", 5, json!({"id": "old", "grams": 7}))]).await;

    let feed = system.feed().await;
    let announced = feed.iter().filter(|change| has_reached(change, "delivered"));
    assert_eq!(Vec::from_iter(announced.map(|change| &change["subject"])), ["new"]);
    assert_eq!(system.column("select id from hookfold.parcels order by id").await, ["new", "old"]);
}
