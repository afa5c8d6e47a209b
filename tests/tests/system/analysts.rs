//! Money over time, the views on it, and copies.

use hookfold_tests::{
    System,
    events::{generic, histories, payment, purchase, unreadable},
    json_lines, output_of,
    scenario::shuffled,
};
use serde_json::json;

const DAY: i64 = 86_400;

#[tokio::test]
async fn the_views_count_live_money_in_the_stated_zone_and_leave_the_past_alone() {
    let system = System::start("reports.time_zone = 'America/New_York'").await;
    let node = system.spawn("serve").await;
    let refund = |state, day| {
        generic(state, day * DAY, json!({"id": "re_1", "payment_id": "pay_1", "amount": 300, "currency": "eur"}))
    };
    let plan = |id, state, day, amount| {
        generic(state, day * DAY, json!({"id": id, "monthly_amount": amount, "currency": "eur"}))
    };
    let events = [
        refund("refund.failed", 40),
        refund("refund.succeeded", 2),
        payment("pay_1", "captured", 0),
        generic("payment.captured", 0, json!({"id": "pay_test", "amount": 9, "currency": "eur", "livemode": false})),
        payment("pay_odd", "teleported", 0),
        plan("sub_1", "subscription.active", 5, 1000),
        plan("sub_2", "subscription.active", 6, 500),
        plan("sub_1", "subscription.active", 40, 1500),
        plan("sub_2", "subscription.canceled", 41, 500),
    ];
    node.deliver("generic", &events).await;
    system.settle().await;

    let days = "select concat_ws(' ', day, currency, captured, refunded, net) from hookfold.money_by_day order by day";
    assert_eq!(
        system.column(days).await,
        ["2025-12-31 EUR 1000 0 1000", "2026-01-02 EUR 0 300 -300", "2026-02-09 EUR 0 -300 300"]
    );
    let months = "
        select concat_ws(' ', month, mrr, subscriptions, new_mrr, expansion_mrr, churned_mrr, churned_subscriptions)
        from hookfold.mrr_by_month order by month limit 3";
    assert_eq!(
        system.column(months).await,
        ["2026-01-01 1500 2 1500 0 0 0", "2026-02-01 1500 1 0 500 500 1", "2026-03-01 1500 1 0 0 0 0"]
    );
    assert_eq!(system.column("select id from hookfold.rows_in_doubt").await, ["pay_odd"]);
}

#[tokio::test]
async fn movements_add_up_to_their_payments() {
    let system = System::start("").await;
    let (node, mut history) = (system.spawn("serve").await, histories(0..60));
    history.events.iter_mut().for_each(|event| event["livemode"] = true.into());
    node.deliver("stripe", &history.events).await;
    system.settle().await;

    let unbalanced = "
        select id from hookfold.payments p left join hookfold.movements m on (m.source, payment_id) = (p.source, id)
        group by p.source, id
        having (amount_captured, amount_refunded) <> (
            coalesce(sum(m.amount) filter (where kind = 'capture'), 0),
            coalesce(-sum(m.amount) filter (where kind like 'refund%'), 0))";
    assert_eq!(system.column(unbalanced).await, [""; 0]);
    assert_eq!(system.value("select count(distinct kind) from hookfold.movements").await, 5);
}

#[tokio::test]
async fn an_ordinary_role_migrates_and_grants_reading_of_future_tables_too() {
    let system = System::unmigrated("");
    system
        .execute(
            "create role owner login password 'p'; create role \"BI tool\"; grant create on database postgres to owner",
        )
        .await;
    let url = format!("postgres://owner:p@{}", system.postgres.url().split_once('@').unwrap().1);
    let mut migrate = system.command(&["migrate", "--grant-read", "BI tool"]);
    migrate.env("HOOKFOLD_POSTGRES__URL", url);
    assert!(output_of(migrate).await.status.success());

    system.execute("set role owner; create table hookfold.later ()").await;
    system
        .execute("set role \"BI tool\"; table hookfold.later; table hookfold.payments; table hookfold.money_by_day")
        .await;
    assert_eq!(system.value("select has_table_privilege('BI tool', 'hookfold.payments', 'update')").await, false);
    assert!(system.refusal(&["migrate", "--grant-read", "nobody"]).await.contains("no such role"));
}

#[tokio::test]
async fn a_copy_has_every_row_and_index_of_the_live_tables_also_after_a_rebuild_that_failed() {
    let system =
        System::start("nats.duplicate_window = '1s'\nprojections.all.fields.it = { at = '', type = 'json' }").await;
    let node = system.spawn("serve").await;
    let history = histories(0..25);
    node.deliver("stripe", shuffled(&history.events, 1)).await;
    let odd =
        json!({"id": "a\\b\"{c},", "reference": "tab\t line\n \\N", "payment_ids": ["x\"y", "\\"], "metadata": "text"});
    let dispute = generic("dispute.open", 0, json!({"id": "d", "payment_id": "x", "amount": 1, "currency": "eur"}));
    let events = [
        generic("invoice.paid", 0, odd),
        dispute,
        purchase("p", "erased", "A"),
        unreadable("u", ""),
        unreadable("v", ""),
    ];
    node.deliver("generic", &events).await;
    node.deliver("generic", &json_lines(include_str!("../../../examples/money.jsonl"))).await;
    system.run(&["erase", "--source", "generic", "--customer", "erased", "--yes"]).await;
    let letter = system.value("select min(id) from hookfold.dead_letters").await;
    system.run(&["dead-letters", "dismiss", letter.as_str().unwrap()]).await;
    node.deliver("generic", [&purchase("q", "erased", "A")]).await;
    node.flood("stripe", &history.events).await;
    system.settle().await;

    let mut without_room = system.command(&["rebuild", "--into", "mine"]);
    without_room.env("TMPDIR", "/nowhere");
    let refusal = String::from_utf8(output_of(without_room).await.stderr).unwrap();
    assert!(refusal.contains("temporary files in /nowhere") && refusal.contains("set TMPDIR"), "{refusal}");
    // This one fails when its indexes are gone.
    system.execute("alter table mine.payments add constraint nothing check (false)").await;
    system.refusal(&["rebuild", "--into", "mine"]).await;
    system.execute("alter table mine.payments drop constraint nothing").await;
    system.run(&["rebuild", "--into", "mine"]).await;
    // This view needs a primary key, which the next rebuild must therefore keep.
    system.execute("create view mine.keyed as select id, amount from mine.refunds group by source, id").await;
    system.run(&["rebuild", "--into", "mine"]).await;

    let tables = "events facts transitions movements subscription_history dead_letters erasures payments refunds disputes \
        subscriptions invoices checkouts payouts balance_entries invoice_lines collection_pauses \"all\"";
    let rows = tables
        .split_whitespace()
        .map(|table| format!("select (to_jsonb(t.*) - 'row_version')::text from $schema.{table} t order by 1"));
    let others = [
        "select concat(source, kind, id, reached) from $schema.milestones where reached <> '{}' order by 1",
        "select replace(indexdef, '$schema.', '') from pg_indexes where schemaname = '$schema' order by 1",
        "select conname from pg_constraint where connamespace = '$schema'::regnamespace order by 1",
    ];
    for sql in rows.chain(others.map(String::from)) {
        let live = system.column(&sql.replace("$schema", "hookfold")).await;
        assert!(!live.is_empty(), "{sql}");
        assert_eq!(system.column(&sql.replace("$schema", "mine")).await, live, "{sql}");
    }
}
