//! Destinations that are down, slow or failing lose nothing, and hold back nothing else.

use axum::{http::StatusCode, response::Redirect};
use hookfold_servers::free_port;
use hookfold_tests::{PUSH_SECRET, Receiver, System, events::payment, until};
use serde_json::Value;

pub fn destination(name: &str, url: &str, settings: &str) -> String {
    format!("[destinations.{name}]\nurl = '{url}'\nsecrets = ['{PUSH_SECRET}']\nfirst_retry = '10ms'\n{settings}\n")
}

fn life_of(id: &str) -> [Value; 3] {
    [payment(id, "authorized", 0), payment(id, "captured", 1), payment(id, "refunded", 2)]
}

/// The states that the receiver took for an entity, less repeats.
fn states(receiver: &Receiver, id: &str) -> Vec<Value> {
    let taken = receiver.taken().into_iter().filter(|change| change["subject"] == id);
    let mut states: Vec<_> = taken.map(|change| change["data"]["state"].clone()).collect();
    states.dedup();
    states
}

async fn has_whole_life(receiver: &Receiver, id: &str) {
    until(&format!("{id} is pushed"), async || states(receiver, id).len() >= 3).await;
    assert_eq!(states(receiver, id), ["authorized", "captured", "refunded"]);
}

#[tokio::test]
async fn pushes_verify_and_a_down_or_slow_destination_loses_nothing_and_delays_no_other() {
    let (healthy, slow, port) = (Receiver::start().await, Receiver::start().await, free_port().unwrap());
    slow.answer(|_| None::<()>);
    let settings = destination("healthy", &healthy.url, "reached = ['captured']")
        + &destination("slow", &slow.url, "timeout = '10m'")
        + &destination("down", &format!("http://127.0.0.1:{port}/?key=hidden"), "");
    let system = System::start(&format!("changes.retention = '1s'\n{settings}")).await;
    let mut node = system.spawn("serve").await;
    node.deliver("generic", &[life_of("pay_1"), life_of("pay_2")].concat()).await;

    until("the healthy one has both", async || healthy.taken().len() == 2).await;
    let webhook = standardwebhooks::Webhook::new(PUSH_SECRET).unwrap();
    for request in healthy.received() {
        webhook.verify(&request.body, &request.headers).unwrap();
        assert!(webhook.verify(b"{}", &request.headers).is_err());
        assert_eq!(request.json()["id"], request.headers["webhook-id"].to_str().unwrap());
        assert_eq!(request.json()["data"]["state"], "captured");
    }
    node.logged(&["push failed", "down"]).await;
    assert!(!node.process.log().contains("hidden"));
    until("the stream is trimmed", async || system.published().await.len() == 1).await;
    assert_eq!(system.value("select count(*) from hookfold.changes").await, 6);

    node.process.kill();
    slow.answer(|_| Some(()));
    let (back, _node) = (Receiver::on_port(port).await, system.spawn("serve").await);
    for (receiver, id) in [(&slow, "pay_1"), (&slow, "pay_2"), (&back, "pay_1"), (&back, "pay_2")] {
        has_whole_life(receiver, id).await;
    }
    until("the outbox is pruned", async || system.value("select count(*) from hookfold.changes").await == 0).await;
}

#[tokio::test]
async fn a_dead_push_holds_back_only_its_entity_and_outlives_the_database() {
    let receiver = Receiver::start().await;
    let is_good = |change: Value| change["subject"] == "pay_good";
    receiver
        .answer(move |it| Some(if is_good(it.json()) { StatusCode::OK } else { StatusCode::INTERNAL_SERVER_ERROR }));
    let system = System::start(&destination("shop", &receiver.url, "max_attempts = 3")).await;
    let mut node = system.spawn("serve").await;
    node.deliver("generic", &[life_of("pay_bad"), life_of("pay_worse"), life_of("pay_good")].concat()).await;

    has_whole_life(&receiver, "pay_good").await;
    let letters = async || system.column("select id from hookfold.dead_letters order by 1").await;
    until("both are dead", async || letters().await == ["push-shop-2-1", "push-shop-5-1"]).await;
    assert_eq!(receiver.received().len(), 3 + 3 + 3);
    assert!(node.json("/v1/dead-letters").await["data"][0]["reason"].as_str().unwrap().contains("500"));

    node.process.terminate().unwrap();
    system.execute("drop schema hookfold cascade").await;
    system.run(&["migrate"]).await;
    let node = system.spawn("serve").await;
    until("both are listed again", async || letters().await.len() == 2).await;
    assert_eq!(receiver.received().len(), 9);

    receiver.answer(|_| Some(()));
    for action in ["push-shop-2-1/retry", "push-shop-5-1/dismiss"] {
        let answer = node.http.post(format!("{}/v1/dead-letters/{action}", node.admin)).send().await.unwrap();
        assert_eq!(answer.status(), 202);
    }
    has_whole_life(&receiver, "pay_bad").await;
    until("the rest follows", async || states(&receiver, "pay_worse") == ["captured", "refunded"]).await;
    until("the letters are gone", async || letters().await.is_empty()).await;
}

#[tokio::test]
async fn a_redirect_is_a_failure_and_a_new_destination_hears_no_history() {
    let (receiver, elsewhere) = (Receiver::start().await, Receiver::start().await);
    let target = elsewhere.url.clone();
    receiver.answer(move |_| Some(Redirect::temporary(&target)));
    let system = System::start("").await;
    let mut node = system.spawn("serve").await;
    node.deliver("generic", &life_of("pay_old")).await;
    system.feed().await;
    node.process.terminate().unwrap();

    system.configure(&destination("shop", &receiver.url, "max_attempts = 1"));
    let node = system.spawn("serve").await;
    node.deliver("generic", [&payment("pay_new", "captured", 0)]).await;
    node.logged(&["dead letter", "redirects are not followed"]).await;
    assert_eq!(receiver.received().iter().map(|it| it.json()["subject"].clone()).collect::<Vec<_>>(), ["pay_new"]);
    assert!(elsewhere.received().is_empty());
}

#[tokio::test]
async fn a_failing_destination_has_its_own_health_and_leaves_the_engine_ready() {
    let (good, bad) = (Receiver::start().await, Receiver::start().await);
    bad.answer(|_| Some(StatusCode::INTERNAL_SERVER_ERROR));
    let system = System::start(&(destination("good", &good.url, "") + &destination("bad", &bad.url, ""))).await;
    let node = system.spawn("serve").await;
    node.deliver("generic", &life_of("pay_1")).await;
    has_whole_life(&good, "pay_1").await;

    node.counted(r#"hookfold_worker_healthy{worker="push to bad"} 0"#).await;
    node.counted(r#"hookfold_worker_healthy{worker="push to good"} 1"#).await;
    let answer = node.get("/readyz").await;
    assert!(answer.status() == 200 && answer.text().await.unwrap().contains("push to bad: it answered 500"));
    bad.answer(|_| Some(()));
    node.counted(r#"hookfold_worker_healthy{worker="push to bad"} 1"#).await;
}

#[tokio::test]
async fn a_destination_that_asks_for_a_pause_or_is_gone_gets_no_further_request() {
    let [busy, gone, failing] = [Receiver::start().await, Receiver::start().await, Receiver::start().await];
    busy.answer(|_| Some((StatusCode::TOO_MANY_REQUESTS, [("Retry-After", "120")])));
    gone.answer(|_| Some(StatusCode::GONE));
    failing.answer(|_| Some(StatusCode::INTERNAL_SERVER_ERROR));
    let settings = destination("busy", &busy.url, "")
        + &destination("gone", &gone.url, "")
        + &destination("failing", &failing.url, "");
    let system = System::start(&settings).await;
    let node = system.spawn("serve").await;
    // The third destination is the clock.
    let is_retried = async |id: &str| failing.received().iter().filter(|it| it.json()["subject"] == id).count() > 6;
    for id in ["pay_1", "pay_2"] {
        node.deliver("generic", [&payment(id, "captured", 0)]).await;
        until("the failing one is tried again and again", async || is_retried(id).await).await;
    }
    assert_eq!([busy.received().len(), gone.received().len()], [1, 1]);

    system.until_concern("410 Gone").await;
    gone.answer(|_| Some(()));
    system.run(&["dead-letters", "retry", "--all"]).await;
    until("it gets both", async || gone.taken().len() == 2).await;
}
