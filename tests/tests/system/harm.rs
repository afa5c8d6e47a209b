//! A command does what it said, or nothing, and what users have built on the tables is safe from it.

use axum::http::StatusCode;
use hookfold_tests::{
    Node, PUSH_SECRET, Receiver, System, api,
    events::{FIX, START, generic, payment, refund, unreadable},
    json_lines, until,
};
use serde_json::{Value, json};

use crate::isolation::send_large_payment;

const PARCELS: &str = "
    projections.parcels.types = ['parcel.packed']
    projections.parcels.removed_by = ['parcel.lost']
    projections.parcels.announce = true
    projections.parcels.fields.grams = { at = '/grams', type = 'integer', personal = false }
";

fn parcel(id: &str, grams: i64) -> Value {
    generic("parcel.packed", grams, json!({"id": id, "grams": grams}))
}

async fn until_parcels(system: &System, expected: &[i64]) {
    let has_table = "select to_regclass('hookfold.parcels') is not null";
    until("there is a table", async || system.value(has_table).await == true).await;
    let grams = "select grams from hookfold.parcels order by id";
    until("it has the parcels", async || system.column(grams).await == expected).await;
}

/// A payment whose reference a full rebuild would take away, and a projection that lacks its one row.
async fn with_new_reference_key() -> (System, Node) {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    let paid = generic("payment.captured", 0, json!({"id": "pay_1", "metadata": {"order_id": "order-1"}}));
    node.deliver("generic", &[paid, parcel("a", 1)]).await;
    system.settle().await;
    system.configure(&format!("{FIX}{PARCELS}"));
    system.run(&["migrate"]).await;
    system.reload(&node, &format!("{FIX}{PARCELS}")).await;
    system.until_defined("generic", "reference_key", "cart").await;
    system.settle().await;
    (system, node)
}

async fn is_filled_and_nothing_else_has_changed(system: &System) {
    until_parcels(system, &[1]).await;
    system.until_all_is_well().await;
    assert_eq!(system.value("select reference from hookfold.payments").await, "order-1");
}

#[tokio::test]
async fn a_restore_does_not_widen_the_rebuild_of_one_projection() {
    let (system, node) = with_new_reference_key().await;
    let dump = system.dump().await;
    system.run(&["rebuild", "--only", "parcels"]).await;
    drop(node);
    system.lose_database().await;
    system.execute(&dump).await;

    let _node = system.spawn_unready("serve");
    is_filled_and_nothing_else_has_changed(&system).await;
}

#[tokio::test]
async fn a_reload_does_not_widen_the_rebuild_of_one_projection() {
    let (system, node) = with_new_reference_key().await;
    let obstacle = system.hold("create schema hookfold_rebuild").await;
    let mut rebuild = system.background(&mut system.command(&["rebuild", "--only", "parcels"]));
    system.until_a_query_waits("%").await;
    system.reload(&node, &format!("{FIX}sources.generic.extra.channel = '/channel'\n{PARCELS}")).await;
    system.until_defined("generic", "extra", json!({"channel": "/channel"})).await;
    drop(obstacle);

    until("the command ends", async || rebuild.exit_status().is_some()).await;
    is_filled_and_nothing_else_has_changed(&system).await;
}

#[tokio::test]
async fn a_repair_that_changes_nothing_writes_to_no_documented_table() {
    let system = System::start(PARCELS).await;
    let node = system.spawn("serve").await;
    node.deliver("generic", &json_lines(include_str!("../../../examples/money.jsonl"))).await;
    node.deliver("generic", [&parcel("a", 1)]).await;
    system.settle().await;
    let label = "
        create table public.labels (source text, id text, foreign key (source, id) references hookfold.parcels on delete cascade);
        insert into public.labels values ('generic', 'a');
        create table public.writes (name text);
        create function public.note() returns trigger language plpgsql as
          'begin insert into public.writes values (tg_op || '' '' || tg_table_name); return null; end'";
    system.execute(label).await;
    let tables = "parcels payments refunds disputes subscriptions invoices checkouts payouts balance_entries events \
        invoice_lines movements transitions subscription_history collection_pauses";
    for table in tables.split_whitespace() {
        let when = format!("after insert or update or delete on hookfold.{table}");
        system.execute(&format!("create trigger note {when} for each row execute function public.note()")).await;
    }

    system.run(&["replay", "--source", "generic"]).await;
    system.run(&["rebuild"]).await;
    system.run(&["rebuild", "--only", "parcels"]).await;
    assert_eq!(system.value("select count(*) from public.labels").await, 1);
    assert_eq!(system.column("select distinct name from public.writes").await, [""; 0]);
}

#[tokio::test]
async fn a_foreign_key_that_forbids_a_removal_costs_one_dead_letter() {
    let system = System::start(PARCELS).await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&parcel("a", 1)]).await;
    system.settle().await;
    let label = "
        create table public.labels (source text, id text, foreign key (source, id) references hookfold.parcels);
        insert into public.labels values ('generic', 'a')";
    system.execute(label).await;

    node.deliver("generic", &[generic("parcel.lost", 5, json!({"id": "a"})), payment("pay_1", "captured", 0)]).await;
    system.until_row("pay_1").await;
    let reason = system.value("select reason from hookfold.dead_letters").await;
    assert!(reason.as_str().unwrap().contains("labels"), "{reason}");
    system.execute("delete from public.labels").await;
    system.run(&["dead-letters", "retry", "--all"]).await;
    until_parcels(&system, &[]).await;
}

#[tokio::test]
async fn every_table_can_be_published() {
    let system = System::start(PARCELS).await;
    system.execute("create publication all_of_it for tables in schema hookfold").await;
    let without_key = "
        select relname from pg_class where relnamespace = 'hookfold'::regnamespace and relkind = 'r' and relreplident <> 'f'
          and not exists (select from pg_index where indrelid = pg_class.oid and indisprimary)";
    assert_eq!(system.column(without_key).await, [""; 0]);
    let node = system.spawn("serve").await;
    node.deliver("generic", &[payment("pay_1", "captured", 0), payment("pay_1", "refunded", 1)]).await;
    system.run(&["rebuild"]).await;
    system.until_all_is_well().await;
}

#[tokio::test]
async fn a_drop_that_a_view_forbids_leaves_the_table_up_to_date() {
    let system = System::start(PARCELS).await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&parcel("a", 1)]).await;
    system.execute("create view public.heavy as select id, grams from hookfold.parcels").await;
    system.reload(&node, "").await;

    assert!(system.refusal(&["migrate", "--drop", "parcels"]).await.contains("depend"));
    node.deliver("generic", [&parcel("b", 2)]).await;
    system.settle().await;
    assert_eq!(system.column("select grams from hookfold.parcels order by id").await, [1, 2]);
}

#[tokio::test]
async fn a_destination_that_includes_metadata_outlives_a_kind_that_it_is_owed() {
    let receiver = Receiver::start().await;
    receiver.answer(|_| Some(StatusCode::SERVICE_UNAVAILABLE));
    let keys = format!("url = '{}', secrets = ['{PUSH_SECRET}'], first_retry = '100ms'", receiver.url);
    let destination = format!("destinations.shop = {{ {keys}, include = ['metadata'] }}\n");
    let system = System::start(&format!("{destination}{PARCELS}")).await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&parcel("a", 1)]).await;
    until("it has been tried", async || !receiver.received().is_empty()).await;
    system.reload(&node, &destination).await;
    system.run(&["migrate", "--drop", "parcels"]).await;

    receiver.answer(|_| Some(()));
    node.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    assert_eq!(node.json("/v1/changes?since=24h&include=metadata").await["data"][0]["subject"], "a");
    until("both are pushed", async || receiver.taken().len() == 2).await;
    system.until_all_is_well().await;
}

/// Leaves the feed only the change of `pay_3`, loses the database, and mends what made `unreadable` events dead.
async fn lose_all_but_the_last_change(system: &System, node: Node) {
    system.settle().await;
    let is_trimmed = async || system.published().await.first().is_some_and(|change| change["subject"] == "pay_3");
    until("the feed is trimmed", is_trimmed).await;
    drop(node);
    system.lose_database().await;
    system.configure(&format!("changes.retention = '1h'\n{FIX}"));
}

#[tokio::test]
async fn a_dead_letter_that_is_older_than_the_feed_is_announced_once_it_is_mended() {
    let system = System::start("changes.retention = '1s'").await;
    let node = system.spawn("serve").await;
    let events = [unreadable("pay_1", ""), payment("pay_2", "captured", 0), payment("pay_3", "captured", 0)];
    node.deliver("generic", &events).await;
    lose_all_but_the_last_change(&system, node).await;

    system.run(&["rebuild"]).await;
    let _node = system.spawn("serve").await;
    let feed = system.feed().await;
    let announced = Vec::from_iter(feed.iter().map(|it| json!([it["subject"], it["data"]["first_reached"]])));
    assert_eq!(json!(announced), json!([["pay_3", ["captured"]], ["pay_1", ["captured"]]]));
}

#[tokio::test]
async fn an_old_dead_letter_of_a_slow_payment_is_announced_too() {
    let system = System::start("changes.retention = '1s'").await;
    let node = system.spawn("serve").await;
    let mut dead = refund("large", 0);
    dead["data"]["metadata"] = unreadable("any", "")["data"]["metadata"].take();
    node.deliver("generic", [&dead]).await;
    send_large_payment(&node).await;
    system.settle().await;
    node.deliver("generic", [&payment("pay_3", "captured", 0)]).await;
    lose_all_but_the_last_change(&system, node).await;

    system.run(&["migrate"]).await;
    let _node = system.spawn_unready("serve");
    let announced = "select entity_id from hookfold.changes where first_reached <> '{}' order by version";
    until("the mended refund is announced", async || system.column(announced).await.len() > 1).await;
    system.settle().await;
    assert_eq!(system.column(announced).await, ["pay_3", "large_0"]);
}

#[tokio::test]
async fn an_old_dead_letter_that_postgres_still_refuses_holds_up_no_other() {
    const FORBID: &str = "alter table hookfold.payments add constraint forbidden check (id <> 'pay_0')";
    let system = System::start("changes.retention = '1s'").await;
    system.execute(FORBID).await;
    let node = system.spawn("serve").await;
    let paid = |id| payment(id, "captured", 0);
    node.deliver("generic", &[paid("pay_0"), unreadable("pay_1", ""), paid("pay_2"), paid("pay_3")]).await;
    lose_all_but_the_last_change(&system, node).await;

    system.run(&["migrate"]).await;
    system.execute(FORBID).await;
    system.run(&["rebuild"]).await;
    assert_eq!(system.announced_as_paid().await, ["payment pay_1", "payment pay_3"]);
    let reason = system.value("select reason from hookfold.dead_letters where kind = 'event'").await;
    assert!(reason.as_str().unwrap().contains("forbidden"), "{reason}");
}

#[tokio::test]
async fn a_dump_from_before_a_projection_needs_no_migrate() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    system.settle().await;
    let dump = system.dump().await;
    system.configure(PARCELS);
    system.run(&["migrate"]).await;
    system.reload(&node, PARCELS).await;
    system.run(&["rebuild", "--only", "parcels"]).await;
    node.deliver("generic", &[parcel("a", 1), payment("pay_2", "captured", 0)]).await;
    system.settle().await;
    drop(node);

    system.lose_database().await;
    system.execute(&dump).await;
    let _node = system.spawn_unready("serve");
    system.until_row("pay_2").await;
    until_parcels(&system, &[1]).await;
}

#[tokio::test]
async fn reconcile_agrees_beside_a_projection_of_every_event() {
    let charge = json!({
        "id": "ch_1", "object": "charge", "status": "succeeded", "captured": true, "amount": 1000, "currency": "eur",
        "created": START,
    });
    let objects = [("/v1/charges", vec![charge])].into();
    let stand_in = Receiver::start().await;
    stand_in.answer(move |request| Some(api::answer(&objects, request)));
    let system = System::start(&(api::settings("stripe", &stand_in) + "projections.audit.rows = 'events'")).await;
    let _node = system.spawn("serve").await;
    system.run(&["backfill", "--source", "stripe"]).await;
    system.settle().await;
    assert_eq!(system.run(&["reconcile", "--source", "stripe"]).await, "");
}

#[tokio::test]
async fn a_rebuild_waits_for_tables_that_are_slow_to_make() {
    let system = System::start(PARCELS).await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&parcel("a", 1)]).await;
    system.settle().await;
    // Longer than a transaction may idle, as thousands of indexes take.
    let delay = "
        create function public.delay() returns event_trigger language plpgsql as $$ begin
          perform pg_sleep(11) from pg_event_trigger_ddl_commands()
          where command_tag = 'CREATE TABLE' and object_identity = 'hookfold_rebuild.parcels';
        end $$;
        create event trigger delay on ddl_command_end execute function public.delay()";
    system.execute(delay).await;
    system.run(&["rebuild"]).await;
    until_parcels(&system, &[1]).await;
}
