//! What support looks up in the console, and what on-call decides there.

use hookfold_tests::{
    Node, System,
    events::{FIX, START, generic, payment, purchase, unreadable},
    json_lines, scenario,
};
use itertools::Itertools;
use serde_json::{Value, json};

/// Its text, without the markup.
async fn read(answer: reqwest::Response) -> String {
    let html = answer.text().await.unwrap();
    html.split('<').filter_map(|part| Some(part.split_once('>')?.1)).collect()
}

async fn shows(node: &Node, path: &str, expected: &[&str]) {
    let page = read(node.get(path).await).await;
    for words in expected {
        assert!(page.contains(words), "{path} lacks {words}: {page}");
    }
}

async fn post(node: &Node, path: &str, form: &str) -> String {
    let request = node.http.post(format!("{}{path}", node.admin)).body(form.to_owned());
    read(request.header("Content-Type", "application/x-www-form-urlencoded").send().await.unwrap()).await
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
    assert!(!read(node.get("/payments").await).await.contains("Older"));
    let invoices = read(node.get("/subscriptions/generic/sub_1").await).await;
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
async fn a_doubt_is_resolved_only_as_it_was_seen() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    node.deliver("generic", &[payment("pay_1", "canceled", 0), payment("pay_1", "captured", 1)]).await;
    system.settle().await;
    let (path, seen) = ("/payments/generic/pay_1", system.last_sequence().await);
    assert!(node.get(path).await.text().await.unwrap().contains(&format!(r#"name="seen" value="{seen}""#)));
    assert!(post(&node, path, &format!("state=captured&note=asked&seen={}", seen - 1)).await.contains("Conflict"));
    assert_eq!(system.value("select in_doubt from hookfold.payments").await, true);
    let said = post(&node, path, &format!("state=captured&note=asked+the+bank&seen={seen}")).await;
    assert!(said.contains("Resolved payment pay_1") && said.contains("asked the bank"), "{said}");
    assert_eq!(system.value("select state from hookfold.payments where not in_doubt").await, "captured");
}

#[tokio::test]
async fn letters_are_decided_by_cause_and_a_dismissal_is_undone() {
    let system = System::start("").await;
    let mut node = system.spawn("serve").await;
    node.flood("generic", &(0..300).map(|n| unreadable(&format!("pay_{n}"), "")).collect_vec()).await;
    node.post("generic", "another cause").await;
    system.settle().await;
    let open = async || system.value("select count(*) from hookfold.dead_letters").await;
    let html = node.get("/dead-letters").await.text().await.unwrap();
    let causes = html.split('"').filter_map(|it| it.strip_prefix("/dead-letters/by-cause?")).collect_vec();
    let [_, large] = causes.as_slice() else { panic!("{html}") };
    let on_all = |action: &str| format!("/dead-letters/by-cause/{action}?{}", large.replace("&amp;", "&"));

    assert!(post(&node, &on_all("retry"), "").await.contains("Retried 300 of this cause. Those below are still dead"));
    assert!(post(&node, &on_all("dismiss"), "").await.contains("Dismissed 300 of this cause. None of it is left"));
    assert_eq!(open().await, 1);
    assert!(post(&node, &on_all("reopen"), "").await.contains("Reopened 300"));
    assert!(post(&node, "/dead-letters/event-7/dismiss", "").await.contains("Dismissed event-7."));
    for late_click in ["dismiss", "retry"] {
        let said = post(&node, &format!("/dead-letters/event-7/{late_click}"), "").await;
        assert!(said.contains("It is dismissed.") && !said.contains("Retried"), "{said}");
        assert_eq!(open().await, 300);
    }
    assert!(post(&node, "/dead-letters/event-7/reopen", "").await.contains("Reopened event-7."));
    assert!(post(&node, "/dead-letters/event-7/retry", "").await.contains("It has failed again"));

    assert!(system.run(&["dead-letters", "causes"]).await.contains("300"));
    assert!(system.run(&["dead-letters", "dismiss", "--like", "event-7"]).await.contains("Dismissed 300."));
    assert!(system.run(&["dead-letters", "reopen", "event-7", "event-8"]).await.contains("Reopened 2."));
    system.run(&["rebuild"]).await;
    assert_eq!(open().await, 3);

    node.process.terminate();
    system.configure(FIX);
    let node = system.spawn("serve").await;
    assert!(post(&node, "/dead-letters/event-7/retry", "").await.contains("It is folded now"));
    system.run(&["replay", "--source", "generic"]).await;
    assert!(system.run(&["dead-letters", "reopen", "--all"]).await.contains("Reopened 0."));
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
