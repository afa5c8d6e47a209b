//! What happens when only time passes: entitlements end, and machines' deadlines fall due.

use chrono::{TimeDelta, Utc};
use hookfold_tests::{
    System,
    events::{START, generic, now},
    until,
};
use serde_json::{Value, json};

use crate::sales::{SHOP, announced, towards, until_states};

const PRO: &str = "entitlements.pro = { sources = ['generic'], grace = '2s' }\n";

fn orders() -> String {
    format!(
        "{SHOP}[projections.orders]
         types = ['order.*']
         steps = {{ placed = ['paid', 'expired'], paid = ['shipped', 'refunded'] }}
         after = {{ placed = {{ wait = '1m', to = 'expired' }}, paid = {{ wait = '1m', alert = true }} }}
         follows = {{ sales = 'shop', paid = 'paid', reversed = 'refunded' }}"
    )
}

fn placed(id: &str, ago: i64) -> Value {
    generic("order.placed", now() - ago, json!({"id": id}))
}

/// A subscription whose period ends in so many seconds.
fn subscribed(user: &str, seconds_left: i64) -> Value {
    let data =
        json!({"id": format!("sub_{user}"), "reference": user, "current_period_end": START + now() + seconds_left});
    generic("subscription.active", now() - 30 * 86_400, data)
}

/// The state of each of a row's changes.
async fn states_told(system: &System, kind: &str, id: &str) -> Vec<Value> {
    let changes = system.feed().await.into_iter().filter(|it| it["data"]["kind"] == kind && it["subject"] == id);
    changes.map(|mut change| change["data"]["state"].take()).collect()
}

#[tokio::test]
async fn access_ends_and_comes_back_on_the_feed_and_no_rebuild_or_lost_database_repeats_that() {
    let system = System::start(PRO).await;
    let mut node = system.spawn("serve").await;
    node.deliver("generic", &[subscribed("42", 4), subscribed("43", 3600)]).await;
    system.settle().await;
    let while_active = Utc::now().to_rfc3339();
    until_states(&system, "entitlements", &["42 ended", "43 active"]).await;
    assert_eq!(states_told(&system, "entitlement", "42").await, ["active", "grace", "ended"]);
    let page = node.get("/entitlements/pro/42").await.text().await.unwrap();
    for words in ["Access has ended.", "no event says that the renewal was paid", "/subscriptions/generic/sub_42"] {
        assert!(page.contains(words), "{words}: {page}");
    }
    assert_eq!(system.last_sequence().await, 5, "the definitions, two events, and a clock record for each deadline");

    system.run(&["rebuild", "--check"]).await;
    system.run(&["rebuild", "--into", "past", "--until", &while_active, "--received"]).await;
    assert_eq!(system.column("select state from past.entitlements").await, ["active", "active"]);
    let (rows, feed) = (system.query("select * from hookfold.entitlements order by id").await, system.feed().await);
    node.process.terminate();
    system.lose_database().await;
    system.run(&["rebuild"]).await;
    let node = system.spawn("serve").await;
    assert_eq!(system.query("select * from hookfold.entitlements order by id").await, rows);
    assert_eq!(system.feed().await, feed);

    let renewal = json!({"id": "sub_42", "current_period_end": START + now() + 30 * 86_400});
    node.deliver("generic", [&generic("subscription.active", now(), renewal)]).await;
    assert_eq!(states_told(&system, "entitlement", "42").await, ["active", "grace", "ended", "active"]);
}

#[tokio::test]
async fn an_order_follows_its_sale_expires_and_is_saved_by_a_timely_event_that_comes_late() {
    let system = System::start(&orders()).await;
    let node = system.spawn("serve").await;
    let events =
        [placed("a", 57), placed("b", 57), placed("c", 600), placed("d", 20), towards("d", "pay_d", "captured", 10)];
    node.deliver("generic", events.iter().chain([&towards("e", "pay_e", "captured", 0)])).await;
    until_states(&system, "orders", &["a expired", "b expired", "c expired", "d paid"]).await;
    assert_eq!(states_told(&system, "orders", "a").await, ["placed", "expired"]);
    assert_eq!(states_told(&system, "orders", "c").await, ["expired"]);

    let later = [
        towards("a", "pay_a", "captured", 50),
        towards("b", "pay_b", "captured", -1),
        towards("d", "pay_d", "refunded", 5),
    ];
    node.deliver("generic", &later).await;
    let feed = system.feed().await;
    let of_a = feed.iter().rfind(|it| it["data"]["kind"] == "orders" && it["subject"] == "a").unwrap();
    assert_eq!(json!([of_a["data"]["first_reached"], of_a["data"]["retracted"]]), json!([["paid"], ["expired"]]));
    let rows = system.column("select concat_ws(' ', id, state, doubt) from hookfold.orders order by id").await;
    assert_eq!(rows, ["a paid", "b expired impossible_step", "c expired", "d refunded"]);
    system.run(&["resolve", "b", "--source", "generic", "--state", "paid", "--note", "It was paid late."]).await;

    system.until_concern("1 row of orders waited too long").await;
    assert_eq!(system.column("select id from hookfold.overdue_rows").await, ["a"]);
    node.deliver("generic", [&generic("order.shipped", now(), json!({"id": "a"}))]).await;
    system.until_all_is_well().await;
    assert!(node.get("/orders/generic/c").await.text().await.unwrap().contains("timeout:placed"));
    system.run(&["rebuild", "--check"]).await;
}

#[tokio::test]
async fn an_engine_that_was_down_first_reads_the_log_and_then_catches_up_on_what_fell_due() {
    let system = System::start(&orders()).await;
    let (ingest, mut engine) = (system.spawn("ingest").await, system.spawn("engine").await);
    ingest.deliver("generic", &[placed("a", 54), placed("b", 54)]).await;
    let due = Utc::now() + TimeDelta::seconds(7);
    until_states(&system, "orders", &["a placed", "b placed"]).await;
    engine.process.kill();
    ingest.deliver("generic", [&towards("b", "pay_b", "captured", 10)]).await;
    until("both are past due", async || Utc::now() > due).await;

    let _engines = [system.spawn("engine").await, system.spawn("engine").await];
    until_states(&system, "orders", &["a expired", "b paid"]).await;
    assert_eq!(announced(&system, "orders").await, ["a placed", "b placed", "b paid", "a expired"]);
}

#[tokio::test]
async fn a_clock_record_from_far_ahead_ends_no_access_for_good() {
    let system = System::start(PRO).await;
    let node = system.spawn("serve").await;
    node.deliver("generic", &[subscribed("42", 3600), subscribed("43", 1)]).await;
    until_states(&system, "entitlements", &["42 active", "43 ended"]).await;

    // As an engine would write it, if both its clock and that of Postgres were years ahead.
    let jetstream = system.jetstream().await;
    let log = jetstream.get_stream("HOOKFOLD_EVENTS").await.unwrap();
    let last = log.get_raw_message(system.last_sequence().await).await.unwrap();
    let year = Utc::now().format("\"%Y-").to_string();
    let ahead = String::from_utf8_lossy(&last.payload).replace(&year, "\"2090-");
    assert!(ahead.contains("2090"), "{ahead}");
    let mut headers = async_nats::HeaderMap::new();
    for (name, values) in last.headers.iter().filter(|(name, _)| !name.to_string().starts_with("Nats-")) {
        headers.insert(name.clone(), values[0].clone());
    }
    jetstream.publish_with_headers(last.subject.clone(), headers, ahead.into()).await.unwrap().await.unwrap();

    let told = async || states_told(&system, "entitlement", "42").await == ["active", "ended", "active"];
    until("access has ended and come back", told).await;
    until_states(&system, "entitlements", &["42 active", "43 ended"]).await;
    system.run(&["rebuild", "--check"]).await;
}

#[tokio::test]
async fn a_changed_grace_and_an_added_deadline_reach_old_rows() {
    let untimed = "[projections.orders]\ntypes = ['order.*']\nsteps.placed = ['expired']\n";
    let system = System::start(&format!("{PRO}{untimed}")).await;
    let node = system.spawn("serve").await;
    node.deliver("generic", &[subscribed("42", -60), placed("old", 600), placed("new", 0)]).await;
    until_states(&system, "entitlements", &["42 ended"]).await;

    let changed = format!("{}{untimed}after.placed = {{ wait = '8s', to = 'expired' }}", PRO.replace("2s", "1h"));
    system.configure(&changed);
    system.run(&["migrate", "--yes"]).await;
    system.reload(&node, &changed).await;
    until_states(&system, "entitlements", &["42 grace"]).await;
    until_states(&system, "orders", &["new expired", "old expired"]).await;
    assert_eq!(states_told(&system, "entitlement", "42").await, ["ended", "grace"]);
    assert_eq!(announced(&system, "orders").await, ["old placed", "new placed", "new expired"]);
    system.run(&["rebuild", "--check"]).await;
}

#[tokio::test]
async fn a_history_lists_events_of_one_second_in_their_true_order() {
    let system = System::start(PRO).await;
    let node = system.spawn("serve").await;
    let event = |state| generic(state, 0, json!({"id": "sub_1", "reference": "42"}));
    node.deliver("generic", &["subscription.active", "subscription.incomplete"].map(event)).await;
    system.settle().await;
    let events = node.json("/v1/entitlements/pro/42/history").await["events"].take();
    assert_eq!([&events[0]["type"], &events[1]["type"]], ["subscription.incomplete", "subscription.active"]);
}
