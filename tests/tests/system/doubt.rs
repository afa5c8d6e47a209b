//! A doubt from its webhook to each place that explains it, and to its end.

use hookfold_tests::{
    Node, Receiver, System,
    api::{answer, intent, settings, stripe_event},
    events::{START, generic, payment},
    http, until,
};
use serde_json::{Value, json};

const MEANING: &str = "An event claims a step that cannot follow";

async fn page(node: &Node, path: &str) -> String {
    node.get(path).await.text().await.unwrap()
}

#[tokio::test]
async fn a_fetch_clears_a_doubt_from_the_webhook_to_the_consoles_page() {
    let api = Receiver::start().await;
    api.answer(|_| Some(axum::response::IntoResponse::into_response(http::StatusCode::SERVICE_UNAVAILABLE)));
    let system = System::start(&settings("stripe", &api)).await;
    let node = system.spawn("serve").await;
    let event =
        |status, second| stripe_event(&format!("payment_intent.{status}"), START + second, intent("pi_1", status));
    let events = [event("canceled", 0), event("succeeded", 1)];
    node.deliver("stripe", &events).await;
    system.settle().await;

    let shown = system.run(&["show", "pi_1"]).await;
    assert!(shown.contains(MEANING) && shown.contains("A fetch from the provider clears it"), "{shown}");
    assert!(shown.lines().any(|line| line.contains("payment_intent.succeeded") && line.contains("behind the doubt")));
    let doubt = &node.json("/v1/payments/stripe/pi_1/history").await["doubt"];
    assert_eq!((&doubt["name"], &doubt["event_ids"]), (&json!("impossible_step"), &json!([events[1]["id"]])));
    let in_doubt = page(&node, "/payments/stripe/pi_1").await;
    assert!(in_doubt.contains(MEANING) && in_doubt.matches("behind the doubt").count() == 1);

    let objects = [("/v1/payment_intents", vec![intent("pi_1", "succeeded")])].into();
    until("it gives up", async || system.value("select count(*) from hookfold.dead_letters").await == 1).await;
    api.answer(move |request| Some(answer(&objects, request)));
    system.run(&["dead-letters", "retry", "--all"]).await;
    until("the fetch is folded", async || system.value("select doubt from hookfold.payments").await.is_null()).await;
    let settled = page(&node, "/payments/stripe/pi_1").await;
    assert!(!settled.contains("doubt") && settled.contains(r#"badge good">captured"#), "{settled}");
}

#[tokio::test]
async fn a_resolution_is_announced_quiets_the_alert_and_outlives_the_database_and_an_erasure() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    let mut canceled = payment("pay_1", "canceled", 0);
    canceled["data"]["customer_id"] = "cus_1".into();
    node.deliver("generic", [&canceled, &payment("pay_1", "captured", 1)]).await;
    system.settle().await;
    assert_eq!(system.column("select doubt from hookfold.rows_in_doubt").await, ["impossible_step"]);

    let resolve = ["resolve", "pay_1", "--source", "generic", "--note", "ticket 7", "--state", "captured"];
    assert!(system.refusal(&[&resolve[..7], &["paid"]].concat()).await.contains("use one of: pending"));
    assert_eq!(system.run(&resolve).await, "Resolved payment pay_1: captured.\n");
    assert!(system.refusal(&resolve).await.contains("not in doubt"));
    let change = &system.feed().await.pop().unwrap()["data"];
    assert_eq!(
        (&change["first_reached"], &change["previous"]["doubt"]),
        (&json!(["captured"]), &json!("impossible_step"))
    );
    assert_eq!(change["row"]["amount_captured"], 1000);
    assert_eq!(system.value("select count(*) from hookfold.rows_in_doubt").await, 0);
    assert!(system.run(&["show", "pay_1"]).await.contains("ticket 7"));

    system.run(&["erase", "--source", "generic", "--customer", "cus_1", "--yes"]).await;
    let rows = system.rows().await;
    assert!(system.run(&["rebuild"]).await.contains("changed nothing"));
    drop(node);
    system.lose_database().await;
    system.run(&["rebuild"]).await;
    assert_eq!(system.rows().await, rows);
    assert!(system.run(&["show", "pay_1"]).await.contains("(erased)"));
}

#[tokio::test]
async fn the_admin_api_resolves_a_row_and_says_why_it_will_not() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&generic("invoice.something_new", 0, json!({"id": "in_1"}))]).await;
    system.settle().await;
    let resolve = async |id: &str, body: Value| {
        let url = format!("{}/v1/invoices/generic/{id}/resolve", node.admin);
        let answer = http().build().unwrap().post(url).json(&body).send().await.unwrap();
        (answer.status().as_u16(), answer.json::<Value>().await.unwrap())
    };

    assert_eq!(resolve("in_2", json!({"note": "a"})).await.0, 404);
    assert_eq!(resolve("in_1", json!({"note": " "})).await.0, 400);
    assert_eq!(resolve("in_1", json!({"note": "a", "state": "captured"})).await.0, 400);
    let (status, row) = resolve("in_1", json!({"note": "<b>seen</b>", "state": "paid"})).await;
    assert_eq!((status, &row["state"], &row["in_doubt"]), (200, &json!("paid"), &json!(false)));
    assert_eq!(resolve("in_1", json!({"note": "a"})).await.0, 409);
    assert_eq!(node.json("/v1/invoices/generic/in_1/history").await["resolutions"][0]["note"], "<b>seen</b>");
    assert!(page(&node, "/invoices/generic/in_1").await.contains("&lt;b&gt;seen"));
}
