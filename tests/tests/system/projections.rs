//! Users' own tables and machines, on real servers.

use hookfold_tests::{
    PUSH_SECRET, Receiver, System,
    api::{Objects, answer, parameter, settings},
    events::{START, generic, payment},
    feed::has_reached,
    json_lines,
    scenario::shuffled,
    until,
};
use serde_json::{Value, json};

/// Its name and its fields are words of SQL, or names that hookfold's own queries use.
const ORDER: &str = r#"
    [projections.order]
    types = ["order.*"]
    customer_id = "/buyer"
    comment = "It's $schema; --"
    steps = { placed = ["packed", "stopped"], packed = ["shipped", "stopped"] }
    rejections.shipped_after_stop = { from = ["stopped"], to = ["shipped"], meaning = "it left though it was stopped" }
    fields.user = { at = "/email", index = true }
    fields.reference = { at = "/number", personal = false }
    fields.kind = { at = "/kind", personal = false }
    fields.it = { at = "/total", type = "number", personal = false }
    fields.live = { at = "/gift", type = "boolean", personal = false }
    fields.reached = { at = "/due", type = "time", personal = false }
"#;

fn order(id: &str, state: &str, second: i64) -> Value {
    let data = json!({
        "id": id, "buyer": format!("buyer_{id}"), "email": format!("{id}@example.com"), "number": format!("no-{id}"),
        "kind": "retail", "total": "19.90", "gift": true, "due": START, "weight": 3,
    });
    generic(&format!("order.{state}"), second, data)
}

fn life_of(id: &str) -> [Value; 3] {
    [order(id, "placed", 0), order(id, "packed", 0), order(id, "shipped", 5)]
}

async fn orders_in(system: &System, table: &str) -> Vec<Value> {
    system.query(&format!("select to_jsonb(it.*) - 'row_version' as row from {table} it order by id")).await
}

#[tokio::test]
async fn a_machine_has_all_that_a_built_in_one_has() {
    let receiver = Receiver::start().await;
    let push = format!(
        "destinations.ship = {{ url = '{}', secrets = ['{PUSH_SECRET}'], reached = ['shipped'] }}",
        receiver.url
    );
    let system = System::start(&format!("{push}\n{ORDER}")).await;
    let node = system.spawn("serve").await;
    let (waited, ()) = tokio::join!(node.json("/v1/order?reference=no-a&wait_for=shipped"), async {
        node.deliver("generic", life_of("a").iter().rev().chain(&life_of("a"))).await;
    });
    assert_eq!((&waited["data"][0]["it"], &waited["data"][0]["user"]), (&json!(19.9), &json!("a@example.com")));
    node.deliver("generic", &[order("b", "stopped", 0), order("b", "shipped", 1)]).await;

    let feed = system.feed().await;
    assert_eq!(feed.iter().filter(|change| has_reached(change, "shipped")).count(), 1);
    assert!(feed[0]["type"] == "hookfold.order.changed" && !json!(feed).to_string().contains("example.com"));
    until("it is pushed", async || receiver.taken().len() == 1).await;
    let path =
        system.column("select state from hookfold.transitions where (kind, id) = ('order', 'a') order by position");
    assert_eq!(path.await, ["placed", "packed", "shipped"]);
    assert_eq!(system.column("select distinct outcome from hookfold.events").await, ["ignored"]);
    assert_eq!(system.value("select obj_description('hookfold.\"order\"'::regclass)").await, "It's $schema; --");

    let history = node.json("/v1/order/generic/b/history").await;
    assert_eq!(
        (&history["doubt"]["name"], &history["events"][1]["reason"]),
        (&json!("impossible_step"), &json!("shipped_after_stop"))
    );
    assert!(system.run(&["show", "no-b"]).await.contains("rejected"));
    assert!(node.get("/order/generic/b").await.text().await.unwrap().contains("it left though it was stopped"));
    assert!(system.run(&["status"]).await.contains("1 live row of order in doubt"));
    for path in ["/order", "/order/generic/b", "/search?q=buyer_b", "/order?in_doubt=true"] {
        assert!(node.get(path).await.text().await.unwrap().contains("no-b"), "{path}");
    }
    assert!(node.get("/order/generic/a").await.text().await.unwrap().contains("placed → packed → shipped"));
    let api = node.json("/v1/openapi.json").await;
    assert_eq!(api["components"]["schemas"]["order"]["properties"]["it"]["type"], json!(["number", "null"]));
    assert!(api["paths"]["/v1/order/{source}/{id}"].is_object());

    system.run(&["resolve", "b", "--source", "generic", "--state", "shipped", "--note", "It has left."]).await;
    until("the resolution is pushed", async || receiver.taken().len() == 2).await;
    system.run(&["rebuild", "--check"]).await;
    assert!(system.run(&["rebuild"]).await.contains("changed nothing"));
}

#[tokio::test]
async fn one_that_is_added_under_traffic_equals_one_that_was_always_there_and_announces_nothing_old() {
    let always = ORDER.replace("projections.order", "projections.always");
    let system = System::start(&always).await;
    let mut node = system.spawn("serve").await;
    let lives = |name: &str| Vec::from_iter((0..150).flat_map(|number| life_of(&format!("{name}{number}"))));
    node.flood("generic", shuffled(&lives("old"), 1)).await;
    node.deliver("generic", [&order("slow", "placed", 0), &payment("pay_1", "captured", 0)]).await;
    system.settle().await;
    let untouched = "select xmin::text from hookfold.payments union all select max(xmin::text) from hookfold.events where event_id like 'old%-5'";
    let before = system.column(untouched).await;

    system.configure(&format!("{always}{ORDER}"));
    assert!(
        system
            .refusal(&["rebuild", "--only", "order"])
            .await
            .contains("hookfold.toml: projections.order: its table is missing")
    );
    let meanwhile = lives("new");
    tokio::join!(node.flood("generic", shuffled(&meanwhile, 2)), async {
        assert!(system.run(&["migrate"]).await.contains("fill it from history"));
        system.run(&["rebuild", "--only", "order"]).await;
    });
    node.deliver("generic", [&order("slow", "packed", 1), &order("old0", "shipped", 9)]).await;
    system.settle().await;
    assert_eq!(orders_in(&system, "hookfold.order").await, orders_in(&system, "hookfold.always").await);
    assert_eq!(system.column(untouched).await, before);
    assert!(system.run(&["status"]).await.contains("Nothing needs attention"));

    let announced = "
        select entity_id || ' ' || unnest(first_reached) from hookfold.changes
        where kind = 'order' and entity_id not like 'new%' order by version";
    assert_eq!(system.column(announced).await, ["slow packed"]);

    // Nor does the loss of the database make them news.
    system.feed().await;
    node.process.terminate().unwrap();
    system.lose_database().await;
    system.run(&["rebuild"]).await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&order("old1", "shipped", 9), &order("slow", "shipped", 2)]).await;
    system.settle().await;
    assert_eq!(system.column(announced).await, ["slow packed", "slow shipped"]);
}

#[tokio::test]
async fn a_changed_definition_waits_for_migrate_and_nothing_is_dropped_unasked() {
    let system = System::start(ORDER).await;
    let node = system.spawn("serve").await;
    node.deliver("generic", &life_of("a")).await;
    system.settle().await;

    system.configure(&ORDER.replace("type = \"number\"", "type = \"integer\""));
    let refusal = system.refusal(&["migrate"]).await;
    assert!(
        refusal.contains("hookfold.toml: projections.order.fields.it.type") && refusal.contains("new name"),
        "{refusal}"
    );

    let changed =
        ORDER.replace("fields.user = { at = \"/email\"", "fields.weight = { at = \"/weight\", type = \"integer\"");
    system.configure(&changed);
    node.process.hang_up();
    until("it says what it waits for", async || {
        node.get("/readyz").await.text().await.unwrap().contains("hookfold migrate")
    })
    .await;
    node.deliver("generic", &life_of("b")).await;
    system.settle().await;
    assert!(system.refusal(&["migrate"]).await.contains("add --yes"));
    assert!(system.run(&["migrate", "--yes"]).await.contains("Added to order: weight"));
    until("it lacks history", async || system.run(&["status"]).await.contains("rebuild --only order")).await;
    assert_eq!(system.value("select count(\"user\") from hookfold.order").await, 2);
    assert!(node.json("/v1/order/generic/a").await.get("user").is_none());

    let changes = system.value("select count(*) from hookfold.changes").await;
    system.run(&["rebuild", "--only", "order"]).await;
    assert_eq!(system.column("select weight from hookfold.order").await, [3, 3]);
    assert_eq!(system.value("select count(*) from hookfold.changes").await, changes);
    assert!(system.refusal(&["migrate", "--drop", "order.weight"]).await.contains("still defined"));
    system.run(&["migrate", "--drop", "order.user"]).await;

    system.configure("");
    node.process.hang_up();
    node.deliver("generic", &life_of("c")).await;
    system.settle().await;
    assert_eq!(system.value("select count(*) from hookfold.order").await, 3);
    system.run(&["migrate", "--drop", "order"]).await;
    node.deliver("generic", [&order("d", "placed", 0), &payment("pay_1", "captured", 0)]).await;
    system.until_row("pay_1").await;
    assert_eq!(node.get("/v1/order").await.status(), 404);
    assert!(system.run(&["changes"]).await.contains("order c: shipped"));
    assert!(system.run(&["rebuild"]).await.contains("changed nothing"));
}

#[tokio::test]
async fn no_table_of_anyone_else_s_is_taken_over() {
    let system = System::start("").await;
    let relations =
        "select relname from pg_class where relnamespace = 'hookfold'::regnamespace and relkind in ('r', 'v')";
    for name in system.column(relations).await {
        system.configure(&format!("[projections.{}]", name.as_str().unwrap()));
        assert!(system.refusal(&["migrate"]).await.contains("reserved"), "{name}");
    }
    system.execute("create table hookfold.notes (id text)").await;
    for (settings, advice) in [
        ("[projections.notes]", "projections.notes: the schema has another table"),
        ("[projections.mine]\nsources = ['shpo']", "projections.mine.sources: there is no source"),
        ("[projections.mine]\npreset = 'stripe.all'", "projections.mine.preset: use one of"),
        ("[projections.mine]\nfields.a = { at = '/a', type = 'money' }", "projections.mine.fields.a.type: use one of"),
        ("sources.generic.extra.sku = '/items/*/sku'", "sources.generic.extra.sku: a JSON pointer has no `*`"),
    ] {
        system.configure(settings);
        let refusal = system.refusal(&["migrate"]).await;
        assert!(refusal.contains("hookfold.toml") && refusal.contains(advice), "{refusal}");
    }
}

#[tokio::test]
async fn retention_keeps_its_fields_and_an_erasure_clears_the_personal_ones_for_good() {
    let removable = format!("payloads.retention = '1s'\n{ORDER}removed_by = ['order.deleted']");
    let system = System::start(&removable).await;
    let node = system.spawn("serve").await;
    // Its second event names no customer, and its row is gone.
    let anonymous = generic("order.packed", 1, json!({"id": "gone", "email": "gone@example.com"}));
    let events = [
        order("a", "placed", 0),
        order("b", "placed", 0),
        order("gone", "placed", 0),
        anonymous,
        order("gone", "deleted", 2),
    ];
    node.deliver("generic", &events).await;
    system.until_all_is_reduced().await;
    assert!(!json!(system.export().await).to_string().contains("weight"));
    system.run(&["rebuild", "--check"]).await;

    for buyer in ["buyer_a", "buyer_gone"] {
        system.run(&["erase", "--source", "generic", "--customer", buyer, "--yes"]).await;
    }
    node.deliver("generic", [&order("a", "packed", 1)]).await;
    assert!(system.run(&["rebuild", "--only", "order"]).await.contains("Retention has already reduced"));
    let rows = system.column("select concat_ws(' ', id, state, \"user\", it) from hookfold.order order by id").await;
    assert_eq!(rows, ["a packed 19.9", "b placed b@example.com 19.9"]);
    let holds_them = |text: String| text.contains("a@example.com") || text.contains("gone@example.com");
    assert!(!holds_them(system.dump().await));
    until("the log is overwritten", async || !holds_them(json!(system.export().await).to_string())).await;

    system.run(&["erase", "--source", "generic", "--entity", "no-b", "--yes"]).await;
    assert!(!system.dump().await.contains("b@example.com"));
}

#[tokio::test]
async fn an_analyst_peeks_tries_a_definition_and_builds_it_with_read_access_only() {
    let system = System::start("payloads.retention = 'never'").await;
    let node = system.spawn("serve").await;
    node.deliver("generic", life_of("a").iter().chain([&generic("order.placed", 0, json!({"id": "b", "total": 5}))]))
        .await;
    let types = json_lines(&system.run(&["log", "peek", "--source", "generic", "--json"]).await);
    assert!(types.contains(&json!({"type": "order.placed", "count": 2})));
    let pointers = system.run(&["log", "peek", "--source", "generic", "--type", "order.placed"]).await;
    let words = pointers.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        words.contains("/email text 1 of 2") && words.contains("/total integer, text 2 of 2") && !words.contains('@')
    );

    system.execute("create role analyst login password 'secret'; create schema mine authorization analyst").await;
    let url = format!("postgres://analyst:secret@{}", system.postgres.url().split_once('@').unwrap().1);
    let records = system.last_sequence().await;
    for (field_type, expected) in [("text", json!("19.90")), ("number", json!(19.9))] {
        let definition = format!("[projections.totals]\nfields.total = {{ at = '/total', type = '{field_type}' }}");
        system.write("mine.toml", format!("nats.url = '{}'\npostgres.url = '{url}'\n{definition}", system.nats.url()));
        system.run(&["rebuild", "--config", "mine.toml", "--into", "mine", "--only", "totals"]).await;
        assert_eq!(system.value("select total from mine.totals where id = 'a'").await, expected);
    }
    assert_eq!(system.last_sequence().await, records);

    system.configure(ORDER);
    let rows = json_lines(
        &system.run(&["fold", "--source", "generic", "--json", system.write_lines("a", &life_of("a"))]).await,
    );
    assert_eq!((&rows[0]["table"], &rows[0]["state"]), (&json!("order"), &json!("shipped")));
}

#[tokio::test]
async fn backfill_fills_the_presets_and_a_printed_one_is_the_same() {
    let object = |kind: &str, id: &str| json!({"id": id, "object": kind, "created": START, "email": "a@example.com"});
    let api = Receiver::start().await;
    api.answer(move |request| {
        let is_inactive = parameter(request, "active").as_deref() == Some("false");
        let objects: Objects = [
            ("/v1/customers", (1..=3).map(|number| object("customer", &format!("cus_{number}"))).collect()),
            ("/v1/products", vec![object("product", "prod_1")]),
            ("/v1/prices", vec![object("price", if is_inactive { "price_old" } else { "price_new" })]),
            ("/v1/credit_notes", vec![object("credit_note", "cn_1")]),
            ("/v1/radar/early_fraud_warnings", vec![object("radar.early_fraud_warning", "issfr_1")]),
        ]
        .into();
        Some(answer(&objects, request))
    });
    let tables = [("customers", 3), ("products", 1), ("prices", 2), ("credit_notes", 1), ("early_fraud_warnings", 1)];
    let presets = tables.map(|(name, _)| format!("projections.{name}.preset = 'stripe.{name}'\n")).concat();
    let system = System::unmigrated("");
    let printed =
        system.run(&["presets", "stripe.customers"]).await.replace("projections.customers", "projections.copied");
    system.configure(&format!(
        "{}{presets}projections.products.fields.email = '/email'\n{printed}",
        settings("stripe", &api)
    ));
    system.run(&["migrate"]).await;
    let _engine = system.spawn("engine").await;
    system.run(&["backfill", "--source", "stripe"]).await;
    system.settle().await;
    for (table, count) in tables {
        let sql = format!("select count(*) from hookfold.{table} where created_at is not null and not in_doubt");
        assert_eq!(system.value(&sql).await, count, "{table}");
    }
    assert_eq!(system.value("select email from hookfold.products").await, "a@example.com");
    assert_eq!(orders_in(&system, "hookfold.copied").await, orders_in(&system, "hookfold.customers").await);
    assert_eq!(system.value("select count(*) from hookfold.changes").await, 0);
}
