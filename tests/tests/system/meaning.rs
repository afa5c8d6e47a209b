//! What the newer columns and rows do to the feed, a rebuild and the views.

use hookfold_tests::{System, events::generic, scenario};
use serde_json::json;

#[tokio::test]
async fn filling_an_added_column_is_no_difference_and_no_change() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    let events = [
        generic("payment.captured", 0, json!({"id": "pay_1", "amount": 5, "subscription_id": "sub_1"})),
        generic("payment.something_new", 0, json!({"id": "pay_2"})),
    ];
    node.deliver("generic", &events).await;
    let (feed, rows) = (system.feed().await, system.rows().await);

    system.execute("update hookfold.payments set subscription_id = null, state_since = null, doubt = null").await;
    assert!(system.run(&["show", "pay_2"]).await.contains("a status that hookfold does not know"));
    system.run(&["rebuild", "--check"]).await;
    system.run(&["rebuild"]).await;
    assert_eq!((system.feed().await, system.rows().await), (feed, rows));

    system.execute("update hookfold.payments set subscription_id = 'wrong'").await;
    assert!(!system.output(&["rebuild", "--check"]).await.status.success());
}

#[tokio::test]
async fn old_orders_are_kept_and_announced_on_no_path() {
    let source = System::source("razorpay", "razorpay");
    let system = System::start(&format!("{source}sources.razorpay.announce_since = {{ checkout = 2026-06-01 }}")).await;
    let node = system.spawn("serve").await;
    let old = scenario::named("razorpay-payment-inside-a-link-event").events.remove(0);
    node.deliver("razorpay", [&old]).await;
    system.settle().await;
    drop(node);

    // As release 0.1.0 left the tables.
    system.execute("delete from hookfold.checkouts; delete from hookfold.milestones where kind = 'checkout'").await;
    let node = system.spawn("serve").await;
    system.run(&["rebuild"]).await;
    system.run(&["replay", "--source", "razorpay"]).await;
    let new = old.to_string().replace("1780000005", "1790000005").replace("_rz1", "_rz2").replace("_link1", "_link2");
    node.deliver("razorpay", [&serde_json::from_str(&new).unwrap()]).await;

    let feed = system.feed().await;
    let of_orders = feed.iter().filter(|change| change["data"]["kind"] == "checkout");
    assert_eq!(Vec::from_iter(of_orders.map(|change| &change["subject"])), ["order_rz2"]);
    assert_eq!(system.column("select state from hookfold.checkouts").await, ["paid", "paid"]);
}

#[tokio::test]
async fn a_connected_accounts_side_of_a_transfer_is_no_second_sale() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    node.deliver("stripe", &scenario::named("stripe-destination-charge-has-a-copy").events).await;
    system.settle().await;
    assert_eq!(system.column("select captured from hookfold.money_by_day").await, [5000]);
}
