//! The programs in `examples/` do what they say.

use std::{collections::BTreeSet, fs, path::Path, process::Command};

use hookfold_generators::history::History;
use hookfold_tests::{
    PUBLIC_URL, System, events::generic, hookfold, keys::RSA, output_of, sales::Sales, scenario::shuffled, until,
};
use serde_json::{Value, json};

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
    node.deliver("generic", [&generic("checkout.paid", 0, json!({"id": "cs_signup", "mode": "subscription"}))]).await;
    node.deliver("stripe", &Sales::at("stripe").test).await;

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
async fn ship_orders_ships_what_was_paid_at_all_seven_providers() {
    const WITHOUT_CHECKOUTS: [&str; 2] = ["adyen", "gocardless"];
    let source = |name: &&str| {
        System::source(&format!("{name}_1"), name) + &format!("sources.{name}_1.live_since = 2000-01-01\n")
    };
    let settings = format!(
        "{}sources.adyen_1.capture = 'manual'
        sources.paypal_1.certificate_file = 'paypal.pem'
        sources.square_1.public_url = '{PUBLIC_URL}'",
        String::from_iter(History::PROVIDERS.iter().map(source))
    );
    let system = System::start(&settings).await;
    system.write("paypal.pem", &RSA.certificate);
    let node = system.spawn("serve").await;

    let mut paid = BTreeSet::new();
    for provider in History::PROVIDERS {
        // Stripe's first checkouts are all signups.
        let seeds = if provider == "stripe" { 0..40 } else { 0..14 };
        // A GoCardless payment that fails late has rightly shipped, and its last state does not show that.
        let histories = seeds.filter_map(|seed| History::generate_at(provider, seed));
        let fails =
            |history: &History| provider == "gocardless" && json!(history.events).to_string().contains("failed");
        let history: History = histories.filter(|history| !fails(history)).collect();
        let live = json!(history.events).to_string().replace(r#""livemode":false"#, r#""livemode":true"#);
        let live: Vec<Value> = serde_json::from_str(&live.replace(r#""live":"false""#, r#""live":"true""#)).unwrap();
        node.flood(&format!("{provider}_1"), shuffled(&live, 1)).await;

        let (table, states) = match WITHOUT_CHECKOUTS.contains(&provider) {
            true => ("payments", &["captured", "partially_refunded", "refunded"][..]),
            false => ("checkouts", &["paid"][..]),
        };
        let is_paid = |row: &&Value| {
            let is_order = table == "payments" || row["mode"] != "setup" && row["subscription_id"].is_null();
            row["table"] == table && states.iter().any(|it| row["state"] == *it) && is_order
        };
        let key = |row: &Value| format!("%2Fhookfold%2Fsources%2F{provider}_1 {}", row["id"].as_str().unwrap());
        let before = paid.len();
        paid.extend(history.rows.iter().filter(is_paid).map(key));
        assert!(paid.len() > before, "{provider} has nothing to ship");
    }
    system.settle().await;
    node.deliver("generic", [&generic("checkout.paid", 0, json!({"id": "the_last"}))]).await;
    paid.insert("%2Fhookfold%2Fsources%2Fgeneric the_last".into());

    let program = Path::new(hookfold().get_program()).with_file_name("examples/ship_orders");
    let shipments = system.folder().join("shipments");
    let sources = WITHOUT_CHECKOUTS.map(|provider| format!("{provider}_1"));
    let example = system.background(Command::new(&program).arg(system.nats.url()).arg(&shipments).args(sources));
    until("the last order is shipped", async || example.log().contains("the_last")).await;
    let shipped = fs::read_dir(shipments).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    assert_eq!(BTreeSet::from_iter(shipped), paid);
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
