//! A handler behind hookfold gets its provider's own events: verified, once each, in order, and with no change to it.

use axum::http::StatusCode;
use chrono::Utc;
use hookfold_providers::{Delivery, Options, Secret};
use hookfold_servers::free_port;
use hookfold_tests::{
    Node, PUBLIC_URL, PUSH_SECRET, Receiver, SECRET, System,
    api::{self, Objects},
    events::{START, generic, now, payment, purchase},
    json_lines,
    scenario::provider_named,
    until,
};
use serde_json::{Value, json};

use crate::{clients::node, push::destination};

const AS_PROVIDER: &str = "events = ['*']\nsign_as = 'provider'";

fn stripe(id: &str, kind: &str) -> Value {
    let object = json!({"id": format!("obj_{id}"), "object": kind.split('.').next(), "name": "Zoë"});
    json!({"id": id, "object": "event", "type": kind, "created": START, "data": {"object": object}})
}

fn ids(handler: &Receiver) -> Vec<Value> {
    handler.taken().iter().map(|event| event["id"].clone()).collect()
}

/// Whatever was to come before this event has come by then.
async fn until_last(handler: &Receiver, server: &Node) {
    server.deliver("generic", [&json!({"id": "last", "type": "payment.last"})]).await;
    until("the last one is forwarded", async || ids(handler).contains(&"last".into())).await;
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn stripes_sdk_verifies_each_event_once_and_in_order_across_an_outage() {
    let port = free_port().unwrap().to_string();
    let system = System::start(&destination("old", &format!("http://127.0.0.1:{port}"), AS_PROVIDER)).await;
    let mut server = system.spawn("serve").await;
    let kinds = ["customer.created", "charge.succeeded", "product.updated"];
    let events = Vec::from_iter((0..30).map(|n| stripe(&format!("evt_{n}"), kinds[n % 3])));
    server.deliver("stripe", events.iter().chain(&events)).await;
    assert_eq!(
        server.signed("stripe", b"{\"id\": \"forged\"}", "wrong", Utc::now()).send().await.unwrap().status(),
        400
    );
    server.logged(&["push failed"]).await;

    server.process.kill();
    let sdk = system.background(&mut node(&["stripe.mjs", &port, SECRET]));
    let server = system.spawn("serve").await;
    server.deliver("stripe", [&stripe("evt_30", kinds[0])]).await;
    until("it has the last", async || sdk.log().contains("evt_30")).await;
    let expected = (0..=30).map(|n| format!("verified evt_{n} {}\n", kinds[n % 3]));
    assert_eq!(sdk.log(), format!("listening\n{}", String::from_iter(expected)));

    let unsigned = server.http.post(format!("http://127.0.0.1:{port}")).body(events[0].to_string());
    assert_eq!(unsigned.send().await.unwrap().status(), 400);
}

/// Unlike Stripe's, it throws on an event that lacks a field.
#[tokio::test]
#[ignore = "needs Node.js"]
async fn paddles_sdk_verifies_and_reads_each_event_of_every_scenario() {
    let port = free_port().unwrap().to_string();
    let sandbox = System::source("paddle", "paddle").replace("livemode = true", "livemode = false");
    let system =
        System::start(&(sandbox + &destination("old", &format!("http://127.0.0.1:{port}"), AS_PROVIDER))).await;
    let sdk = system.background(&mut node(&["paddle.mjs", &port, SECRET]));
    until("it listens", async || sdk.log().contains("listening")).await;
    let server = system.spawn("serve").await;
    let mut events = Vec::new();
    for name in system.run(&["scenario"]).await.lines().filter_map(|line| line.split_whitespace().next()) {
        events.extend(json_lines(&system.run(&["scenario", name, "--provider", "paddle"]).await));
    }
    server.deliver("paddle", &events).await;

    let expected = String::from_iter(events.iter().map(|it| format!("read {}\n", it["event_id"].as_str().unwrap())));
    let last = events.last().unwrap()["event_id"].as_str().unwrap();
    until("it has the last, or refuses one", async || [last, "refused"].iter().any(|it| sdk.log().contains(it))).await;
    assert_eq!(sdk.log(), format!("listening\n{expected}"));
}

#[tokio::test]
async fn each_providers_handler_gets_the_body_and_the_signature_that_it_expects() {
    let handler = Receiver::start().await;
    let providers = ["adyen", "gocardless", "paddle", "razorpay", "square", "stripe", "generic"];
    let mut settings = String::from_iter(providers[..5].iter().map(|name| System::source(name, name)));
    settings = settings.replace("livemode = true", "livemode = false");
    settings += &format!("sources.adyen.capture = 'immediate'\nsources.square.public_url = '{PUBLIC_URL}'\n");
    let system = System::start(&(settings + &destination("old", &handler.url, AS_PROVIDER))).await;
    let server = system.spawn("serve").await;
    let (secrets, mut options) = ([Secret::new(SECRET.into(), None).unwrap()], Options::default());
    options.public_url = Some(PUBLIC_URL.into());

    for name in providers {
        let history = json_lines(&system.run(&["scenario", "refunded", "--provider", name]).await);
        let list = ["notificationItems", "events"].into_iter().find(|list| history[0].get(list).is_some());
        let alone = |list: &str, body: &Value, item: &Value| {
            let mut body = body.clone();
            body[list] = json!([item]);
            body.as_object_mut().unwrap().remove("meta");
            body
        };
        let expected: Vec<_> = match list {
            Some(list) => history
                .iter()
                .flat_map(|body| body[list].as_array().unwrap().iter().map(|item| alone(list, body, item)))
                .collect(),
            None => history.clone(),
        };
        let before = handler.received().len();
        server.deliver(name, &history).await;
        until(name, async || handler.received().len() == before + expected.len()).await;
        for (request, mut expected) in handler.received().iter().skip(before).zip(expected) {
            let (headers, body) = (&request.headers, &*request.body);
            let delivery =
                Delivery { headers, body, now: Utc::now(), secrets: &secrets, options: &options, certificate: None };
            provider_named(name).verify(&delivery).unwrap();
            // GoCardless's header has the name of hookfold's.
            let as_push = standardwebhooks::Webhook::new(PUSH_SECRET).unwrap().verify(body, headers);
            assert_eq!(as_push.is_ok(), name != "gocardless", "{name}");
            let data = "/notificationItems/0/NotificationRequestItem/additionalData";
            if let Some(data_sent) = request.json().pointer(data) {
                expected.pointer_mut(data).unwrap()["hmacSignature"] = data_sent["hmacSignature"].clone();
            }
            assert_eq!(request.json(), expected, "{name}");
            assert_eq!(headers.contains_key("x-razorpay-event-id"), name == "razorpay");
        }
    }
}

#[tokio::test]
async fn bytes_stay_as_they_came_and_a_type_in_a_header_comes_along() {
    let handler = Receiver::start().await;
    let shopify =
        format!("sources.store = {{ provider = 'custom', secrets = ['{SECRET}'], signature.scheme = 'shopify' }}\n");
    let system =
        System::start(&(shopify + &destination("old", &handler.url, "events = ['orders/*']\nsign_as = 'provider'")))
            .await;
    let server = system.spawn("serve").await;
    let body = "{ \"id\":1.50,\r\n \"name\": \"Zo\\u00eb\" }\n";
    system.write("order.json", body);
    for topic in ["carts/update", "orders/paid"] {
        let header = format!("X-Shopify-Topic: {topic}");
        system.run(&["send", "--source", "store", "--url", &server.ingest, "--raw", "-H", &header, "order.json"]).await;
    }
    until("it is forwarded", async || !handler.received().is_empty()).await;
    let request = handler.received().remove(0);
    assert_eq!(
        (&*request.body, request.headers["x-shopify-topic"].to_str().unwrap()),
        (body.as_bytes(), "orders/paid")
    );
    assert!(request.headers.contains_key("x-shopify-hmac-sha256"));
}

#[tokio::test]
async fn history_tests_fetched_objects_and_resolutions_are_not_forwarded() {
    let (handler, provider) = (Receiver::start().await, Receiver::start().await);
    let intent = json!({"id": "pi_1", "object": "payment_intent", "status": "succeeded", "amount": 5, "currency": "eur", "created": START});
    let objects: Objects = [("/v1/payment_intents/pi_1", vec![intent.clone()])].into();
    provider.answer(move |request| Some(api::answer(&objects, request)));
    let sources = api::settings("stripe", &provider)
        + "sources.stripe.refetch = 'always'\nsources.generic.live_since = 2026-06-01T00:00:00Z\n";
    let system = System::start(&sources).await;
    let server = system.spawn("serve").await;
    server.deliver("generic", [&payment("before", "captured", 0)]).await;
    system.feed().await;
    until("it is published", async || system.published().await.len() == 1).await;
    system.reload(&server, &(sources + &destination("old", &handler.url, "events = ['*']"))).await;
    until("it is known", async || server.json("/v1/destinations").await["data"][0]["backlog_is_exact"] == true).await;

    let mut of_intent = stripe("evt_1", "payment_intent.succeeded");
    of_intent["data"]["object"] = intent;
    let mut test = payment("test", "captured", 0);
    test["livemode"] = false.into();
    server.deliver("stripe", [&of_intent]).await;
    server.deliver("generic", [&test]).await;
    system.settle_fetches().await;
    assert!(!provider.received().is_empty());
    let missed = payment("missed", "captured", now());
    system
        .run(&[
            "log",
            "import",
            "--source",
            "generic",
            system.write_lines("old.jsonl", &[payment("old", "captured", 0), missed.clone()]),
        ])
        .await;
    system.run(&["resolve", "before", "--source", "generic", "--state", "refunded", "--note", "asked"]).await;
    until_last(&handler, &server).await;
    assert_eq!(ids(&handler), [json!("evt_1"), missed["id"].clone(), json!("last")]);
}

#[tokio::test]
async fn a_dead_event_holds_up_no_other_outlives_the_database_and_is_sent_as_erasure_left_it() {
    let handler = Receiver::start().await;
    handler
        .answer(|it| Some(if it.json()["data"]["id"] == "pay_1" { StatusCode::BAD_REQUEST } else { StatusCode::OK }));
    let system = System::start(&destination("old", &handler.url, "events = ['payment.*']\nmax_attempts = 2")).await;
    let mut server = system.spawn("serve").await;
    let refused = purchase("pay_1", "cus_1", "Ada");
    server.deliver("generic", [&refused, &generic("refund.pending", 0, json!({"id": "re_1"}))]).await;
    until_last(&handler, &server).await;
    let letters = async || {
        system.column("select concat_ws(' ', id, entity_id) from hookfold.dead_letters where kind = 'push'").await
    };
    until("it is a letter", async || letters().await == ["push-old-2-event pay_1"]).await;
    server.page("/payments/generic/pay_1").await.shows(&["the event payment.captured", "old dead"]);

    server.process.terminate();
    system.lose_database().await;
    system.run(&["migrate"]).await;
    let _server = system.spawn("serve").await;
    until("it is listed again", async || letters().await.len() == 1).await;
    system.run(&["erase", "--source", "generic", "--customer", "cus_1", "--yes"]).await;
    handler.answer(|_| Some(()));
    system.run(&["dead-letters", "retry", "push-old-2-event"]).await;
    until("it is taken", async || ids(&handler).len() == 2).await;
    let retried = handler.received().pop().unwrap();
    assert_eq!(
        (&retried.json()["id"], retried.headers["hookfold-reduced"].to_str().unwrap()),
        (&refused["id"], "erasure")
    );
    assert!(!retried.json().to_string().contains("Ada") && handler.received().len() == 4);

    system.run(&["resend", "--destination", "old", "--since", "1h", "--yes"]).await;
    until("both come again", async || ids(&handler).len() == 4).await;
    assert_eq!(ids(&handler)[2..], [refused["id"].clone(), json!("last")]);
}

#[tokio::test]
async fn a_destination_that_cannot_work_is_refused() {
    let system = System::unmigrated("");
    for (keys, words) in [
        ("events = []", "list types"),
        ("events = ['*.paid']", "list types"),
        ("sign_as = 'provider'", "add events"),
        ("events = ['*']\nreached = ['captured']", "it is for changes"),
        ("events = ['*']\nconcurrency = 4", "one at a time"),
        ("events = ['*']\nsign_as = 'provider'\nsources = ['paypal']", "only its provider can sign"),
    ] {
        system.configure(&(System::source("paypal", "paypal") + &destination("old", "http://127.0.0.1:1", keys)));
        assert!(system.refusal(&["engine"]).await.contains(words), "{keys}");
    }
}

#[tokio::test]
async fn retried_events_keep_their_order_and_are_not_overtaken_after_a_410() {
    let handler = Receiver::start().await;
    handler.answer(|it| Some(if it.json()["id"] == "evt_20" { StatusCode::GONE } else { StatusCode::BAD_REQUEST }));
    let system = System::start(&destination("old", &handler.url, "events = ['*']\nmax_attempts = 1")).await;
    let server = system.spawn("serve").await;
    let events = Vec::from_iter((0..23).map(|n| stripe(&format!("evt_{n}"), "customer.created")));
    server.deliver("stripe", &events).await;
    until("they are dead", async || system.value("select count(*) from hookfold.dead_letters").await == 21).await;
    handler.answer(|_| Some(()));
    system.run(&["dead-letters", "retry", "--all"]).await;
    until("all are taken", async || handler.taken().len() == events.len()).await;
    assert_eq!(handler.taken(), events);
}

const BACKLOG: usize = 900;

async fn with_a_backlog(settings: &str) -> System {
    let system = System::start(settings).await;
    let events = Vec::from_iter((0..BACKLOG).map(|n| stripe(&format!("evt_{n}"), "customer.created")));
    system.spawn("ingest").await.deliver("stripe", &events).await;
    system
}

async fn assert_backlog_is_taken_once(handler: &Receiver) {
    let last = format!("evt_{}", BACKLOG - 1).into();
    until("the last is taken", async || ids(handler).contains(&last)).await;
    for (n, id) in ids(handler).iter().enumerate() {
        assert_eq!(*id, format!("evt_{n}"));
    }
}

/// `terminate` blocks its thread, and the handler must answer meanwhile.
#[tokio::test(flavor = "multi_thread")]
async fn a_restart_or_a_reload_in_the_middle_of_a_backlog_repeats_nothing() {
    let handler = Receiver::start().await;
    let settings = destination("old", &handler.url, "events = ['*']");
    let system = with_a_backlog(&settings).await;
    for round in 1..=3 {
        let mut engine = system.spawn("engine").await;
        until("it forwards", async || handler.received().len() > round * 200).await;
        system.reload(&engine, &format!("{settings}timeout = '2{round}s'")).await;
        until("it forwards again", async || handler.received().len() > round * 200 + 100).await;
        engine.process.terminate();
    }
    let _engine = system.spawn("engine").await;
    assert_backlog_is_taken_once(&handler).await;
}

#[tokio::test]
async fn a_fold_that_fails_in_the_middle_of_a_backlog_repeats_nothing() {
    let handler = Receiver::start().await;
    let system = with_a_backlog(&destination("old", &handler.url, "events = ['*']")).await;
    let engine = system.spawn("engine").await;
    until("it forwards", async || !handler.received().is_empty()).await;
    system.execute("update hookfold.checkpoint set holder = 'another engine'").await;
    engine.logged(&["lost the lease"]).await;
    assert_backlog_is_taken_once(&handler).await;
}

#[tokio::test]
async fn a_destination_of_changes_does_not_turn_to_events_unasked() {
    let system = System::start(&destination("old", "http://127.0.0.1:1", "")).await;
    system.spawn("engine").await.process.terminate();
    system.configure(&destination("old", "http://127.0.0.1:1", "events = ['*']"));
    assert!(system.refusal(&["migrate"]).await.contains("--yes"));
}
