//! With the shortest file, nothing old and no test is announced as a sale, and every live sale is.

use hookfold_tests::{
    PUBLIC_URL, PUSH_SECRET, Receiver, System,
    events::{START, generic, now, payment},
    json_lines,
    keys::RSA,
    sales::Sales,
    until,
};
use itertools::Itertools;
use serde_json::{Value, json};

const WITHOUT_MODE: [&str; 5] = ["gocardless", "paddle", "paypal", "razorpay", "square"];

/// A source for each provider whose events state no mode.
async fn without_modes(livemode: bool, more: &str) -> System {
    let source = |name| System::bare_source(name, name) + &format!("sources.{name}.livemode = {livemode}\n");
    let settings = format!(
        "{}sources.paypal.certificate_file = 'paypal.pem'\nsources.square.public_url = '{PUBLIC_URL}'\n{more}",
        WITHOUT_MODE.map(source).concat()
    );
    let system = System::start(&settings).await;
    system.write("paypal.pem", &RSA.certificate);
    system
}

#[tokio::test]
async fn a_refund_an_edit_or_a_dispute_of_an_old_charge_announces_no_capture() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    node.deliver("stripe", &Sales::at("stripe").old).await;
    assert_eq!(system.announced_as_paid().await, [""; 0]);
    let states = system.column("select state from hookfold.payments order by id").await;
    assert_eq!(states, ["refunded", "captured"]);

    system.run(&["rebuild"]).await;
    assert_eq!(system.announced_as_paid().await, [""; 0]);
}

#[tokio::test]
async fn a_capture_that_its_refund_overtakes_is_announced_once_its_age_is_known() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    let data = |id| json!({"id": id, "amount": 1000, "currency": "eur"});
    let mut dated = data("dated");
    dated["created_at"] = (START + now()).into();
    node.deliver("generic", &[dated, data("undated")].map(|data| generic("payment.refunded", now() + 5, data))).await;
    assert_eq!(system.announced_as_paid().await, ["payment dated"]);

    node.deliver("generic", [&generic("payment.captured", 0, data("undated"))]).await;
    assert_eq!(system.announced_as_paid().await, ["payment dated", "payment undated"]);
}

#[tokio::test]
async fn a_sandboxs_money_is_in_no_report() {
    let system = without_modes(false, "sources.generic.livemode = false").await;
    let node = system.spawn("serve").await;
    for provider in WITHOUT_MODE.into_iter().chain(["generic"]) {
        node.deliver(provider, &Sales::at(provider).live).await;
    }
    system.settle().await;
    assert_eq!(system.query("select * from hookfold.money_by_day").await, [""; 0]);
    assert_eq!(json_lines(&system.run(&["report", "money", "--json"]).await), [""; 0]);
    assert_eq!(system.value("select count(*) from hookfold.payments where not livemode").await, 6);
}

#[tokio::test]
async fn a_new_source_announces_its_orders() {
    let system = without_modes(true, "").await;
    let node = system.spawn("serve").await;
    for provider in WITHOUT_MODE {
        node.deliver(provider, &Sales::at(provider).live).await;
    }
    system.settle().await;
    let sql = "select source from hookfold.changes where kind = 'checkout' and 'paid' = any(first_reached) order by 1";
    assert_eq!(system.column(sql).await, ["paddle", "paypal", "razorpay", "square"]);
}

#[tokio::test]
async fn a_new_source_is_refused_without_the_setting_that_its_events_cannot_tell() {
    let system = System::start("").await;
    let url = format!("sources.new.public_url = '{PUBLIC_URL}'");
    for provider in ["adyen"].into_iter().chain(WITHOUT_MODE) {
        let key = if provider == "adyen" { "capture" } else { "livemode" };
        system.configure(&(System::bare_source("new", provider) + if provider == "square" { &url } else { "" }));
        for command in ["migrate", "ingest", "engine"] {
            let refusal = system.refusal(&[command]).await;
            assert!(refusal.contains(&format!("sources.new.{key}")), "{command}: {refusal}");
        }
    }
}

#[tokio::test]
async fn live_events_that_a_sandbox_ignores_are_a_concern_until_they_are_replayed() {
    let system = System::start("sources.stripe.livemode = false").await;
    let (node, sales) = (system.spawn("serve").await, Sales::at("stripe"));
    node.deliver("stripe", &sales.live).await;
    system.settle().await;
    system.until_concern("stripe has ignored live events").await;

    system.reload(&node, "sources.stripe.livemode = true").await;
    system.until_defined("stripe", "livemode", true).await;
    system.run(&["replay", "--source", "stripe"]).await;
    assert_eq!(system.announced_as_paid().await, ["checkout cs_live", "payment ch_live"]);
    system.until_all_is_well().await;
}

#[tokio::test]
async fn tests_are_announced_only_until_the_first_live_event() {
    let system = System::start("").await;
    let (node, sales) = (system.spawn("serve").await, Sales::at("stripe"));
    node.deliver("stripe", [&sales.test[0], &sales.live[0], &sales.test[1]]).await;
    let announced = ["checkout cs_live", "checkout cs_test"];
    assert_eq!(system.announced_as_paid().await, announced);
    assert_eq!(system.column("select id from hookfold.payments").await, ["ch_test"]);

    system.run(&["rebuild"]).await;
    assert_eq!(system.announced_as_paid().await, announced);
}

#[tokio::test]
async fn a_sandbox_beside_a_live_source_ships_only_where_it_is_named() {
    let (shipping, staging) = (Receiver::start().await, Receiver::start().await);
    let destination = |name: &str, service: &Receiver, more: &str| {
        let to = format!("url = '{}', secrets = ['{PUSH_SECRET}']", service.url);
        format!("destinations.{name} = {{ {to}, reached = ['captured']{more} }}\n")
    };
    let settings =
        destination("shipping", &shipping, "") + &destination("staging", &staging, ", sources = ['generic']");
    let paddle = System::source("paddle", "paddle");
    let system = System::start(&format!("{settings}{paddle}sources.generic.livemode = false")).await;
    let (node, live) = (system.spawn("serve").await, Sales::at("paddle").live.remove(0));
    node.deliver("paddle", [&live]).await;
    node.deliver("generic", &Sales::at("generic").test).await;
    node.deliver("paddle", [&serde_json::from_str(&live.to_string().replace("txn_live", "txn_last")).unwrap()]).await;

    system.settle().await;
    let listed = node.json("/v1/changes?reached=captured").await["data"].take();
    assert_eq!(subjects(listed.as_array().unwrap()), ["txn_last", "txn_live"]);
    for (service, expected) in [(shipping, &["txn_last", "txn_live"][..]), (staging, &["test"])] {
        until("they are pushed", async || service.taken().len() >= expected.len()).await;
        assert_eq!(subjects(&service.taken()), expected);
    }
}

fn subjects(changes: &[Value]) -> Vec<&str> {
    changes.iter().map(|change| change["subject"].as_str().unwrap()).sorted().collect()
}

#[tokio::test]
async fn going_live_leaves_the_sandboxs_money_a_test_and_counts_a_sale_that_came_before_the_engine_knew() {
    let source = |livemode| format!("sources.generic.live_since = 2020-01-01\nsources.generic.livemode = {livemode}");
    let system = System::start(&source(false)).await;
    let (ingest, engine) = (system.spawn("ingest").await, system.spawn("engine").await);
    ingest.deliver("generic", [&payment("sandbox", "captured", 0)]).await;
    system.reload(&ingest, &source(true)).await;
    ingest.deliver("generic", [&payment("early", "captured", 0)]).await;
    system.settle().await;

    system.reload(&engine, &source(true)).await;
    system.until_defined("generic", "livemode", true).await;
    system.run(&["rebuild"]).await;
    assert_eq!(system.column("select id from hookfold.payments where livemode").await, ["early"]);
}

#[tokio::test]
async fn a_changed_machine_announces_the_events_that_were_waiting() {
    let machine = |steps| format!("projections.orders = {{ types = ['order.*'], steps = {{ placed = {steps} }} }}");
    let order = |state, id| generic(&format!("order.{state}"), 0, json!({"id": id}));
    let system = System::start(&machine("['shipped']")).await;
    let (ingest, mut engine) = (system.spawn("ingest").await, system.spawn("engine").await);
    ingest.deliver("generic", &[order("shipped", "folded"), order("lost", "old")]).await;
    system.settle().await;
    engine.process.terminate();
    ingest.deliver("generic", [&order("shipped", "waiting")]).await;

    system.configure(&machine("['shipped', 'lost']"));
    let _engine = system.spawn("engine").await;
    let announced = "select entity_id from hookfold.changes where first_reached && '{shipped,lost}' order by 1";
    until("it is announced", async || system.column(announced).await.len() > 1).await;
    assert_eq!(system.column(announced).await, ["folded", "waiting"]);
}

#[tokio::test]
async fn a_new_machine_announces_no_state_that_an_order_had_reached_before() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    let order = |state, id, second| generic(&format!("order.{state}"), second, json!({"id": id}));
    node.deliver("generic", &[order("placed", "old", 0), order("shipped", "old", 1)]).await;
    system.settle().await;

    let machine = "projections.orders = { types = ['order.*'], steps = { placed = ['shipped'] } }";
    system.configure(machine);
    system.run(&["migrate"]).await;
    system.reload(&node, machine).await;
    until("the engine has it", async || node.get("/v1/orders").await.status() == 200).await;
    node.deliver("generic", &[order("shipped", "old", now()), order("shipped", "new", now())]).await;

    let shipped = "select entity_id from hookfold.changes where 'shipped' = any(first_reached)";
    until("the new one is announced", async || system.column(shipped).await.contains(&"new".into())).await;
    assert_eq!(system.column(shipped).await, ["new"]);
    system.until_all_is_well().await;
}
