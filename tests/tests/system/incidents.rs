//! Dead letters, their alerts, and healing by replay.

use futures_util::StreamExt;
use hookfold_tests::{
    PUSH_SECRET, Receiver, System,
    events::{FIX, histories, unreadable},
    json_lines,
    scenario::check_rows,
    until, within_patience,
};
use serde_json::Value;

#[tokio::test]
async fn the_first_dead_letter_alerts_everywhere_and_more_of_its_cause_do_not() {
    let pager = Receiver::start().await;
    let system = System::start(&format!("alerts = {{ url = '{}', secrets = ['{PUSH_SECRET}'] }}", pager.url)).await;
    let client = async_nats::connect(system.nats.url()).await.unwrap();
    let mut broadcasts = client.subscribe("hookfold.alerts").await.unwrap();
    let mut node = system.spawn("serve").await;

    node.deliver("generic", [&unreadable("pay_0", "")]).await;
    until("someone is paged", async || pager.taken().len() == 1).await;
    let page = pager.received().remove(0);
    standardwebhooks::Webhook::new(PUSH_SECRET).unwrap().verify(&page.body, &page.headers).unwrap();
    let broadcast = within_patience("the alert is broadcast", broadcasts.next()).await.unwrap();
    let broadcast: Value = serde_json::from_slice(&broadcast.payload).unwrap();
    assert_eq!((&page.json()["data"]["example"], &broadcast), (&"event-2".into(), &page.json()));
    node.logged(&["alert: dead letters"]).await;
    node.counted("hookfold_dead_letters 1").await;
    node.counted("hookfold_alerts_total").await;

    node.deliver("generic", &(1..400).map(|n| unreadable(&format!("pay_{n}"), "")).collect::<Vec<_>>()).await;
    system.settle().await;
    node.process.terminate();
    system.configure(&format!("alerts = {{ url = '{}', format = 'slack' }}", pager.url));
    let node = system.spawn("serve").await;
    node.post("stripe", "another cause").await;
    until("the other cause is told", async || pager.taken().len() > 1).await;
    let pages = pager.taken();
    assert!(pages.len() == 2 && pages[1]["text"].as_str().unwrap().contains("from stripe"), "{pages:?}");
}

#[tokio::test]
async fn dead_letters_are_listed_shown_retried_and_dismissed_and_that_outlives_the_database() {
    let system = System::start("").await;
    let mut node = system.spawn("serve").await;
    node.deliver("generic", &[unreadable("pay_1", "a note"), unreadable("pay_2", "")]).await;
    node.post("generic", "hopeless").await;
    system.settle().await;
    let ids = async || -> Vec<_> {
        json_lines(&system.run(&["dead-letters", "list", "--json"]).await).iter().map(|it| it["id"].clone()).collect()
    };
    assert_eq!(ids().await, ["event-2", "event-3", "event-4"]);
    assert!(system.run(&["dead-letters", "show", "event-2"]).await.contains("a note"));
    assert!(system.refusal(&["dead-letters", "retry", "--all"]).await.contains("3 still dead"));
    assert!(system.refusal(&["dead-letters", "retry", "event-9"]).await.contains("no dead letter"));
    node.process.terminate();

    system.configure(FIX);
    system.run(&["dead-letters", "retry", "event-2", "event-3"]).await;
    assert_eq!(system.column("select state from hookfold.payments").await, ["captured"; 2]);
    system.run(&["dead-letters", "dismiss", "event-4"]).await;
    assert_eq!(ids().await, [""; 0]);

    let _engine = system.spawn("engine").await;
    let feed = system.feed().await;
    assert_eq!(feed.iter().map(|it| it["data"]["first_reached"][0].clone()).collect::<Vec<_>>(), ["captured"; 2]);
    drop(_engine);
    system.lose_database().await;
    system.run(&["rebuild"]).await;
    let _engine = system.spawn("engine").await;
    assert_eq!((ids().await.len(), system.feed().await), (0, feed));
}

#[tokio::test]
async fn replay_heals_what_was_misread_and_has_no_double_effect() {
    let (system, history) = (System::start("sources.stripe.livemode = true").await, histories(0..15));
    let mut node = system.spawn("serve").await;
    node.deliver("stripe", &history.events).await;
    node.deliver("generic", [&unreadable("pay_1", "")]).await;
    system.settle().await;
    node.process.terminate();
    system.configure(FIX);
    system.run(&["migrate", "--yes"]).await;
    let _node = system.spawn("serve").await;

    let preview = system.run(&["replay", "--source", "stripe", "--since", "1h", "--dry-run", "--json"]).await;
    system.run(&["replay", "--provider", "stripe", "--until", "1h"]).await;
    assert_eq!(system.rows().await.len(), 0);
    system.run(&["replay", "--source", "stripe", "--since", "1h"]).await;
    check_rows(&history.rows, &system.rows().await).unwrap();
    assert_eq!(json_lines(&preview).len(), system.rows().await.len());

    assert_eq!(system.value("select count(*) from hookfold.dead_letters").await, 1);
    system.run(&["replay", "--event", "pay_1-payment.captured-0"]).await;
    assert_eq!(system.value("select count(*) from hookfold.dead_letters").await, 0);

    let feed = system.feed().await;
    assert!(system.run(&["replay", "--since", "1h"]).await.contains("changed nothing"));
    assert_eq!(system.feed().await, feed);
    system.run(&["rebuild", "--check"]).await;
}
