//! The console's buttons take only what their page showed, do it once, and say truly what came of it.

use axum::http::StatusCode;
use hookfold_tests::{
    Node, Receiver, System,
    browser::{Browser, ENTER},
    events::{FIX, generic, payment, unreadable},
    pages::Page,
    until,
};
use itertools::Itertools;
use serde_json::json;
use tokio::join;

use crate::push::destination;

const PAYMENT: &str = "/payments/generic/pay_1";

async fn with_letters(count: usize) -> (System, Node) {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    node.flood("generic", &(0..count).map(|n| unreadable(&format!("pay_{n}"), "")).collect_vec()).await;
    system.settle().await;
    (system, node)
}

async fn with_a_doubt() -> (System, Node) {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    node.deliver("generic", &[payment("pay_1", "canceled", 0), payment("pay_1", "captured", 1)]).await;
    system.settle().await;
    (system, node)
}

/// That of the newest letters.
async fn page_of_cause(node: &Node) -> Page {
    let html = node.page("/dead-letters").await.html;
    node.page(&html.split('"').find(|it| it.starts_with("/dead-letters/by-cause?")).unwrap().replace("&amp;", "&"))
        .await
}

async fn open_letters(system: &System) -> serde_json::Value {
    system.value("select count(*) from hookfold.dead_letters").await
}

async fn resolutions(system: &System) -> serde_json::Value {
    system.value("select count(*) from hookfold.events where type = 'hookfold.resolved'").await
}

#[tokio::test]
async fn a_retry_says_how_many_were_folded_and_how_many_died_again_of_another_cause() {
    let (system, mut node) = with_letters(299).await;
    system.execute("update hookfold.dead_letters set reason = 'what an older release said'").await;
    let said = node.submit(&page_of_cause(&node).await.form("Retry all 299")).await;
    said.shows(&["Retried 299 letters. 0 folded, 299 still dead. Of those, 299 failed for another cause"]);

    node.process.terminate();
    system.configure(FIX);
    let node = system.spawn("serve").await;
    let said = node.submit(&node.page("/dead-letters/event-7").await.form("Retry")).await;
    said.shows(&["Retried 1 letter. 1 folded, 0 still dead."]);
    node.submit(&page_of_cause(&node).await.form("Retry all 298")).await.shows(&["298 folded, 0 still dead."]);
}

#[tokio::test]
async fn dismissed_pushes_are_not_called_dead() {
    let service = Receiver::start().await;
    service.answer(|_| Some(StatusCode::BAD_GATEWAY));
    let system = System::start(&destination("shipping", &service.url, "max_attempts = 1")).await;
    let node = system.spawn("serve").await;
    node.flood("generic", &(0..300).map(|n| payment(&format!("pay_{n}"), "captured", 0)).collect_vec()).await;
    until("all are dead", async || open_letters(&system).await == 300).await;
    let said = node.submit(&page_of_cause(&node).await.form("Dismiss all 300")).await;
    said.shows(&["Dismissed 300 letters.", "0 open letters"]).lacks(&["still dead", "Retry all"]);
}

#[tokio::test]
async fn a_second_click_does_no_harm_and_no_address_can_forge_a_result() {
    let (system, node) = with_letters(3).await;
    let standby = system.spawn("engine").await;
    let cause = page_of_cause(&node).await;
    let dismiss = cause.form("Dismiss all 3");
    let (first, second) = join!(node.submit(&dismiss), node.submit(&dismiss));
    for said in [&first, &second] {
        said.shows(&["Dismissed 3 letters."]);
    }
    standby.submit(&dismiss).await.shows(&["Nothing was done"]).lacks(&["Dismissed 0"]);
    assert_eq!(system.value("select count(*) from hookfold.commands where command = 'dismiss'").await, 1);

    node.deliver("generic", &[payment("pay_1", "canceled", 5), payment("pay_1", "captured", 6)]).await;
    system.settle().await;
    let typed = node.page(PAYMENT).await.form("Resolve…").with("state", "captured").with("note", "asked the bank");
    let resolve = node.submit(&typed).await.form("Resolve");
    let (once, twice) = join!(node.submit(&resolve), node.submit(&resolve));
    for said in [once, twice, standby.submit(&resolve).await] {
        said.shows(&["Resolved payment pay_1"]).lacks(&["Conflict"]);
    }
    assert_eq!(resolutions(&system).await, 1);

    let (_, key) = first.url.as_str().rsplit_once('&').unwrap();
    let of_cause = format!("{}?{}", cause.url.path(), cause.url.query().unwrap());
    for forged in
        [format!("{of_cause}&done=retry&count=9"), format!("{PAYMENT}?resolved=true"), format!("{PAYMENT}?{key}")]
    {
        assert!(!node.page(&forged).await.html.contains(r#"role="status""#), "{forged}");
    }
}

#[tokio::test]
async fn a_bulk_action_and_its_undo_take_only_what_was_shown() {
    let (system, node) = with_letters(60).await;
    node.submit(&node.page("/dead-letters/event-7").await.form("Dismiss")).await.shows(&["It is dismissed."]);
    let dismiss = page_of_cause(&node).await.form("Dismiss all 59");
    node.deliver("generic", [&unreadable("pay_since", "")]).await;
    system.settle().await;
    let said = node.submit(&dismiss).await;
    said.shows(&["Dismissed 59 letters.", "1 open letter", "pay_since"]);

    let dismissed = node.page(&said.link("60 dismissed")).await;
    dismissed.shows(&["event-7", "Reopen all 60"]);
    node.page(&dismissed.link("Newer")).await.shows(&["event-61"]).lacks(&["pay_since"]);
    node.submit(&said.form("Undo")).await.shows(&["Reopened 59 letters.", "1 dismissed"]);
    assert_eq!(system.column("select id from hookfold.dismissed_letters").await, ["event-7"]);

    assert!(system.run(&["dead-letters", "dismiss", "--like", "event-8"]).await.contains("Dismissed 60."));
    assert!(system.run(&["dead-letters", "reopen", "event-7", "event-8"]).await.contains("Reopened 2."));
    system.run(&["rebuild"]).await;
    assert_eq!(open_letters(&system).await, 2);
}

#[tokio::test]
async fn a_resolution_takes_amounts_warns_first_keeps_what_was_typed_and_can_be_corrected() {
    let (system, node) = with_a_doubt().await;
    let typed = |page: Page, amount| {
        page.form("Resolve…")
            .with("state", "captured")
            .with("amount.amount_captured", amount)
            .with("note", "asked the bank")
    };
    let stale = typed(node.page(PAYMENT).await, "700");
    let refused = node.submit(&stale.clone().with("amount.amount_captured", "7.00")).await;
    refused.shows(&["whole number of minor units", "Events, in their true order"]);
    assert!(refused.status == 400 && refused.html.contains(r#"value="asked the bank""#), "{}", refused.html);

    node.deliver("generic", [&payment("pay_1", "captured", 2)]).await;
    system.settle().await;
    let moved = node.submit(&stale).await;
    assert!(moved.status == 409 && moved.html.contains(r#"value="asked the bank""#), "{}", moved.html);

    let preview = node.submit(&typed(moved, "700")).await;
    preview.shows(&["amount captured7.00 EUR", "announcescaptured", "can ship an order"]);
    assert_eq!(resolutions(&system).await, 0);
    let resolved = node.submit(&preview.form("Resolve")).await;
    let row = "select concat_ws(' ', state, amount_captured, in_doubt) from hookfold.payments";
    assert_eq!(system.value(row).await, "captured 700 f");

    resolved.shows(&["Correct this row"]);
    node.submit(&node.submit(&typed(resolved, "900")).await.form("Resolve")).await;
    assert_eq!(system.value(row).await, "captured 900 f");

    node.deliver("generic", [&generic("payment.captured", 0, json!({"id": "pay_2", "amount": 5, "fee": "a lot"}))])
        .await;
    system.settle().await;
    node.page("/payments/generic/pay_2").await.shows(&["It lacks: fee."]);
}

#[tokio::test]
#[ignore = "needs Chromium and chromedriver"]
async fn a_double_click_in_a_browser_resolves_once() {
    let (system, node) = with_a_doubt().await;
    let browser = Browser::start_impatient(&system).await;
    browser.emulate((390, 800), "light").await;
    browser.open(&format!("{}{PAYMENT}", node.admin)).await;
    browser.shows("Its true state").await;
    browser.tab_to("[name=note]").await;
    browser.press(&format!("asked{ENTER}")).await;
    browser.shows("Nothing is changed yet").await;
    browser.tab_to("[name=ticket] ~ button").await;
    browser.evaluate("addEventListener('submit', () => sessionStorage.setItem(sessionStorage.length, ''))").await;

    // While the lock holds up the first request, the second cancels it.
    let lock = system.hold("lock hookfold.milestones in exclusive mode").await;
    browser.press_focused_button().await;
    until("the resolution is in the log", async || {
        system.export().await.iter().any(|it| it["origin"] == "control" && it["source"] == "generic")
    })
    .await;
    browser.press_focused_button().await;
    drop(lock);

    browser.shows("Resolved payment pay_1:").await;
    assert_eq!(browser.evaluate("sessionStorage.length").await, 2, "the form was submitted twice");
    assert_eq!(resolutions(&system).await, 1);
}
