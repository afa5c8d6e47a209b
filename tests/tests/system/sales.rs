//! Sales on real servers. The fold's own tests cover their rules.

use hookfold_tests::{
    PUSH_SECRET, Receiver, System,
    events::{generic, now},
    json_lines,
    scenario::shuffled,
    story::Story,
    until,
};
use serde_json::{Value, json};

use crate::fixtures::{self, Install};

pub const SHOP: &str = "sales.shop.sources = ['generic']\n";

/// A generic payment of 10 euros towards an order, so many seconds ago.
pub fn towards(order: &str, id: &str, state: &str, ago: i64) -> Value {
    let data = json!({"id": id, "amount": 1000, "currency": "eur", "reference": order, "customer_id": "cus_1"});
    generic(&format!("payment.{state}"), now() - ago, data)
}

/// Each state that the feed has announced of this kind, behind its row's id.
pub async fn announced(system: &System, kind: &str) -> Vec<String> {
    let of_change = |change: Value| {
        let states = change["data"]["first_reached"].as_array().unwrap().iter();
        Vec::from_iter(states.map(|it| format!("{} {}", change["subject"].as_str().unwrap(), it.as_str().unwrap())))
    };
    system.feed().await.into_iter().filter(|change| change["data"]["kind"] == kind).flat_map(of_change).collect()
}

pub async fn until_states(system: &System, table: &str, expected: &[&str]) {
    let sql = format!("select id || ' ' || state from hookfold.{table} order by id");
    until(&format!("{table} are {expected:?}"), async || system.column(&sql).await == expected).await;
}

#[tokio::test]
async fn a_sale_has_all_that_other_kinds_have() {
    let service = Receiver::start().await;
    let push = format!("url = '{}', secrets = ['{PUSH_SECRET}'], kinds = ['sale'], reached = ['paid']", service.url);
    let system =
        System::start(&format!("{SHOP}sales.shop.total_from = 'generic'\ndestinations.ship = {{ {push} }}")).await;
    let node = system.spawn("serve").await;
    let total = json!({"id": "cart_1", "reference": "order-1", "amount": 2000, "currency": "eur"});
    node.deliver("generic", &[towards("order-1", "pay_1", "captured", 9), generic("checkout.open", now() - 10, total)])
        .await;
    system.settle().await;

    let page = node.get("/sales/shop/order-1").await.text().await.unwrap();
    for words in ["It must not ship yet.", "Less than the total has been taken.", "href=\"/payments/generic/pay_1\""] {
        assert!(page.contains(words), "{words}: {page}");
    }
    let shown = system.run(&["show", "order-1"]).await;
    assert!(
        shown.starts_with("sale order-1 of shop: part_paid") && shown.contains("payment pay_1 of generic"),
        "{shown}"
    );

    let rest = [towards("order-1", "pay_2", "captured", 8)];
    let (row, ()) = tokio::join!(node.json("/v1/sales/shop/order-1?wait_for=paid"), node.deliver("generic", &rest));
    assert_eq!(
        json!([row["state"], row["total"], row["amount_paid"], row["overpaid"]]),
        json!(["paid", 2000, 2000, false])
    );
    until("it is pushed", async || service.taken().len() == 1).await;
    assert_eq!(service.taken()[0]["subject"], "order-1");
    assert_eq!(node.json("/v1/changes?kind=sale&source=shop&reached=paid").await["data"].as_array().unwrap().len(), 1);
    assert_eq!(node.json("/v1/sales/shop/order-1/history").await["events"].as_array().unwrap().len(), 3);
    assert!(node.json("/v1/openapi.json").await["paths"]["/v1/sales/{source}/{id}"].is_object());
    for path in ["/sales", "/search?q=order-1", "/search?q=cus_1"] {
        assert!(node.get(path).await.text().await.unwrap().contains("/sales/shop/order-1"), "{path}");
    }

    node.deliver("generic", &["pay_1", "pay_2"].map(|id| towards("order-1", id, "refunded", 5))).await;
    assert_eq!(announced(&system, "sale").await, ["order-1 paid", "order-1 reversed"]);
    let before_the_refunds =
        system.value("select occurred_at from hookfold.events where event_id like 'pay_2-payment.captured%'").await;
    let paid_then = system.run(&["show", "order-1", "--at", before_the_refunds.as_str().unwrap()]).await;
    assert!(paid_then.starts_with("sale order-1 of shop: paid"), "{paid_then}");
    system.run(&["rebuild", "--check"]).await;
    assert!(system.run(&["rebuild"]).await.contains("changed nothing"));
}

#[tokio::test]
async fn every_story_ends_the_same_on_real_servers() {
    let stories = Story::all();
    // Each provider's secrets and keys are tested elsewhere, so these are imported. Every fifth keeps it quick.
    let stories = Vec::from_iter(stories.iter().filter(|it| it.entitlements.is_empty()).step_by(5).enumerate());
    let settings = String::from_iter(stories.iter().map(|(number, story)| story.settings(&format!("_{number}"))));
    let system = System::start(&settings).await;
    let _engine = system.spawn("engine").await;
    for (number, story) in &stories {
        for source in story.sources.keys() {
            let bodies = shuffled(&story.events, 1).into_iter().filter(|it| it.source == *source);
            let file = system.write_lines("events.jsonl", &Vec::from_iter(bodies.map(|it| it.body.clone())));
            system.run(&["log", "import", "--source", &format!("{source}_{number}"), file]).await;
        }
    }
    system.settle().await;
    for (number, story) in stories {
        let sql = format!(
            "select to_jsonb(it) || jsonb_build_object('table', 'sales', 'source', split_part(source, '_', 1))
             from hookfold.sales it where split_part(source, '_', 2) = '{number}'"
        );
        assert_eq!(story.expect.last().unwrap().check(&system.column(&sql).await), Ok(()), "{}", story.name);
    }
    system.run(&["rebuild", "--check"]).await;
}

#[tokio::test]
async fn a_held_sale_is_a_concern_until_it_is_resolved_and_an_erasure_takes_the_note() {
    let system = System::start(SHOP).await;
    let mut node = system.spawn("serve").await;
    let mut in_dollars = towards("order-1", "pay_2", "captured", 8);
    in_dollars["data"]["currency"] = "usd".into();
    let total = json!({"id": "cs_1", "reference": "order-1", "amount": 1000, "currency": "eur"});
    node.deliver("generic", &[generic("checkout.completed", now() - 9, total), in_dollars]).await;
    system.until_concern("1 live sale held").await;
    assert_eq!(system.column("select doubt from hookfold.sales where state = 'held'").await, ["mixed_currencies"]);

    let resolve = ["resolve", "order-1", "--source", "shop", "--state", "paid", "--note", "agreed with the buyer"];
    assert_eq!(system.run(&resolve).await, "Resolved sale order-1: paid.\n");
    system.until_all_is_well().await;
    let told = announced(&system, "sale").await;
    assert_eq!(told.last().unwrap(), "order-1 paid");
    assert!(system.run(&["show", "order-1"]).await.contains("agreed with the buyer"));

    system.run(&["erase", "--source", "generic", "--customer", "cus_1", "--yes"]).await;
    assert!(!system.dump().await.contains("agreed with"));
    assert!(!json!(system.export().await).to_string().contains("agreed with"));
    node.process.terminate();
    system.lose_database().await;
    system.run(&["rebuild"]).await;
    let _node = system.spawn("serve").await;
    until_states(&system, "sales", &["order-1 paid"]).await;
    assert_eq!(announced(&system, "sale").await, told);
}

#[tokio::test]
async fn a_late_declaration_is_filled_from_history_and_never_announces_an_old_order() {
    let system = System::start("").await;
    let mut node = system.spawn("serve").await;
    let old = Vec::from_iter((0..600).map(|it| towards(&format!("old-{it}"), &format!("pay_{it}"), "captured", 9)));
    node.flood("generic", old.iter().chain([&towards("slow", "pay_slow", "authorized", 9)])).await;
    system.settle().await;

    system.configure(SHOP);
    assert!(system.run(&["migrate"]).await.contains("fill it from history"));
    system.reload(&node, SHOP).await;
    until("it is declared", async || node.get("/v1/sales").await.status() == 200).await;
    let later = [
        towards("slow", "pay_slow", "captured", 1),
        towards("old-1", "pay_again", "captured", 1),
        towards("old-2", "pay_2", "refunded", 1),
    ];
    node.deliver("generic", &later).await;
    until("it is filled", async || system.value("select count(*) from hookfold.sales").await == 601).await;
    system.until_all_is_well().await;
    assert_eq!(announced(&system, "sale").await, ["slow paid"]);
    let rows = system.query("select * from hookfold.sales order by id").await;

    node.process.terminate();
    system.lose_database().await;
    system.run(&["rebuild"]).await;
    let node = system.spawn("serve").await;
    system.until_all_is_well().await;
    assert_eq!(system.query("select * from hookfold.sales order by id").await, rows);
    node.deliver("generic", &[towards("old-3", "pay_more", "captured", 0), towards("new", "pay_new", "captured", 0)])
        .await;
    assert_eq!(announced(&system, "sale").await, ["slow paid", "new paid"]);
    system.run(&["rebuild", "--check"]).await;

    system.reload(&node, "").await;
    assert!(system.refusal(&["migrate"]).await.contains("--yes"));
    system.run(&["migrate", "--yes"]).await;
    until("its rows are gone", async || system.value("select count(*) from hookfold.sales").await == 0).await;
    system.configure(SHOP);
    system.run(&["migrate", "--yes"]).await;
    until("they are back", async || system.value("select count(*) from hookfold.sales").await == 602).await;
    assert_eq!(announced(&system, "sale").await, ["slow paid", "new paid"]);
}

#[tokio::test]
async fn a_reference_that_thousands_share_holds_its_sale_and_stops_nothing() {
    let system = System::start(SHOP).await;
    let node = system.spawn("serve").await;
    let crowd = Vec::from_iter((0..2000).map(|it| towards("none", &format!("pay_{it}"), "captured", 9)));
    node.flood("generic", &crowd).await;
    node.deliver("generic", [&towards("order-1", "pay_alone", "captured", 0)]).await;
    system.settle().await;
    let rows = system.column("select concat_ws(' ', id, state, doubt) from hookfold.sales order by id").await;
    assert_eq!(rows, ["none held too_many_members", "order-1 paid"]);
    system.run(&["rebuild", "--check"]).await;
}

#[tokio::test]
async fn a_payment_with_thousands_of_events_still_reaches_its_sale() {
    let system = System::start(SHOP).await;
    let node = system.spawn("serve").await;
    let mut events = Vec::from_iter((10..3000).map(|ago| towards("order-1", "pay_1", "pending", ago)));
    events.push(towards("order-1", "pay_1", "captured", 0));
    node.flood("generic", events.iter().rev().skip(1)).await;
    node.deliver("generic", events.last()).await;
    until_states(&system, "sales", &["order-1 paid"]).await;
    assert_eq!(announced(&system, "sale").await, ["order-1 paid"]);
    system.run(&["rebuild", "--check"]).await;
}

#[tokio::test]
async fn a_payment_that_stays_without_a_reference_is_a_concern_and_a_test_order_has_its_own_row() {
    let system = System::start(SHOP).await;
    let node = system.spawn("serve").await;
    let lone = json!({"id": "pay_1", "amount": 1000, "currency": "eur"});
    node.deliver("generic", [&generic("payment.captured", now() - 600, lone)]).await;
    system.until_concern("1 payment of generic in no sale, such as pay_1").await;

    let mut test = towards("order-1", "pay_test", "captured", 0);
    test["livemode"] = false.into();
    let checkout = json!({"id": "cs_1", "payment_id": "pay_1", "reference": "order-1"});
    node.deliver("generic", &[test, generic("checkout.paid", now() - 600, checkout)]).await;
    system.until_all_is_well().await;
    until_states(&system, "sales", &["order-1 paid", "test:order-1 paid"]).await;
    assert_eq!(announced(&system, "sale").await, ["order-1 paid"]);
}

#[tokio::test]
async fn a_bad_declaration_names_the_file_the_key_and_the_fix() {
    let system = System::unmigrated("");
    let machine = |line| format!("{SHOP}[projections.orders]\nsteps.placed = ['paid', 'expired']\n{line}");
    let modes =
        "sources.generic.livemode = true\nsources.stripe.livemode = false\nsales.a.sources = ['generic', 'stripe']";
    for (settings, key, fix) in [
        ("sales.shop.sources = ['strpie']".into(), "sales.shop.sources", "use one of: generic, stripe"),
        ("[sales.shop]".into(), "sales.shop.sources", "this file has: generic, stripe"),
        ("sales.shop.source = 'stripe'".into(), "sales.shop.source", "sources"),
        (format!("{SHOP}sales.shop.total_from = 'stripe'"), "sales.shop.total_from", "a generic or a custom source"),
        (modes.into(), "sales.a.sources", "give stripe a declaration of its own"),
        ("entitlements.pro = { sources = ['stripe'], grace = 'soon' }".into(), "entitlements.pro.grace", "\"7d\""),
        ("entitlements.pro = { sources = ['stripe'], grace = 7 }".into(), "entitlements.pro.grace", "as a string"),
        (machine("after.plcaed = { wait = '1m', to = 'expired' }"), "projections.orders.after.plcaed", "placed"),
        (machine("after.placed = { wait = '1m', to = 'gone' }"), "projections.orders.after.placed.to", "expired"),
        (machine("after.placed = { wait = 'long', alert = true }"), "projections.orders.after.placed.wait", "\"30m\""),
        (machine("follows = { sales = 'shpo', paid = 'paid' }"), "projections.orders.follows.sales", "one of: shop"),
        (machine("follows = { sales = 'shop', payed = 'paid' }"), "projections.orders.follows.payed", "part_paid"),
        (format!("{SHOP}[projections.sales]"), "projections.sales", "under a new name"),
    ] {
        system.configure(&settings);
        let refusal = system.refusal(&["migrate"]).await;
        assert!(["hookfold.toml", key, fix].iter().all(|words| refusal.contains(words)), "{settings}: {refusal}");
    }
}

#[tokio::test]
async fn a_projection_with_one_of_the_names_keeps_working_and_is_never_taken_over() {
    let system = System::start("[projections.sales]\ntypes = ['sale.*']\nsteps.made = ['sent']").await;
    let node = system.spawn("serve").await;
    node.deliver("generic", &[generic("sale.made", 0, json!({"id": "a"})), towards("order-1", "pay_1", "captured", 0)])
        .await;
    until_states(&system, "sales", &["a made"]).await;
    assert_eq!(node.json("/v1/sales/generic/a").await["state"], "made");

    system.configure(SHOP);
    assert!(system.refusal(&["migrate", "--yes"]).await.contains("under a new name"));
    node.deliver("generic", [&generic("sale.sent", 1, json!({"id": "a"}))]).await;
    until_states(&system, "sales", &["a sent"]).await;
}

#[tokio::test]
async fn the_offline_fold_takes_the_time() {
    let story = Story::named("stripe-failed-renewal-never-recovers");
    let system = System::unmigrated(&story.settings("_0"));
    let file = system.write_lines("events.jsonl", &Vec::from_iter(story.events.iter().map(|it| it.body.clone())));
    assert!(story.expect.len() > 1);
    for answer in &story.expect {
        let fold = ["fold", "--source", "stripe_0", "--json", "--at", &answer.at.to_string(), file];
        let mut rows = json_lines(&system.run(&fold).await.replace("_0\"", "\""));
        rows.retain(|row| row.get("source").is_some());
        assert_eq!(answer.check(&rows), Ok(()));
    }
}

#[tokio::test]
async fn an_upgraded_install_gets_its_old_sales_asks_for_a_rebuild_and_announces_none() {
    let Install { system, settings, service: _service } = Install::load(&fixtures::folder().join("format-2")).await;
    system.configure(&format!("sales.all.sources = ['stripe', 'razorpay']\n{settings}"));
    system.run(&["migrate"]).await;
    let _node = system.spawn("serve").await;
    system.until_concern("Run `hookfold rebuild`").await;
    system.run(&["rebuild"]).await;
    assert!(!system.run(&["status"]).await.contains("Run `hookfold rebuild`"));
    assert_eq!(system.value("select state from hookfold.sales where id = 'order_1'").await, "paid");
    assert_eq!(announced(&system, "sale").await, [""; 0]);
    system.run(&["rebuild", "--check"]).await;
}

#[tokio::test]
async fn migrate_refuses_an_older_projection_whose_name_it_needs() {
    let Install { system, .. } = Install::load(&fixtures::folder().join("format-2")).await;
    system.execute("alter table hookfold.people rename to overdue_rows").await;
    system.execute("update hookfold.projections set name = 'overdue_rows' where name = 'people'").await;
    let before = system.dump().await;
    let refusal = system.refusal(&["migrate"]).await;
    assert!(refusal.contains("projections.overdue_rows") && refusal.contains("under a new name"), "{refusal}");
    assert_eq!(system.dump().await, before);
}

/// A refill leaves these where the feed has told of a sale that the fold no longer makes.
#[tokio::test]
async fn an_amendment_of_a_sale_that_has_no_row_is_cleared() {
    let system = System::start(SHOP).await;
    let mut node = system.spawn("serve").await;
    node.deliver("generic", [&towards("order-1", "pay_1", "captured", 0)]).await;
    let feed = system.feed().await;
    node.process.terminate();
    system
        .execute("insert into hookfold.amendments values ('shop', 'sale', 'gone'), ('generic', 'sale', 'undeclared')")
        .await;

    let _node = system.spawn("serve").await;
    until("none is owed", async || system.value("select count(*) from hookfold.amendments").await == 0).await;
    assert_eq!(system.feed().await, feed);
}
