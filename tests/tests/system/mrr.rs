//! Billed MRR, where the generated year does not reach.

use futures_util::future::join_all;
use hookfold_tests::{
    System,
    events::{START, generic, payment},
    paddle_bills::{item, prorated, transaction},
    providers::{paddle, with},
    until,
};
use serde_json::{Value, json};

use crate::money::reported;

const DAY: i64 = 86_400;
/// The days on which February to May begin, and the next year.
const FEB: i64 = 31;
const MAR: i64 = 59;
const APR: i64 = 90;
const MAY: i64 = 120;
const YEAR: i64 = 365;

/// An event of one subscription: its type, its day and its data.
type Step = (&'static str, i64, Value);

fn line(amount: i64, first_day: i64, end_day: i64) -> Value {
    json!({"amount": amount, "period_start": START + first_day * DAY, "period_end": START + end_day * DAY})
}

fn proration(amount: i64, first_day: i64, end_day: i64) -> Value {
    with(line(amount, first_day, end_day), json!({"proration": true}))
}

fn invoice(state: &'static str, day: i64, lines: Value) -> Step {
    (state, day, json!({"created_at": START + day * DAY, "billing_reason": "subscription_cycle", "lines": lines}))
}

fn paid(day: i64, lines: Value) -> Step {
    invoice("invoice.paid", day, lines)
}

fn renewal(amount: i64, first_day: i64, end_day: i64) -> Step {
    paid(first_day, json!([line(amount, first_day, end_day)]))
}

/// Each has a name, its steps, and its MRR at the end of January to April.
fn stories() -> Vec<(&'static str, Vec<Step>, Value)> {
    let active = |day, data| ("subscription.active", day, data);
    let january = || renewal(100, 0, FEB);
    vec![
        ("no renewal comes", vec![january()], json!([100, null, null, null])),
        (
            "its renewals are void",
            vec![january(), invoice("invoice.void", FEB, json!([line(100, FEB, MAR)]))],
            json!([100, 0, 0, 0]),
        ),
        ("it moves to usage alone", vec![january(), paid(FEB, json!([line(7, 0, FEB)]))], json!([100, 0, 0, 0])),
        (
            "a written-off invoice is issued again",
            vec![
                invoice("invoice.uncollectible", 0, json!([line(100, 0, YEAR)])),
                paid(5, json!([line(1200, 0, YEAR)])),
            ],
            json!([100, 100, 100, 100]),
        ),
        (
            "no invoice follows its trial",
            vec![("subscription.trialing", 0, json!({})), renewal(0, 0, 14), active(14, json!({}))],
            json!([0, null, null, null]),
        ),
        (
            "it is older than its first event",
            vec![active(MAR, json!({"created_at": START})), renewal(100, MAR, APR)],
            json!([null, null, 100, null]),
        ),
        (
            "four weeks fall on February",
            (0..5).map(|number| renewal(1200, 3 + 28 * number, FEB + 28 * number)).collect(),
            json!([1300, 1300, 1300, 1300]),
        ),
        (
            "one item is monthly and one yearly",
            vec![paid(0, json!([line(100, 0, FEB), line(1200, 0, YEAR)])), renewal(100, FEB, MAR)],
            json!([null, null, null, null]),
        ),
        (
            "it turns yearly in its first second",
            vec![january(), paid(0, json!([proration(-100, 0, FEB), line(960, 0, YEAR)]))],
            json!([80, 80, 80, 80]),
        ),
        (
            "a proration follows an invoice without lines",
            vec![january(), paid(10, Value::Null), paid(20, json!([proration(11, 20, FEB)])), renewal(600, FEB, MAR)],
            json!([null, 600, null, null]),
        ),
        (
            "a change is undone at a renewal like the one before",
            vec![
                january(),
                renewal(100, FEB, MAR),
                paid(45, json!([proration(50, 45, MAR)])),
                renewal(100, MAR, APR),
                renewal(100, APR, MAY),
            ],
            json!([100, 200, 100, 100]),
        ),
        (
            "its interval is no length",
            vec![
                active(0, json!({"items": [{"interval": "month", "interval_count": 0}]})),
                paid(9, json!([proration(5, 9, FEB)])),
            ],
            json!([null, null, null, null]),
        ),
        ("it is huge", vec![renewal(i64::MAX - 7, 0, FEB)], json!([i64::MAX - 7, null, null, null])),
        (
            "it ends in 9999",
            vec![january(), ("subscription.canceled", 2_900_000, json!({}))],
            json!([100, null, null, null]),
        ),
    ]
}

#[tokio::test]
async fn each_story_has_its_mrr_or_an_unknown_one() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    for (name, steps, _) in stories() {
        for (number, (kind, day, data)) in steps.into_iter().enumerate().rev() {
            let id = if kind.starts_with("invoice") { format!("{name} {number}") } else { name.into() };
            let owner = json!({"id": id, "subscription_id": name, "account": name, "currency": "eur"});
            node.deliver("generic", [&generic(kind, day * DAY, with(data, owner))]).await;
        }
    }
    system.settle().await;

    for (name, _, expected) in stories() {
        let sql = format!("select mrr from hookfold.billed_mrr_by_month where account = '{name}' order by month");
        let months = system.column(&sql).await;
        assert_eq!(json!(months[..4]), expected, "{name}");
        assert!(months.len() < 1000, "{name}");
    }
}

#[tokio::test]
async fn mrr_that_cannot_be_known_is_unknown_and_never_zero_or_churn() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    let invoice = |id: &str, day: i64, days: i64| {
        let line = json!({"amount": 700, "period_start": START + day * DAY, "period_end": START + (day + days) * DAY});
        let data = json!({"id": id, "subscription_id": "sub_1", "currency": "eur", "lines": [line]});
        generic("invoice.paid", day * DAY, data)
    };
    let plan = |day: i64, amount: Value| {
        generic("subscription.active", day * DAY, json!({"id": "sub_1", "currency": "eur", "monthly_amount": amount}))
    };
    let without_lines = json!({"id": "in_2", "subscription_id": "sub_1", "currency": "eur"});
    let events = [
        plan(0, json!(700)),
        invoice("in_1", 0, 31),
        // It moves to a tiered price.
        plan(31, Value::Null),
        generic("invoice.paid", 31 * DAY, without_lines),
        invoice("in_3", 84, 7),
    ];
    node.deliver("generic", &events).await;
    system.settle().await;

    let billed = "
        select json_build_array(mrr, churned_mrr, unknown_subscriptions) from hookfold.billed_mrr_by_month order by month limit 3";
    // 7.00 a week, 52 times a year.
    let expected = [json!([700, 0, 0]), json!([null, null, 1]), json!([3033, null, 0])];
    assert_eq!(system.column(billed).await, expected);
    let listed = "select json_build_array(mrr, churned_mrr, churned_subscriptions) from hookfold.mrr_by_month order by month limit 2";
    assert_eq!(system.column(listed).await, [json!([700, 0, 0]), json!([null, null, 0])]);
    let remarks = String::from_utf8(system.output(&["report", "mrr"]).await.stderr).unwrap();
    assert!(remarks.contains("`mrr` is unknown"), "{remarks}");
}

#[tokio::test]
async fn paddle_s_mrr_follows_an_upgrade_and_a_switch_to_yearly() {
    let system = System::start(&System::source("paddle", "paddle")).await;
    let node = system.spawn("serve").await;
    let (february, march, switch) = (31 * DAY, 59 * DAY, 45 * DAY);
    let seats = |quantity, amount| item("seat", Some("month"), quantity, amount);
    let rest = (21 * DAY, february);
    let bills = [
        ("web", (0, february), vec![seats(1, 3100), item("setup", None, 1, 900)]),
        ("subscription_update", rest, vec![prorated(seats(2, 2000), "0.32258", rest.0, rest.1)]),
        ("subscription_recurring", (february, march), vec![seats(3, 9300)]),
        (
            "subscription_update",
            (switch, switch + 365 * DAY),
            vec![item("yearly", Some("year"), 3, 90_000), prorated(seats(-3, -4650), "0.5", switch + 1, march)],
        ),
    ];
    for (origin, period, items) in bills.into_iter().rev() {
        let bill = with(transaction(origin, "completed", period, &items), json!({"id": format!("txn_{}", period.0)}));
        node.deliver("paddle", [&paddle::event("transaction.completed", period.0, bill)]).await;
    }
    system.settle().await;
    assert_eq!(reported(&system, "mrr --to 2026-03", "mrr").await, [93.0, 75.0, 75.0]);
}

#[tokio::test]
async fn abandoned_pages_cancel_their_queries_and_leave_the_api_its_connections() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    system.settle().await;
    // No report ends while this is held.
    let _lock = system.hold("lock hookfold.movements, hookfold.billed_spans, hookfold.payouts").await;
    let reports = "select count(*) from pg_stat_activity where state = 'active' and starts_with(query, '/* report')";

    let pages = join_all((0..10).map(|_| node.get("/money?month=2026-01")));
    let meanwhile = async {
        until("reports are under way", async || system.value(reports).await == 3).await;
        assert_eq!(node.json("/v1/payments/generic/pay_1").await["state"], "captured");
    };
    tokio::select! {
        _ = pages => panic!("the pages were answered before the API"),
        () = meanwhile => {}
    }
    // A report that no one cancels would wait as long as the lock is held.
    until("the reports are cancelled", async || system.value(reports).await == 0).await;
}

#[tokio::test]
async fn migrate_replaces_an_outdated_view_under_a_view_of_one_s_own() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    let data = json!({"id": "in_1", "subscription_id": "sub_1", "currency": "eur", "lines": [line(700, 0, FEB)]});
    node.deliver("generic", [&generic("invoice.paid", 0, data)]).await;
    system.settle().await;
    system
        .execute(
            "
        create view public.own as select mrr from hookfold.billed_amounts where mrr > 0;
        create or replace view hookfold.billed_amounts as
            select source, subscription_id, since, until, mrr::numeric from hookfold.billed_spans where false;
        update hookfold.view_files set sql = 'an earlier one' where name = 'billed_amounts'",
        )
        .await;
    assert_eq!(system.column("select mrr from public.own").await, [0; 0]);

    system.run(&["migrate"]).await;
    assert_eq!(system.column("select mrr from public.own").await, [700]);
}
