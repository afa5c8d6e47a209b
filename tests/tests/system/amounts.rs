//! An amount is right, or it is unknown or in doubt.

use std::fs;

use hookfold_tests::{
    Node, PUBLIC_URL, PUSH_SECRET, System,
    events::{START, generic, payment},
    hookfold, json_lines, output_of,
    providers::{gocardless, paypal, razorpay, with},
    scenario,
};
use serde_json::{Value, json};
use tempfile::TempDir;

const DAY: i64 = 86_400;

/// What `hookfold fold` makes of the events of the source `shop`: its rows, and its remarks.
pub async fn fold(settings: &str, events: &[Value]) -> (Vec<Value>, String) {
    let folder = TempDir::new().unwrap();
    let servers = "nats.url = 'nats://127.0.0.1:1'\npostgres.url = 'postgres://127.0.0.1:1/none'";
    let source = format!("sources.shop.secrets = ['{PUSH_SECRET}']");
    fs::write(folder.path().join("hookfold.toml"), format!("{servers}\n{source}\n{settings}")).unwrap();
    fs::write(folder.path().join("events.jsonl"), String::from_iter(events.iter().map(|it| format!("{it}\n"))))
        .unwrap();
    let mut command = hookfold();
    command.current_dir(folder.path()).args(["fold", "--source", "shop", "--json", "events.jsonl"]);
    let output = output_of(command).await;
    let remarks = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{remarks}");
    (json_lines(str::from_utf8(&output.stdout).unwrap()), remarks)
}

pub const GENERIC: &str = "sources.shop.provider = 'generic'\n";

/// These columns of the row with this id, in the first table that has one.
pub fn columns(rows: &[Value], id: &str, names: &str) -> Value {
    let row = rows.iter().find(|row| row["id"] == id).unwrap_or_else(|| panic!("no {id} in {rows:?}"));
    names.split(' ').map(|name| row[name].clone()).collect()
}

async fn start(settings: &str) -> (System, Node) {
    let system = System::start(settings).await;
    let node = system.spawn("serve").await;
    (system, node)
}

#[tokio::test]
async fn major_units_hold_for_every_amount_of_a_custom_source() {
    let settings = "
        sources.shop.provider = 'custom'
        sources.shop.signature.scheme = 'standard_webhooks'
        sources.shop.event = { type = '/type', time = '/at' }
        [[sources.shop.entities]]
        kind = 'payment'
        statuses.captured = 'captured'
        types = ['captured']
        id = '/id'
        major_units = true
        fields = { amount = '/total', currency = '/currency', fee = '/fee', fee_currency = '/fee_in' }
        [[sources.shop.entities]]
        kind = 'payout'
        statuses.paid = 'paid'
        types = ['paid']
        id = '/id'
        major_units = true
        fields = { amount = '/total', currency = '/currency' }";
    let event = |id: &str, more: Value| {
        with(json!({"type": "captured", "at": START, "id": id, "total": "20.00", "currency": "eur"}), more)
    };
    let events = [
        event("whole", json!({"fee": "2.00"})),
        event("cents", json!({"fee": 0.59})),
        event("yen", json!({"fee": "30", "fee_in": "jpy"})),
        event("unfit", json!({"fee": "0.591"})),
        event("again", json!({"currency": "jpy", "total": "20", "fee": "1.00", "fee_in": "usd"})),
        event("again", json!({"currency": "jpy", "total": "20", "fee": "2", "at": START + 1})),
        event("payout", json!({"type": "paid", "total": "-3.50"})),
    ];
    let (rows, remarks) = fold(settings, &events).await;
    let fees = ["whole", "cents", "yen", "unfit"].map(|id| columns(&rows, id, "amount fee doubt"));
    assert_eq!(
        json!(fees),
        json!([[2000, 200, null], [2000, 59, null], [2000, 30, null], [2000, null, "unfit_value"]])
    );
    assert!(remarks.contains("payment unfit: in doubt, for want of: fee"), "{remarks}");
    assert_eq!(columns(&rows, "again", "fee fee_currency"), json!([2, "JPY"]));
    assert_eq!(columns(&rows, "payout", "amount"), json!([-350]));
}

#[tokio::test]
async fn a_part_that_cannot_be_read_is_named_and_puts_its_row_in_doubt() {
    let invoice = json!({"id": "x", "object": "invoice", "status": "paid", "lines": {"data": [{"amount": "one"}]}});
    let of_stripe = json!({"id": "evt_1", "type": "invoice.paid", "created": START, "data": {"object": invoice}});
    let of_paypal = json!({"seller_receivable_breakdown": {"paypal_fee": {"value": "much", "currency_code": "USD"}}});
    let of_razorpay = with(razorpay::payment("x", "captured", true, 0), json!({"fee": "some"}));
    let cases = [
        ("stripe", of_stripe, "lines"),
        ("generic", generic("invoice.paid", 0, json!({"id": "x", "tax": "a fifth"})), "tax"),
        ("paypal", paypal::event("PAYMENT.CAPTURE.COMPLETED", "x", "COMPLETED", 0, of_paypal), "seller_receivable"),
        ("razorpay", razorpay::event("payment.captured", 0, &[of_razorpay]), "fee"),
    ];
    for (provider, event, field) in cases {
        let mode = if ["paypal", "razorpay"].contains(&provider) { "sources.shop.livemode = true" } else { "" };
        let (rows, remarks) = fold(&format!("sources.shop.provider = '{provider}'\n{mode}"), &[event]).await;
        assert_eq!(columns(&rows, "x", "doubt"), json!(["unfit_value"]), "{provider}");
        assert!(remarks.contains(&format!("for want of: {field}")), "{remarks}");
    }
}

#[tokio::test]
async fn a_refund_in_another_currency_is_not_set_against_the_capture() {
    let refund = json!({"id": "re_1", "payment_id": "pay_1", "amount": 1000, "currency": "jpy"});
    let (rows, _) = fold(GENERIC, &[payment("pay_1", "captured", 0), generic("refund.succeeded", 1, refund)]).await;
    assert_eq!(columns(&rows, "pay_1", "state amount_refunded doubt"), json!(["captured", null, "mixed_currencies"]));
}

#[tokio::test]
async fn a_paypal_order_whose_capture_is_denied_has_failed_until_another_is_tried() {
    let settings = "sources.shop.provider = 'paypal'\nsources.shop.livemode = true";
    let capture = |id, status: &str, second| {
        let amount = json!({"value": "10.00", "currency_code": "USD"});
        let more = json!({"amount": amount, "supplementary_data": {"related_ids": {"order_id": "order"}}});
        paypal::event(&format!("PAYMENT.CAPTURE.{status}"), id, status, second, more)
    };
    let approved = paypal::event("CHECKOUT.ORDER.APPROVED", "order", "APPROVED", 0, json!({}));
    let events = [approved, capture("first", "DECLINED", 1), capture("second", "COMPLETED", 2)];
    assert_eq!(columns(&fold(settings, &events[..2]).await.0, "order", "state in_doubt"), json!(["failed", false]));
    assert_eq!(columns(&fold(settings, &events).await.0, "order", "state in_doubt"), json!(["paid", false]));
}

#[tokio::test]
async fn a_mandate_can_be_suspended_by_its_payer() {
    let settings = "
        sources.shop.provider = 'gocardless'
        sources.shop.livemode = true
        projections.mandates.preset = 'gocardless.mandates'";
    let events =
        [gocardless::event("mandates.active", "MD1", 0), gocardless::event("mandates.suspended_by_payer", "MD1", 1)];
    let (rows, _) = fold(settings, &events).await;
    assert_eq!(columns(&rows, "MD1", "state in_doubt"), json!(["suspended_by_payer", false]));
}

#[tokio::test]
async fn a_resolution_books_the_amounts_of_its_state_and_can_be_corrected() {
    let (system, node) = start("").await;
    let step = |state: &str, second, more| {
        generic(
            &format!("payment.{state}"),
            second,
            with(json!({"id": "pay_1", "amount": 2000, "currency": "eur"}), more),
        )
    };
    let captured = step("captured", 2, json!({"amount_captured": 1500}));
    node.deliver("generic", &[step("authorized", 0, json!({})), step("canceled", 1, json!({})), captured]).await;
    node.deliver("generic", [&payment("pay_2", "canceled", 0)]).await;
    system.settle().await;
    let resolve = |args: &'static str| {
        Vec::from_iter(["resolve", "--source", "generic", "--note", "checked"].into_iter().chain(args.split(' ')))
    };
    let booked = async || {
        let sql = "
            select concat_ws(' ', state, amount_captured, (select sum(amount) from hookfold.movements))
            from hookfold.payments where id = 'pay_1'";
        system.value(sql).await
    };

    system.run(&resolve("pay_1 --state captured")).await;
    assert_eq!(booked().await, "captured 1500 1500");
    assert!(system.refusal(&resolve("pay_2 --state partially_refunded")).await.contains("amount_refunded"));

    let preview = system.run(&resolve("pay_2 --state captured --dry-run")).await;
    assert!(preview.contains("amount_captured 1000") && preview.contains("Announces: captured"), "{preview}");
    assert_eq!(system.announced_as_paid().await, ["payment pay_1"]);

    system.run(&resolve("pay_1 --amount amount_captured=1200")).await;
    assert_eq!(booked().await, "captured 1200 1200");
    assert!(system.run(&resolve("pay_1 --state canceled --dry-run")).await.contains("Retracts: captured"));
    system.run(&resolve("pay_1 --state canceled")).await;
    assert_eq!(booked().await, "canceled 0");
    assert_eq!(system.feed().await.pop().unwrap()["data"]["retracted"], json!(["captured"]));
    system.run(&["rebuild", "--check"]).await;
}

#[tokio::test]
async fn a_full_refund_that_comes_before_its_capture_leaves_no_partial_one_announced() {
    let (system, node) = start("").await;
    let refund = json!({"id": "re_1", "payment_id": "pay_1", "amount": 1000, "currency": "eur"});
    let pending = payment("pay_1", "pending", 0);
    node.deliver("generic", &[pending, generic("refund.succeeded", 2, refund), payment("pay_1", "captured", 1)]).await;
    system.settle().await;
    let standing = "
        select unnest(first_reached) from hookfold.changes where kind = 'payment'
        except select unnest(retracted) from hookfold.changes order by 1";
    assert_eq!(system.column(standing).await, ["captured", "pending", "refunded"]);
}

#[tokio::test]
async fn an_amount_that_no_event_tells_is_unknown_in_the_row_and_in_the_reports() {
    let (system, node) =
        start(&(System::source("gocardless", "gocardless") + &System::source("razorpay", "razorpay"))).await;
    node.deliver("gocardless", [&gocardless::event("payments.confirmed", "PM1", 0)]).await;
    let subscription = json!({"entity": "subscription", "id": "sub_1", "status": "active", "paid_count": 1});
    node.deliver("razorpay", [&razorpay::event("subscription.activated", 0, &[subscription])]).await;
    system.settle().await;

    assert_eq!(system.column("select amount_captured from hookfold.payments").await, [Value::Null]);
    for (report, words) in [("money", "1 captured payment are unknown"), ("mrr", "1 running subscription are unknown")]
    {
        let remarks = String::from_utf8(system.output(&["report", report]).await.stderr).unwrap();
        assert!(remarks.contains(words) && !remarks.contains("Nothing to report"), "{remarks}");
    }
}

fn plan(id: &str, day: i64, monthly_amount: Value) -> Value {
    generic("subscription.active", day * DAY, json!({"id": id, "currency": "eur", "monthly_amount": monthly_amount}))
}

#[tokio::test]
async fn a_tiered_price_makes_mrr_unknown() {
    let (system, node) = start("").await;
    node.deliver(
        "generic",
        &[plan("sub_1", 0, json!(900)), plan("sub_2", 0, json!(100)), plan("sub_1", 40, Value::Null)],
    )
    .await;
    system.settle().await;
    assert_eq!(
        system.column("select mrr from hookfold.mrr_by_month order by month limit 2").await,
        [json!(1000), Value::Null]
    );
    assert_eq!(system.value("select known_mrr from hookfold.mrr_by_month where month = '2026-02-01'").await, 100);
}

#[tokio::test]
async fn a_date_in_the_far_future_adds_no_months() {
    let (system, node) = start("").await;
    node.deliver("generic", &[plan("sub_1", 0, json!(900)), plan("sub_1", 7970 * 365, json!(1000))]).await;
    system.settle().await;
    assert_eq!(system.value("select max(month) < now() + interval '13 months' from hookfold.mrr_by_month").await, true);
}

#[tokio::test]
async fn a_connected_seller_s_sale_is_not_the_platform_s_money() {
    let (system, node) = start("").await;
    let of_seller = json!({"id": "pay_2", "amount": 70, "currency": "eur", "account": "acct_1"});
    node.deliver("generic", &[payment("pay_1", "captured", 0), generic("payment.captured", 0, of_seller)]).await;
    system.settle().await;
    assert_eq!(system.value("select captured from hookfold.money_by_day").await, 1000);
    assert_eq!(system.value("select captured from hookfold.money_by_account where account = 'acct_1'").await, 70);
}

#[tokio::test]
async fn a_test_payment_hides_no_live_fee() {
    let (system, node) = start("").await;
    let paid = |id: &str, livemode: bool| {
        generic(
            "payment.captured",
            0,
            json!({"id": id, "amount": 1000, "fee": 0, "currency": "eur", "livemode": livemode}),
        )
    };
    let fee = json!({"id": "be_1", "category": "fee", "gross": -15, "fee": 0, "net": -15, "currency": "eur"});
    node.deliver("generic", &[paid("a", false), paid("b", true), generic("balance_entry.available", 0, fee)]).await;
    system.settle().await;
    assert_eq!(system.value("select fees from hookfold.money_by_account").await, 15);
}

#[tokio::test]
async fn a_row_from_a_reduced_payload_is_in_doubt_about_a_field_that_came_later() {
    let (system, node) = start("payloads.retention = '1s'").await;
    node.deliver("generic", [&generic("parcel.packed", 0, json!({"id": "a", "grams": 500}))]).await;
    system.until_all_is_reduced().await;

    let settings = "payloads.retention = '1s'\nprojections.parcels = { types = ['parcel.*'], fields.grams = '/grams' }";
    system.configure(settings);
    system.run(&["migrate"]).await;
    system.reload(&node, settings).await;
    system.run(&["rebuild", "--only", "parcels"]).await;
    assert_eq!(
        system.query("select grams, doubt from hookfold.parcels").await,
        [json!({"grams": null, "doubt": "reduced_payload"})]
    );
}

#[tokio::test]
async fn a_mapping_that_gains_a_field_doubts_the_rows_whose_payloads_have_lost_it() {
    let settings = |more: &str| {
        let fields = format!("fields = {{ amount = '/total', currency = '/currency', reference = '/order'{more} }}");
        let entity = format!("{{ kind = 'payment', id = '/id', statuses = {{ paid = 'captured' }}, {fields} }}");
        format!("payloads.retention = '1s'\n{}", System::custom_source(&entity))
    };
    let (system, node) = start(&settings("")).await;
    let paid = json!({"type": "paid", "at": START, "id": "a", "total": 500, "currency": "eur", "back": 200});
    system.write("event.json", paid.to_string());
    system.run(&["send", "--source", "acme", "--url", &node.ingest, "event.json"]).await;
    system.until_all_is_reduced().await;
    // It never had an `/order`, and that is no loss.
    system.run(&["rebuild", "--check"]).await;
    drop(node);

    system.configure(&settings(", amount_refunded = '/back'"));
    system.run(&["rebuild"]).await;
    assert_eq!(system.value("select doubt from hookfold.payments").await, "reduced_payload");
    assert!(system.run(&["show", "a"]).await.contains("It lacks: amount_refunded."));
}

#[tokio::test]
async fn the_scenarios_give_their_reports() {
    let mut wrong = Vec::new();
    for scenario in scenario::all().into_iter().filter(|scenario| !scenario.reports.is_empty()) {
        let provider = scenario.provider.as_str();
        let source = if provider == "stripe" { String::new() } else { System::source(provider, provider) };
        let url =
            if provider == "square" { format!("sources.square.public_url = '{PUBLIC_URL}'") } else { String::new() };
        let (system, node) = start(&(source + &url)).await;
        node.deliver(provider, scenario.events.iter().rev()).await;
        system.settle().await;
        for report in &scenario.reports {
            let as_lists = "select (select json_agg(value) from json_each(to_json(it))) from";
            let rows = json!(system.column(&format!("{as_lists} ({}) it", report.sql)).await);
            wrong.extend((rows != report.rows).then(|| format!("{}: {rows}", scenario.name)));
        }
    }
    assert_eq!(wrong, [""; 0]);
}
