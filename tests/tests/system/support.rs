//! What support looks up in the console.

use hookfold_tests::{
    Node, System,
    events::{START, generic, payment, purchase, unreadable},
    json_lines, scenario,
};
use itertools::Itertools;
use serde_json::{Value, json};

async fn shows(node: &Node, path: &str, expected: &[&str]) {
    node.page(path).await.shows(expected);
}

#[tokio::test]
async fn a_page_tells_what_each_event_did_and_a_list_what_was_charged() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    let plan = |seats: i64| {
        let items = json!([{"price_id": "pro", "quantity": seats, "unit_amount": 900, "interval": "month"}]);
        json!({"id": "sub_1", "currency": "usd", "quantity": seats, "monthly_amount": 900 * seats, "items": items})
    };
    let of_payment = |id: &str| json!({"id": id, "payment_id": "pay_1", "amount": 2000, "currency": "usd"});
    let mut captured = generic(
        "payment.captured",
        1,
        json!({"id": "pay_1", "amount": 20_000, "amount_captured": 14_500, "currency": "usd"}),
    );
    captured["livemode"] = false.into();
    let events = [
        captured,
        generic("payment.authorized", 0, json!({"id": "pay_1", "amount": 20_000, "currency": "usd"})),
        generic("refund.succeeded", 2, of_payment("re_1")),
        generic("dispute.lost", 3, of_payment("dp_1")),
        generic("subscription.active", 0, plan(1)),
        generic("subscription.active", 1, plan(3)),
        generic("subscription.active", 2, plan(3)),
    ];
    node.deliver("generic", &events).await;
    system.settle().await;
    shows(
        &node,
        "/payments",
        &["145.00 USD of 200.00 USD", "20.00 USD refunded", "dispute lost", "test mode", "00:03 UTC"],
    )
    .await;
    let story = ["authorized → captured", "amount refunded 0.00 USD → 20.00 USD", "applied in its true place"];
    shows(&node, "/payments/generic/pay_1", &story).await;
    let story = ["3 × pro at 9.00 USD a month", "quantity 1 → 3", "9.00 USD → 27.00 USD", "It changed nothing here"];
    shows(&node, "/subscriptions/generic/sub_1", &story).await;
}

#[tokio::test]
async fn no_list_stops_silently_and_search_finds_what_has_no_row() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    let order = |id: String| json!({"id": id, "currency": "eur", "subscription_id": "sub_1", "metadata": {"order_id": "order-1"}});
    // The older an invoice is, the later it has changed.
    let invoice = |n: i64| {
        let mut data = order(format!("in_{n}"));
        data["created_at"] = (START + n).into();
        generic("invoice.paid", 1000 - n, data)
    };
    let mut events = (0..110).map(invoice).collect_vec();
    events.extend((0..49).map(|n| purchase(&format!("pay_{n}"), "cus_1", "A")));
    events.push(generic("payment.captured", 0, order("pay_of_order".into())));
    events.extend([generic("subscription.active", 0, json!({"id": "sub_1"})), unreadable("pay_dead", "")]);
    node.flood("generic", &events).await;
    system.settle().await;

    shows(&node, "/search?q=%E2%80%8Border-1", &["pay_of_order", "All invoices"]).await;
    node.page("/payments").await.lacks(&["Older"]);
    let invoices = node.page("/subscriptions/generic/sub_1").await.text();
    assert!(invoices.find("in_49").unwrap() < invoices.find("in_48").unwrap(), "{invoices}");
    assert_eq!(json_lines(&system.run(&["show", "cus_1", "--json"]).await).len(), 49);

    let letter = system.value("select id from hookfold.dead_letters").await;
    let letter = letter.as_str().unwrap();
    shows(&node, "/search?q=pay_dead", &["could not be read", letter]).await;
    shows(&node, &format!("/search?q={letter}"), &["Payload", "pay_dead-payment.captured-0"]).await;
    node.deliver("generic", [&payment("pay_dead", "authorized", 0)]).await;
    system.settle().await;
    shows(&node, "/payments/generic/pay_dead", &[letter]).await;
    assert!(node.get("/search?q=nobody").await.text().await.unwrap().contains(r#"value="nobody""#));
}

#[tokio::test]
async fn every_providers_rows_have_a_page_with_their_state() {
    let scenarios = scenario::complete();
    let arrivals = scenario::arrivals(&scenarios, 0).into_iter().unique_by(|it| &it.scenario.name).collect_vec();
    let system = scenario::system_for(&arrivals, "").await;
    let node = system.spawn("serve").await;
    for arrival in &arrivals {
        node.deliver(&arrival.source, arrival.events.iter().copied()).await;
    }
    system.settle().await;
    let rows = system.rows().await;
    let word = |row: &Value, column: &str| row[column].as_str().unwrap_or("unknown").to_owned();
    let provider = |row: &Value| word(row, "source").split('_').next().unwrap().to_owned();
    assert!(rows.iter().map(provider).unique().count() >= 7);
    for row in rows.iter().unique_by(|row| (provider(row), word(row, "table"), word(row, "state"))) {
        let mut url = reqwest::Url::parse(&node.admin).unwrap();
        url.path_segments_mut().unwrap().extend(["table", "source", "id"].map(|column| word(row, column)));
        shows(&node, url.path(), &[&format!("{} {}", word(row, "id"), word(row, "state"))]).await;
    }
}
