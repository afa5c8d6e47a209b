//! Overdue rows on real servers. The fold's own tests cover when a row is overdue.

use hookfold_generators::history::History;
use hookfold_tests::{
    System,
    api::{intent, stripe_event},
    events::{START, generic, now},
    providers::with,
    stand_in::{StandIn, WITH_API},
    until,
};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::{
    lost_webhooks::{is_beyond_objects, sources, system_with},
    sales::towards,
};

const DAY: i64 = 86_400;
const OVERDUE: &str = "select concat_ws(' ', kind, id, reason) from hookfold.overdue_rows order by id";

/// Its period ends in so many seconds.
fn subscribed(id: &str, seconds_left: i64) -> Value {
    generic(
        "subscription.active",
        now() - 40 * DAY,
        json!({"id": id, "current_period_end": START + now() + seconds_left}),
    )
}

#[tokio::test]
async fn with_no_key_a_row_is_overdue_until_an_event_or_a_person_speaks() {
    let system = System::start("sales.shop = { sources = ['generic'], total_from = 'generic' }").await;
    let node = system.spawn("serve").await;
    let events = [
        subscribed("sub_lapsed", -10 * DAY),
        subscribed("sub_running", DAY),
        subscribed("sub_soon", 3 - 2 * DAY),
        towards("order_1", "pay_debit", "pending", 10 * DAY),
        towards("order_2", "pay_stuck", "pending", 40 * DAY),
        towards("order_3", "pay_taken", "captured", DAY),
    ];
    node.deliver("generic", &events).await;
    let expected = [
        "sale order_3 awaiting_order",
        "payment pay_stuck pending_too_long",
        "subscription sub_lapsed past_period",
        "subscription sub_soon past_period",
    ];
    until("they are overdue", async || system.column(OVERDUE).await == expected).await;
    system.until_concern("2 rows of subscription waited too long").await;
    node.counted("hookfold_overdue_rows{kind=\"subscription\"} 2").await;
    let page = async |path| node.get(path).await.text().await.unwrap();
    assert!(page("/").await.contains("href=\"/overdue-rows\""));
    let list = page("/overdue-rows").await;
    for words in ["href=\"/subscriptions/generic/sub_lapsed\"", "8 days", "no event has renewed or ended it"] {
        assert!(list.contains(words), "{words}: {list}");
    }
    assert!(page("/payments/generic/pay_stuck").await.contains("Overdue since"));
    assert!(system.run(&["show", "pay_stuck"]).await.contains("Overdue since"));

    system.execute("delete from hookfold.awaited_rows where id = 'sub_soon'").await;
    system.run(&["rebuild"]).await;
    assert_eq!(system.column(OVERDUE).await, expected);
    assert!(
        system
            .refusal(&["resolve", "sub_running", "--source", "generic", "--note", "Fine."])
            .await
            .contains("not in doubt or overdue")
    );
    for (id, source) in [("sub_lapsed", "generic"), ("order_3", "shop")] {
        system.run(&["resolve", id, "--source", source, "--note", "It is as it says."]).await;
    }
    node.deliver(
        "generic",
        &[
            towards("order_2", "pay_stuck", "failed", 0),
            generic("subscription.canceled", now(), json!({"id": "sub_soon"})),
        ],
    )
    .await;
    system.until_all_is_well().await;

    drop(node);
    system.lose_database().await;
    system.run(&["rebuild"]).await;
    assert_eq!(system.column("select id from hookfold.awaited_rows order by id").await, ["pay_debit", "sub_running"]);
}

#[tokio::test]
async fn an_imported_history_is_not_overdue_but_for_what_falls_due_later() {
    let system = System::start("sources.generic.live_since = 2026-12-01").await;
    let _node = system.spawn("serve").await;
    let lapsed = (0..300).map(|number| subscribed(&format!("sub_{number}"), -(number + 3) * DAY));
    system.write_lines("old.jsonl", &Vec::from_iter(lapsed.chain([subscribed("sub_running", DAY)])));
    system.run(&["log", "import", "--source", "generic", "old.jsonl"]).await;
    system.import_aged("generic", 400, &[towards("order_1", "pay_1", "pending", 400 * DAY)]).await;
    system.settle().await;
    assert_eq!(system.column("select id from hookfold.awaited_rows").await, ["sub_running"]);
    system.until_all_is_well().await;
}

#[tokio::test]
async fn finding_them_reads_only_those_that_are_overdue() {
    let system = System::start("").await;
    let fill = "insert into hookfold.awaited_rows
                select 'generic', 'subscription', n::text, 'past_period', now() + (n - 4) * interval '1 minute', false
                from generate_series(1, 50000) n;
                analyze hookfold.awaited_rows";
    system.execute(fill).await;
    let explain = "explain (analyze, format json) select * from hookfold.overdue_rows";
    let plan: sqlx::types::Json<Value> =
        sqlx::query_scalar(explain).fetch_one(&mut system.connect().await).await.unwrap();
    let plan = &plan[0]["Plan"];
    assert!(
        plan.to_string().contains("awaited_rows_overdue_at_idx") && plan["Actual Rows"].as_f64() == Some(4.0),
        "{plan}"
    );
}

/// Each history loses its second half. It is a year old, so whatever it leaves waiting is overdue.
#[tokio::test]
async fn with_a_key_each_provider_is_asked_and_its_answer_ends_the_wait() {
    let mut providers = Vec::new();
    for name in WITH_API {
        providers.push((name, StandIn::start(name).await));
    }
    let system = system_with("").await;
    let node = system.spawn("serve").await;
    let mut truth = Vec::new();
    for (name, provider) in &providers {
        let histories = (0..30).map(|seed| History::generate_at(name, seed).unwrap()).collect_vec();
        histories.iter().flat_map(|it| &it.events).for_each(|event| provider.happen(event));
        node.flood(name, histories.iter().flat_map(|it| &it.events[..it.events.len().div_ceil(2)])).await;
        truth.extend(histories.into_iter().flat_map(|it| it.rows).map(|row| with(row, json!({"source": name}))));
    }
    system.settle().await;
    let of_providers = "select source, kind, id from hookfold.overdue_rows where kind <> 'sale'";
    let overdue = system.query(of_providers).await;
    assert_eq!(overdue.iter().map(|row| &row["source"]).unique().count(), WITH_API.len());

    let keys =
        providers.iter().map(|(name, it)| it.settings(name) + &format!("sources.{name}.catch_up = 'never'\n")).join("");
    system.reload(&node, &(sources() + &keys)).await;
    let unasked =
        "select count(*) from hookfold.awaited_rows where overdue_at <= now() and asked_at is null and kind <> 'sale'";
    until("each was asked about", async || system.value(unasked).await == 0).await;
    assert_eq!(system.query(of_providers).await, Vec::<Value>::new());
    let rows = system.rows().await;
    for row in &overdue {
        let (source, table) = (row["source"].as_str().unwrap(), format!("{}s", row["kind"].as_str().unwrap()));
        let is_it = |it: &&Value| it["id"] == row["id"] && it["table"] == table && it["source"] == source;
        let (found, truth) = (&rows.iter().find(is_it).unwrap()["state"], truth.iter().find(is_it));
        let is_right = |truth: &Value| truth["state"] == *found || is_beyond_objects(source, truth, found);
        assert!(truth.is_none_or(is_right), "{row} is {found}, not {truth:?}");
    }
}

#[tokio::test]
async fn a_row_that_the_provider_does_not_know_is_a_concern_and_is_not_asked_about_again_at_once() {
    let stripe = StandIn::start("stripe").await;
    let system = System::start(&(stripe.settings("stripe") + "sources.stripe.catch_up = '1s'")).await;
    let node = system.spawn("serve").await;
    let processing = stripe_event("payment_intent.processing", START, intent("pi_1", "processing"));
    node.deliver("stripe", [&processing]).await;
    system.until_concern("1 row of payment waited too long").await;
    let rounds = stripe.answered("/events");
    until("a few seconds pass", async || stripe.answered("/events") > rounds + 4).await;
    assert_eq!(stripe.api.received().iter().filter(|it| it.uri.path().ends_with("pi_1")).count(), 1);
}
