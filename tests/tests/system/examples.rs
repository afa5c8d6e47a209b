//! The programs in `examples/` do what they say.

use std::{fs, path::Path, process::Command};

use hookfold_tests::{System, events::generic, hookfold, output_of, scenario::shuffled, until};
use serde_json::json;

#[tokio::test]
async fn ship_orders_ships_each_paid_checkout_once() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    let checkout = |n, state, second| {
        generic(
            &format!("checkout.{state}"),
            second,
            json!({"id": format!("cs_{n}"), "reference": format!("order-{n}")}),
        )
    };
    let events = [
        [checkout(1, "open", 0), checkout(1, "completed", 1), checkout(1, "paid", 2)],
        [checkout(2, "open", 0), checkout(2, "completed", 1), checkout(2, "failed", 2)],
    ];
    node.deliver("generic", shuffled(&events.concat(), 3)).await;

    let program = Path::new(hookfold().get_program()).with_file_name("examples/ship_orders");
    let shipments = system.folder().join("shipments");
    for (n, expected) in [(3, "shipped \"order-1\"\nshipped \"order-3\"\n"), (4, "shipped \"order-4\"\n")] {
        let mut example = system.background(Command::new(&program).arg(system.nats.url()).arg(&shipments));
        node.deliver("generic", [&checkout(n, "paid", 0)]).await;
        until("the order is shipped", async || example.log().contains(&format!("order-{n}"))).await;
        assert_eq!(example.log(), expected);
        example.kill();
        // The next run gets everything again.
        system.jetstream().await.delete_consumer_from_stream("shipping", "HOOKFOLD_CHANGES").await.unwrap();
    }
    assert_eq!(fs::read_dir(shipments).unwrap().count(), 3);
}

#[tokio::test]
async fn accounts_starts_from_current_rows_and_then_follows() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    let subscription = |id, state, second| generic(&format!("subscription.{state}"), second, json!({"id": id}));
    node.deliver("generic", &[subscription("sub_1", "active", 0), subscription("sub_2", "active", 0)]).await;
    system.settle().await;

    let (script, db) = (concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/accounts.py"), system.folder().join("db"));
    let example = system.background(Command::new("python3").args([script, &node.admin]).arg(&db).env("no_proxy", "*"));
    until("it follows", async || example.log().contains("following")).await;
    let invoice = |state, attempts: i64| {
        let data = json!({"id": "in_1", "attempt_count": attempts, "billing_reason": "subscription_cycle"});
        generic(&format!("invoice.{state}"), attempts, data)
    };
    let refund = |state, second| generic(&format!("refund.{state}"), second, json!({"id": "re_1", "amount": 5}));
    let events = [
        subscription("sub_2", "canceled", 9),
        subscription("sub_2", "active", 5),
        invoice("open", 0),
        invoice("open", 1),
        invoice("open", 2),
        invoice("paid", 3),
        refund("succeeded", 1),
        refund("pending", 0),
    ];
    node.deliver("generic", events.iter().chain(&events)).await;

    let dump = "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); \
        print(*db.execute('select subscription, granted from access order by 1'), *db.execute('select key from mail order by 1'))";
    let mut printed = String::new();
    until("the refund is mailed", async || {
        let mut python = Command::new("python3");
        python.args(["-c", dump]).arg(&db);
        printed = String::from_utf8(output_of(python).await.stdout).unwrap();
        printed.contains("refund")
    })
    .await;
    let mails = "('generic/invoice/in_1/1',) ('generic/invoice/in_1/2',) ('generic/refund/re_1',)";
    assert_eq!(printed.trim(), format!("('sub_1', 1) ('sub_2', 0) {mails}"));
}
