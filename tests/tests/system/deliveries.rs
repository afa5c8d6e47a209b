//! Whether a service was told of an order, and what it answered.

use axum::http::StatusCode;
use hookfold_tests::{
    Node, PUSH_SECRET, Receiver, System,
    events::{generic, now, payment, purchase},
    json_lines, until,
};
use serde_json::{Value, json};
use tokio::join;

use crate::push::destination;

const SALE: &str = "/sales/shop/order-1";

fn order(number: u32) -> Value {
    let data = json!({"id": format!("pay_{number}"), "amount": 1000, "currency": "eur", "reference": format!("order-{number}")});
    generic("payment.captured", now(), data)
}

async fn shop(service: &Receiver, settings: &str) -> (System, Node) {
    let shipping = destination("shipping", &service.url, &format!("kinds = ['sale']\nreached = ['paid']\n{settings}"));
    let system = System::start(&format!("sales.shop.sources = ['generic']\n{shipping}")).await;
    let node = system.spawn("serve").await;
    (system, node)
}

async fn until_shown(node: &Node, path: &str, words: &str) {
    until(&format!("{path} shows {words}"), async || node.page(path).await.text().contains(words)).await;
}

async fn attempts(system: &System) -> Value {
    system.value("select count(*) from hookfold.push_attempts").await
}

#[tokio::test]
async fn every_delivery_is_seen_in_the_console_the_api_and_the_command_line() {
    let service = Receiver::start().await;
    service.answer(|push| {
        Some(match push.json()["subject"].as_str() {
            Some("order-1") => (StatusCode::OK, "<b>parcel 7</b> is packed"),
            _ => (StatusCode::UNPROCESSABLE_ENTITY, "no such order\x1b[2J"),
        })
    });
    let (system, mut node) = shop(&service, "max_attempts = 8").await;
    node.deliver("generic", &[order(1), order(2)]).await;
    until("one is dead", async || system.value("select reference from hookfold.dead_letters").await == "order-2").await;
    assert_eq!(attempts(&system).await, 1 + 5);

    let page = node.page(SALE).await;
    page.shows(&["announces paid", "shipping taken", "200 in ", "<b>parcel 7</b> is packed"]);
    assert!(!page.html.contains("<b>"));
    node.page("/sales/shop/order-2").await.shows(&["shipping dead", "422 in ", "no such order"]);
    node.page("/payments/generic/pay_1").await.shows(&["for no destination"]);
    let list = node.page("/destinations").await;
    node.page(&list.link("shipping")).await.shows(&["sale order-1", "is packed", "sale order-2", "422"]);
    let letter = system.value("select id from hookfold.dead_letters").await;
    assert_eq!(
        node.page(&format!("/dead-letters/{}", letter.as_str().unwrap())).await.link("sale order-2"),
        "/sales/shop/order-2?"
    );

    let shipping = node.json("/v1/destinations/shipping").await;
    assert_eq!(
        json!([shipping["backlog"], shipping["dead_letters"], shipping["attempts"][0]["status"]]),
        json!([1, 1, 422])
    );
    assert!(shipping["last_success_at"].is_string() && shipping["oldest_owed_at"].is_string(), "{shipping}");
    assert_eq!(node.get("/v1/destinations/nobody").await.status(), 404);
    for (command, words) in [
        ("show order-1", "is packed"),
        ("show order-2", "no such order\\u{1b}"),
        ("destinations shipping", "sale order-2"),
        ("dead-letters list", "sale order-2"),
    ] {
        let printed = system.run(&Vec::from_iter(command.split(' '))).await;
        assert!(printed.contains(words), "{command}: {printed}");
    }

    // What is owed is known with no engine, and counts what no engine has read yet.
    node.process.terminate();
    system.spawn("ingest").await.deliver("generic", [&order(3)]).await;
    until("the count is in doubt", async || system.run(&["destinations"]).await.contains("1 or more")).await;
    system.run(&["rebuild"]).await;
    assert_eq!(json_lines(&system.run(&["destinations", "--json"]).await)[0]["backlog"], 2);
    assert!(system.run(&["show", "order-3"]).await.contains("on its way"));

    system.lose_database().await;
    system.run(&["migrate"]).await;
    let node = system.spawn("serve").await;
    system.settle().await;
    until_shown(&node, SALE, "shipping no attempt on record").await;
}

#[tokio::test]
async fn one_change_is_sent_again_once_and_only_if_it_is_the_destinations() {
    let service = Receiver::start().await;
    let (system, node) = shop(&service, "").await;
    node.deliver("generic", &[order(1), order(2)]).await;
    until("both are on record", async || attempts(&system).await == 2).await;
    until("nothing is owed", async || node.json("/v1/destinations").await["data"][0]["backlog"] == 0).await;
    let form = node.page(SALE).await.form("Send to shipping");
    let (first, second) = join!(node.submit(&form), node.submit(&form));
    [first, second].iter().for_each(|said| _ = said.shows(&["The engine is asked to send"]));
    until("it is sent again", async || attempts(&system).await == 3).await;
    node.submit(&form.with("ticket", "another")).await.shows(&["Nothing more was sent"]);

    let cursor_of = async |id: &str| {
        let sql = format!("select version || '-' || ordinal from hookfold.changes where entity_id = '{id}'");
        system.value(&sql).await.as_str().unwrap().to_owned()
    };
    let resend = ["resend", "--destination", "shipping", "--change"];
    let (of_payment, of_sale) = (cursor_of("pay_2").await, cursor_of("order-2").await);
    assert!(
        system
            .refusal(&[&resend[..], &[&of_payment, "--yes"]].concat())
            .await
            .contains("no change for this destination")
    );
    assert!(system.refusal(&[&resend[..], &[&of_sale]].concat()).await.contains("--yes"));
    system.run(&[&resend[..], &[&of_sale, "--yes"]].concat()).await;
    until("that is sent again too", async || attempts(&system).await == 4).await;
    let mut sent = Vec::from_iter(service.received().into_iter().map(|push| push.body));
    sent.sort();
    assert!(sent.len() == 4 && sent[0] == sent[1] && sent[2] == sent[3], "{sent:?}");

    // A repeat leaves no letter to retry, so its 410 must not stop the destination.
    service.answer(|_| Some(StatusCode::GONE));
    system.run(&[&resend[..], &[&of_sale, "--yes"]].concat()).await;
    until_shown(&node, "/sales/shop/order-2", "410 in").await;
    let shown = system.run(&["show", "order-2"]).await;
    assert!(shown.contains(" 200 ") && shown.contains(" 410 "), "{shown}");
    service.answer(|_| Some(StatusCode::BAD_GATEWAY));
    node.deliver("generic", [&order(3)]).await;
    until_shown(&node, "/sales/shop/order-3", "502 in").await;

    system.nats.process.freeze();
    node.page("/sales/shop/order-3").await.shows(&["could not be read just now"]).lacks(&["Send it again"]);
    node.page("/payments/generic/pay_3").await.lacks(&["for no destination"]);
    system.nats.process.thaw();
}

#[tokio::test]
async fn an_answer_holds_no_secret_and_falls_under_erasure_and_retention() {
    let service = Receiver::start().await;
    service.answer(|push| {
        let name = push.json()["data"]["current"]["metadata"]["name"].clone();
        Some(format!(
            "{name} {} {PUSH_SECRET} {:?}{}",
            push.uri,
            push.headers["webhook-signature"],
            "x".repeat(100_000)
        ))
    });
    let settings = destination("crm", &format!("{}/?key=hidden-token", service.url), "include = ['metadata']");
    let system = System::start(&format!("admin.token = 'sesame'\nadmin.read_tokens = ['reader']\n{settings}")).await;
    let node = system.spawn("serve").await;
    node.deliver("generic", &[purchase("pay_1", "cus_1", "Ada"), purchase("pay_2", "cus_2", "Bea")]).await;
    until("both are on record", async || attempts(&system).await == 2).await;
    let kept = async || system.value("select string_agg(answer, ' ') from hookfold.push_attempts").await.to_string();
    let signature =
        service.received()[0].headers["webhook-signature"].to_str().unwrap().replace("v1,", "").replace('=', "");
    let answers = kept().await;
    assert!(answers.contains("Ada") && answers.len() < 600, "{answers}");
    for secret in ["hidden-token", PUSH_SECRET.trim_start_matches("whsec_"), &signature] {
        assert!(!answers.contains(secret), "{answers}");
    }
    for (token, is_shown) in [("sesame", true), ("reader", false)] {
        let answer =
            node.http.get(format!("{}/v1/destinations/crm", node.admin)).bearer_auth(token).send().await.unwrap();
        assert_eq!(answer.text().await.unwrap().contains("Ada"), is_shown);
    }

    system.run(&["erase", "--source", "generic", "--customer", "cus_1", "--yes"]).await;
    assert!(!kept().await.contains("Ada") && kept().await.contains("Bea"));
    system.reload(&node, &format!("admin.token = 'sesame'\npayloads.retention = '1s'\n{settings}")).await;
    until("they have expired", async || attempts(&system).await == 0).await;
}

#[tokio::test]
async fn pushes_go_on_while_they_cannot_be_recorded() {
    let service = Receiver::start().await;
    let system = System::start(&destination("shop", &service.url, "")).await;
    let node = system.spawn("serve").await;
    let _lock = system.hold("lock hookfold.push_attempts").await;
    for count in 1..=2 {
        node.deliver("generic", [&payment(&format!("pay_{count}"), "captured", 0)]).await;
        until("it is pushed", async || service.taken().len() == count).await;
        node.logged(&["may go unrecorded"]).await;
    }
}

#[tokio::test]
async fn a_failing_change_is_tried_at_once_on_request_and_none_overtakes_it() {
    let service = Receiver::start().await;
    service.answer(|_| Some(StatusCode::BAD_GATEWAY));
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&payment("pay_1", "authorized", 0)]).await;
    until("it is published", async || system.published().await.len() == 1).await;
    system.reload(&node, &destination("shop", &service.url, "").replace("10ms", "10m")).await;
    until("it is known", async || node.json("/v1/destinations").await["data"][0]["backlog_is_exact"] == true).await;
    node.deliver("generic", &[payment("pay_1", "captured", 1), payment("pay_1", "refunded", 2)]).await;
    let path = "/payments/generic/pay_1";
    until_shown(&node, path, "behind an earlier change").await;
    until_shown(&node, path, "failing, and being retried").await;
    node.page(path).await.shows(&["older than the destination"]);

    let cursors = system.column("select version || '-' || ordinal from hookfold.changes order by version").await;
    let resend = async |cursor: &Value| {
        let url = format!("{}/v1/destinations/shop/resend/{}", node.admin, cursor.as_str().unwrap());
        node.http.post(url).send().await.unwrap().status()
    };
    assert_eq!(resend(&cursors[2]).await, 409);
    service.answer(|_| Some(()));
    assert_eq!(resend(&cursors[1]).await, 202);
    until("both are taken", async || service.taken().len() == 2).await;
    assert_eq!(Vec::from_iter(service.taken().iter().map(|it| it["data"]["state"].clone())), ["captured", "refunded"]);
}

#[tokio::test]
async fn a_test_order_that_is_held_back_says_why() {
    let service = Receiver::start().await;
    let (system, node) = shop(&service, "").await;
    let mut test = order(2);
    test["livemode"] = false.into();
    node.deliver("generic", &[order(1), test]).await;
    system.settle().await;
    assert!(system.run(&["show", "order-2"]).await.contains("It is a test."));
    assert!(node.page("/v1/sales/shop/order-2").await.html.contains("starts with `test:`"));
}
