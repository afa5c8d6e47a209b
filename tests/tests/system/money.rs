//! Invoices, fees and payouts, and the reports on them.

use axum::{http::StatusCode, response::IntoResponse};
use chrono::Utc;
use hookfold_tests::{
    Node, Receiver, System,
    api::{self, Objects, parameter},
    events::{START, generic, payment},
    json_lines, until,
};
use serde_json::{Value, json};

const DAY: i64 = 86_400;
const MANUAL: &str = include_str!("../../../docs/money.md");

fn blocks(language: &str) -> Vec<&'static str> {
    let all = MANUAL.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    all.filter(|(of_block, _)| *of_block == language).map(|(_, block)| block).collect()
}

async fn with_example() -> (System, Node) {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    node.deliver("generic", json_lines(include_str!("../../../examples/money.jsonl")).iter().rev()).await;
    system.settle().await;
    (system, node)
}

/// One column of a report.
pub async fn reported(system: &System, args: &str, column: &str) -> Vec<Value> {
    let rows = json_lines(&system.run(&Vec::from_iter(["report", "--json"].into_iter().chain(args.split(' ')))).await);
    rows.into_iter().map(|mut row| row[column].take()).collect()
}

fn stripe_event(kind: &str, day: i64, object: Value) -> Value {
    let id = format!("evt_{}_{kind}_{day}", object["id"].as_str().unwrap());
    json!({"id": id, "object": "event", "type": kind, "created": START + day * DAY, "data": {"object": object}})
}

async fn with_api(objects: Objects, settings: &str) -> (System, Node, Receiver) {
    let api = Receiver::start().await;
    api.answer(move |request| Some(api::answer(&objects, request)));
    let system = System::start(&(api::settings("stripe", &api) + settings)).await;
    let node = system.spawn("serve").await;
    (system, node, api)
}

fn charge(id: &str, intent: &str, currency: &str) -> Value {
    json!({
        "id": id, "object": "charge", "status": "succeeded", "captured": true, "payment_intent": intent,
        "amount": 1000, "amount_captured": 1000, "currency": currency, "created": START,
    })
}

fn payout(amount: i64) -> Value {
    json!({
        "id": "po_1", "object": "payout", "status": "paid", "amount": amount, "currency": "eur", "automatic": true,
        "reconciliation_status": "completed", "arrival_date": START + 3 * DAY, "created": START + 2 * DAY,
    })
}

fn transaction(id: &str, kind: &str, source: &str, amount: i64, fee: i64) -> Value {
    json!({
        "id": id, "object": "balance_transaction", "status": "available", "type": kind, "source": source,
        "amount": amount, "fee": fee, "net": amount - fee, "currency": "eur", "created": START,
    })
}

#[tokio::test]
async fn the_manual_s_reports_print_what_it_shows() {
    let (system, node) = with_example().await;
    let words = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let commands = blocks("sh").into_iter().filter_map(|block| block.trim().strip_prefix("hookfold report "));
    let examples = Vec::from_iter(commands.zip(blocks("text")));
    assert_eq!(examples.len(), 4);
    for (args, shown) in examples {
        let printed = words(&system.run(&Vec::from_iter(["report"].into_iter().chain(args.split(' ')))).await);
        shown.lines().for_each(|line| assert!(printed.contains(&words(line)), "{line} is not in {printed}"));
    }

    node.page("/money?month=2026-01").await.shows(&["2026-01-10: 1200.00"]);
    node.page("/money?month=2026-03").await.shows(&["2026-02: 244.00"]);
    assert!(node.get("/invoices/generic/inv_t3").await.text().await.unwrap().contains("-45.00 EUR"));
    assert_eq!(node.get("/money?month=soon").await.status(), 400);
}

#[tokio::test]
async fn a_closed_month_stays_as_it_was_and_the_recipe_lists_what_came_later() {
    let (system, node) = with_example().await;
    let closed_at = Utc::now().to_rfc3339();
    let late = generic("refund.succeeded", 20 * DAY, json!({"id": "re", "payment_id": "pay_a1", "amount": 700}));
    // The second tells nothing new, and the third is February's.
    let again = generic("payment.captured", 4 * DAY, json!({"id": "pay_s1", "amount": 3000, "currency": "eur"}));
    node.deliver("generic", [&late, &again, &payment("pay_later", "captured", 40 * DAY)]).await;
    system.settle().await;

    let recipe = blocks("sh").pop().unwrap().replace("2026-02-03", &closed_at).replace(" > january.csv", "");
    let mut printed = String::new();
    for command in recipe.lines() {
        printed = system.run(&Vec::from_iter(command.split(' ').skip(1))).await;
    }
    assert!(printed.ends_with("2026-01,generic,,EUR,1398.00,60.00,0.00,1338.00,22.00,22.00,0\r\n"), "{printed}");
    assert_eq!(reported(&system, "money --month 2026-01", "refunded").await, [67.0]);

    let since = system.query(blocks("sql").pop().unwrap().trim().trim_end_matches(';')).await;
    let arrival = system.value("select received_at from hookfold.events where event_id like 're-%'").await;
    let expected = json!({
        "source": "generic", "account": null, "payment_id": "pay_a1", "kind": "refund", "currency": "EUR",
        "amount": -700, "received_at": arrival,
    });
    assert_eq!(since, [expected]);
}

#[tokio::test]
async fn money_is_cut_by_account_and_currency_and_a_spreadsheet_gets_text_as_text() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    let paid = |data: Value| generic("payment.captured", 0, data);
    let events = [
        paid(json!({"id": "a", "amount": 1050, "currency": "eur", "fee": 30, "reference": "=HYPERLINK(\"x\")"})),
        paid(
            json!({"id": "b", "amount": 500, "currency": "jpy", "fee": 12, "fee_currency": "eur", "reference": "Zoë, \"Z\""}),
        ),
        paid(json!({"id": "c", "amount": 1234, "currency": "kwd", "account": "acct_1"})),
        generic("refund.succeeded", 1, json!({"id": "r", "payment_id": "a", "amount": 50})),
    ];
    node.deliver("generic", &events).await;
    system.settle().await;

    let csv = system.run(&["report", "money", "--csv"]).await;
    let rows = [
        "2026-01,generic,,EUR,10.50,0.50,0.00,10.00,0.42,0.42,0",
        "2026-01,generic,,JPY,500,0,0,500,0,0,0",
        "2026-01,generic,acct_1,KWD,1.234,0.000,0.000,1.234,,0.000,1",
    ];
    assert!(csv.starts_with("\u{FEFF}month,source,") && csv.lines().skip(1).eq(rows), "{csv}");
    assert_eq!(reported(&system, "money --own-account", "currency").await, ["EUR", "JPY"]);
    assert_eq!(reported(&system, "money --account acct_1", "fees").await, [Value::Null]);

    let csv = system.run(&["report", "movements", "--csv", "--decimal-comma"]).await;
    for cells in [";\"'=HYPERLINK(\"\"x\"\")\";10,50;", ";-0,50;", ";\"Zoë, \"\"Z\"\"\";500;"] {
        assert!(csv.contains(cells), "{cells} is not in {csv}");
    }
    let unpaid = json!({"id": "i", "payment_failed": true, "currency": "eur"});
    let without_payment = json!({"id": "s", "amount": 7, "currency": "eur"});
    node.deliver("generic", &[generic("invoice.open", 0, unpaid), generic("refund.succeeded", 0, without_payment)])
        .await;
    system.settle().await;
    assert_eq!(reported(&system, "recovery", "outstanding").await, [Value::Null]);
    assert_eq!(reported(&system, "money --own-account", "refunded").await, [json!(0.57), json!(0)]);

    assert!(system.refusal(&["report", "--csv"]).await.contains("name it"));
    assert!(system.refusal(&["report", "--from", "2026-02", "--to", "2026-01"]).await.contains("swap"));
    assert!(system.refusal(&["report", "--in", "nowhere"]).await.contains("nowhere"));
}

#[tokio::test]
async fn a_razorpay_settlement_has_the_currency_that_its_source_names() {
    let source = System::source("razorpay", "razorpay") + "sources.razorpay.settlement_currency = 'inr'";
    let system = System::start(&source).await;
    let node = system.spawn("serve").await;
    let entity =
        json!({"id": "setl_1", "entity": "settlement", "status": "processed", "amount": 9050, "created_at": START});
    let event =
        json!({"event": "settlement.processed", "created_at": START, "payload": {"settlement": {"entity": entity}}});
    node.deliver("razorpay", [&event]).await;
    system.settle().await;
    assert!(system.run(&["report", "payouts", "--csv"]).await.contains(",INR,setl_1,paid,,,90.50,"));
    assert_eq!(system.column("select first_reached from hookfold.changes").await, [json!(["paid"])]);
}

#[tokio::test]
async fn a_payout_s_entries_give_the_fees_and_one_that_they_do_not_add_up_to_is_flagged() {
    let entries = vec![
        transaction("txn_0", "payout", "po_1", -1500, 0),
        transaction("txn_1", "charge", "ch_1", 1000, 40),
        transaction("txn_2", "charge", "ch_2", 600, 20),
        transaction("txn_3", "stripe_fee", "", -15, 0),
    ];
    let objects = [("acct_1/v1/balance_transactions?payout=po_1", entries)].into();
    let (system, node, api) = with_api(objects, "").await;
    let of_account = |mut event: Value| {
        event["account"] = "acct_1".into();
        event
    };
    let paid = of_account(stripe_event("payout.paid", 3, payout(1500)));
    node.deliver("stripe", [&paid]).await;
    system.settle_fetches().await;
    // The charges come after their entries. One was in yen, and Stripe converted it.
    let charges = [charge("ch_1", "pi_1", "eur"), charge("ch_2", "pi_2", "jpy")];
    node.deliver("stripe", &charges.map(|it| of_account(stripe_event("charge.succeeded", 0, it)))).await;
    node.deliver("stripe", [&of_account(stripe_event("payout.updated", 4, payout(1500)))]).await;
    system.settle_fetches().await;

    let fees = "select concat_ws(' ', id, fee, fee_currency, fee_exponent) from hookfold.payments order by id";
    assert_eq!(system.column(fees).await, ["pi_1 40 EUR 2", "pi_2 20 EUR 2"]);
    assert_eq!(reported(&system, "money", "fees").await, [json!(0.75), json!(0)]);
    assert_eq!(reported(&system, "payouts", "difference").await, [-0.25]);
    assert_eq!(reported(&system, "payouts", "adds_up").await, [false]);
    for page in ["/payouts/stripe/po_1", "/money?month=2026-01"] {
        assert!(node.get(page).await.text().await.unwrap().contains("-0.25 EUR is not explained"), "{page}");
    }
    assert_eq!(node.json("/v1/balance_entries?payout_id=po_1").await["data"].as_array().unwrap().len(), 3);

    // It was fetched twice, in two pages, and is stored once.
    assert_eq!(api.received().len(), 4);
    assert_eq!(system.value("select count(*) from hookfold.events where type like 'fetched.%'").await, 4);
    assert_eq!(system.column("select distinct kind from hookfold.changes order by 1").await, ["payment", "payout"]);
}

#[tokio::test]
async fn what_a_refused_fetch_leaves_out_is_unknown_and_what_it_brought_is_counted() {
    let entries =
        (1..=3).map(|number| transaction(&format!("txn_{number}"), "charge", &format!("ch_{number}"), 1000, 40));
    let objects: Objects = [("/v1/balance_transactions?payout=po_1", entries.collect())].into();
    let (system, node, api) = with_api(Objects::new(), "").await;
    api.answer(move |request| match parameter(request, "starting_after") {
        Some(_) => Some(StatusCode::FORBIDDEN.into_response()),
        None => Some(api::answer(&objects, request)),
    });
    let dispute = json!({
        "id": "dp_1", "object": "dispute", "status": "needs_response", "charge": "ch_1", "amount": 1000, "currency": "eur",
        "created": START + 40 * DAY,
    });
    let events = [
        stripe_event("charge.succeeded", 0, charge("ch_1", "pi_1", "eur")),
        stripe_event("charge.dispute.created", 40, dispute),
        stripe_event("payout.paid", 3, payout(2880)),
    ];
    node.deliver("stripe", &events).await;
    until("the fetch is given up", async || system.value("select count(*) from hookfold.dead_letters").await == 1)
        .await;
    system.settle().await;

    assert_eq!(reported(&system, "payouts", "entries").await, [2]);
    assert_eq!(reported(&system, "payouts", "fees").await, [Value::Null]);
    // January has the fee of a charge that was never seen. February lacks the dispute's.
    assert_eq!(reported(&system, "money", "fees").await, [json!(0.8), Value::Null]);
}

#[tokio::test]
async fn a_backfill_brings_old_payouts_and_fees_and_only_new_payouts_are_announced() {
    let in_payout = transaction("txn_1", "charge", "ch_1", 1000, 40);
    let objects = [
        ("/v1/charges", vec![charge("ch_1", "pi_1", "eur"), charge("ch_2", "pi_2", "eur")]),
        ("/v1/payouts", vec![payout(960)]),
        ("/v1/balance_transactions", vec![transaction("txn_2", "charge", "ch_2", 1000, 45), in_payout.clone()]),
        ("/v1/balance_transactions?payout=po_1", vec![in_payout]),
    ];
    let (system, node, api) = with_api(objects.into(), "sources.stripe.announce_since.payout = 2026-02-01").await;
    system.run(&["backfill", "--source", "stripe", "--skip", "payouts,balance_transactions"]).await;
    system.settle_fetches().await;
    assert_eq!(system.column("select fee from hookfold.payments").await, [Value::Null, Value::Null]);
    system.run(&["backfill", "--source", "stripe"]).await;
    system.settle_fetches().await;
    assert_eq!(system.column("select fee from hookfold.payments order by id").await, [40, 45]);
    assert_eq!(reported(&system, "payouts", "adds_up").await, [true]);

    let manual = json!({"id": "po_2", "object": "payout", "status": "paid", "amount": -5, "currency": "eur", "automatic": false});
    node.deliver("stripe", [&stripe_event("payout.paid", 40, manual)]).await;
    system.settle_fetches().await;
    let announced = "select entity_id from hookfold.changes where kind = 'payout' and first_reached <> '{}'";
    assert_eq!(system.column(announced).await, ["po_2"]);
    assert!(api.received().iter().all(|request| parameter(request, "payout").is_none_or(|id| id == "po_1")));
    system.run(&["reconcile", "--source", "stripe"]).await;
}

#[tokio::test]
async fn a_checkout_s_line_items_are_fetched_if_the_source_asks() {
    let item = |number: i64| {
        json!({
            "id": format!("li_{number}"), "object": "item", "description": "A gift for Example Buyer", "quantity": number,
            "amount_subtotal": 1190, "amount_discount": 0, "amount_tax": 190, "amount_total": 1190, "currency": "eur",
            "price": {"id": "price_1", "object": "price", "product": "prod_1", "recurring": null},
        })
    };
    let objects = [("/v1/checkout/sessions/cs_1/line_items", (1..=3).map(item).collect())].into();
    let (system, node, _api) = with_api(objects, "sources.stripe.line_items = true").await;
    let session = json!({
        "id": "cs_1", "object": "checkout.session", "status": "complete", "payment_status": "paid", "amount_total": 3570,
        "currency": "eur", "customer": "cus_1",
    });
    node.deliver("stripe", [&stripe_event("checkout.session.completed", 2, session)]).await;
    system.settle_fetches().await;

    let items = node.json("/v1/checkouts/stripe/cs_1").await["line_items"].take();
    let bought =
        items.as_array().unwrap().iter().map(|it| json!([it["product_id"], it["quantity"], it["tax_included"]]));
    assert!(bought.eq((1..=3).map(|quantity| json!(["prod_1", quantity, 190]))), "{items}");

    // An erasure reaches the fetched pages, and leaves what was bought.
    system.run(&["erase", "--source", "stripe", "--customer", "cus_1", "--yes"]).await;
    assert!(!system.run(&["log", "export"]).await.contains("Example Buyer"));
    system.run(&["rebuild", "--check"]).await;

    system.configure("sources.stripe.line_items = true");
    assert!(system.refusal(&["status"]).await.contains("api.key"));
}

#[tokio::test]
async fn tax_that_stripe_withholds_is_no_fee() {
    let mut entry = transaction("txn_1", "charge", "ch_1", 1000, 230);
    entry["fee_details"] = json!([{"type": "stripe_fee", "amount": 40}, {"type": "withheld_tax", "amount": 190}]);
    let (system, node, _api) = with_api([("/v1/balance_transactions?payout=po_1", vec![entry])].into(), "").await;
    let events = [
        stripe_event("charge.succeeded", 0, charge("ch_1", "pi_1", "eur")),
        stripe_event("payout.paid", 3, payout(770)),
    ];
    node.deliver("stripe", &events).await;
    system.settle_fetches().await;
    assert_eq!(reported(&system, "money", "fees").await, [0.4]);
    assert_eq!(reported(&system, "payouts", "adds_up").await, [true]);
    assert_eq!(system.value("select withheld_tax from hookfold.balance_entries").await, 190);
}
