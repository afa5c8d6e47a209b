//! Users' own projections: what events give them, and what retention and erasure leave.

use hookfold_machines::{Fact, Time};
use hookfold_providers::{Catalog, Meaning, Options, Preset, Projection, ProjectionDefinition, Received};
use hookfold_tests::{
    events::{START, generic},
    providers::gocardless,
    scenario::{orders, provider_named, shuffled},
};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};

use crate::run::{Decoded, Run};

pub fn projection(name: &str, toml: &str) -> Projection {
    Projection::new(name, toml::from_str(toml).unwrap()).unwrap()
}

fn preset(name: &str) -> Projection {
    projection(&name.replace('.', "_"), Preset::named(name).unwrap().toml)
}

/// With only the facts that it gives to `projection`.
pub fn project(provider: &str, body: &Value, projection: &Projection) -> Decoded {
    let (provider, body, options) = (provider_named(provider), body.to_string(), Options::default());
    let piece = provider.pieces(&Default::default(), body.as_bytes(), &options).remove(0);
    let event = provider.read(piece.body, &piece.context, &options);
    assert!(!matches!(event.meaning, Meaning::Unreadable(_)), "{body}");
    let at = Time::try_from(json!(START)).unwrap();
    let received =
        Received { source: "shop", id: &piece.id, at, body: piece.body, context: &piece.context, reduced_for: None };
    let facts = provider.project(&received, &event, &options, std::slice::from_ref(projection)).facts;
    Decoded { id: piece.id, facts, ignored: None }
}

pub fn erased(event: &Decoded) -> Decoded {
    let mut facts = event.facts.clone();
    for observation in facts.iter_mut().filter_map(Fact::observation_mut) {
        *observation = observation.without_personal_values();
    }
    Decoded { id: event.id.clone(), facts, ignored: None }
}

/// They must be the same in every order of arrival.
fn rows_of(provider: &str, events: &[Value], projection: &Projection) -> Vec<Value> {
    let decoded = Vec::from_iter(events.iter().map(|event| project(provider, event, projection)));
    let rows = Run::at_once(&decoded).rows();
    for order in orders(&decoded, 10) {
        assert_eq!(Run::of(order).rows(), rows);
    }
    rows
}

fn columns(row: &Value, names: &[&str]) -> Value {
    names.iter().map(|name| row[name].clone()).collect()
}

fn customer(id: &str, verb: &str, second: i64, object: Value, previous: Value) -> Value {
    let object = hookfold_tests::providers::with(json!({"id": "cus_1", "object": "customer"}), object);
    let data = json!({"object": object, "previous_attributes": previous});
    json!({"id": id, "object": "event", "type": format!("customer.{verb}"), "created": START + second, "data": data})
}

#[test]
fn a_field_that_an_event_lacks_keeps_its_value_and_null_clears_it() {
    let people = projection("people", "fields = { name = '/name', city = '/address/city', note = '/note' }");
    let events = [
        generic("person.added", 0, json!({"id": "p", "name": "A", "address": {"city": "X"}, "note": "n"})),
        generic("person.moved", 1, json!({"id": "p", "address": null})),
        generic("person.noted", 2, json!({"id": "p", "note": null})),
    ];
    let row = &rows_of("generic", &events, &people)[0];
    assert_eq!(columns(row, &["name", "city", "note", "in_doubt"]), json!(["A", null, null, false]));
    assert!(row.get("state").is_none());
}

#[test]
fn each_type_takes_what_senders_write_and_anything_else_is_a_doubt() {
    let cases = [
        ("text", json!(7), json!("7")),
        ("text", json!("x".repeat(5000)), json!("x".repeat(5000))),
        ("text", json!({"a": 1}), Value::Null),
        ("text", json!("x".repeat(70_000)), Value::Null),
        ("integer", json!(-5), json!(-5)),
        ("integer", json!("1000.0"), json!(1000)),
        ("integer", json!(1.5), Value::Null),
        ("integer", json!(u64::MAX), Value::Null),
        ("number", json!("19.99"), json!(19.99)),
        ("number", json!("0.12345678901234567891"), Value::Null),
        ("boolean", json!("TRUE"), json!(true)),
        ("boolean", json!("maybe"), Value::Null),
        ("time", json!(START * 1000), json!("2026-01-01T00:00:00Z")),
        ("time", json!("2026-01-01T01:00:00+01:00"), json!("2026-01-01T00:00:00Z")),
        ("time", json!("2026-01-01"), json!("2026-01-01T00:00:00Z")),
        ("time", json!("soon"), Value::Null),
        ("json", json!([{"a": "\0"}]), json!([{"a": "\u{FFFD}"}])),
    ];
    for (field_type, value, expected) in cases {
        let typed =
            projection(&format!("of_{field_type}"), &format!("fields.it = {{ at = '/it', type = '{field_type}' }}"));
        let row = &rows_of("generic", &[generic("thing.made", 0, json!({"id": "t", "it": value}))], &typed)[0];
        let doubt = expected.is_null().then_some("unfit_value");
        assert_eq!(columns(row, &["it", "doubt"]), json!([expected, doubt]), "{field_type}");
    }
}

#[test]
fn previous_values_order_a_tie_and_personal_ones_settle_only_what_is_otherwise_equal() {
    let customers = preset("stripe.customers");
    let update = |id, object, previous| customer(id, "updated", 5, object, previous);
    let shown = |events: &[Value]| columns(&rows_of("stripe", events, &customers)[0], &["email", "balance", "doubt"]);

    let by_balance = [
        update("evt_2", json!({"email": "a", "balance": 1}), json!({"balance": 0})),
        update("evt_1", json!({"email": "a", "balance": 2}), json!({"balance": 1})),
    ];
    assert_eq!(shown(&by_balance), json!(["a", 2, null]));

    let by_email = [
        update("evt_2", json!({"email": "b", "balance": 0}), json!({"email": "a"})),
        update("evt_1", json!({"email": null, "balance": 0}), json!({"email": "b"})),
    ];
    assert_eq!(shown(&by_email), json!([null, 0, null]));

    let by_metadata = [
        update("evt_2", json!({"metadata": {"a": "1"}}), json!({"metadata": {"a": null}})),
        update("evt_1", json!({"metadata": {"a": "1", "b": "2"}}), json!({"metadata": {"b": null}})),
    ];
    let row = &rows_of("stripe", &by_metadata, &customers)[0];
    assert_eq!(columns(row, &["metadata", "doubt"]), json!([{"a": "1", "b": "2"}, null]));

    // Only the addresses could tell which balance is the last.
    let by_email_alone = [
        update("evt_2", json!({"email": "b", "balance": 1}), json!({"email": "a", "balance": 2})),
        update("evt_1", json!({"email": "c", "balance": 2}), json!({"email": "b", "balance": 1})),
    ];
    assert_eq!(shown(&by_email_alone)[2], "unclear_order");
}

#[test]
fn a_removal_ends_its_second_and_a_later_event_begins_anew() {
    let customers = preset("stripe.customers");
    let mut events = vec![
        customer("evt_3", "created", 0, json!({"email": "a", "name": "A"}), Value::Null),
        customer("evt_2", "updated", 5, json!({"email": "b"}), json!({"email": "a"})),
        customer("evt_1", "deleted", 5, json!({"email": "b"}), Value::Null),
    ];
    assert_eq!(rows_of("stripe", &events, &customers), [Value::Null; 0]);
    events.push(customer("evt_4", "updated", 6, json!({"email": "c"}), Value::Null));
    assert_eq!(columns(&rows_of("stripe", &events, &customers)[0], &["email", "name"]), json!(["c", null]));
}

#[test]
fn a_table_of_events_has_a_row_for_each() {
    let scans = projection("scans", "rows = 'events'\nfields.depot = '/depot'");
    let events =
        [generic("parcel.scanned", 0, json!({"id": "p", "depot": "A"})), generic("parcel.lost", 1, json!({"id": "p"}))];
    let rows = rows_of("generic", &events, &scans);
    let shown = Vec::from_iter(rows.iter().map(|row| columns(row, &["id", "event_type", "object_id", "depot"])));
    assert_eq!(
        shown,
        [
            json!(["p-parcel.lost-1", "parcel.lost", "p", null]),
            json!(["p-parcel.scanned-0", "parcel.scanned", "p", "A"])
        ]
    );
}

#[test]
fn an_event_without_a_time_is_a_doubt_unless_the_object_has_one() {
    let event = [json!({"id": "evt_1", "type": "note.saved", "data": {"id": "n", "saved": START}})];
    assert_eq!(rows_of("generic", &event, &projection("undated", ""))[0]["doubt"], "undated_event");
    assert_eq!(rows_of("generic", &event, &projection("dated", "time = '/saved'"))[0]["in_doubt"], false);
}

#[test]
fn a_mandate_follows_gocardless_s_actions() {
    let mandates = preset("gocardless.mandates");
    let end_of = |actions: &str| {
        let event = |(action, second)| gocardless::event(&format!("mandates.{action}"), "MD1", second);
        let events = Vec::from_iter(actions.split(' ').zip(0..).map(event));
        columns(&rows_of("gocardless", &events, &mandates)[0], &["state", "doubt"])
    };
    assert_eq!(end_of("created submitted active transferred"), json!(["active", null]));
    assert_eq!(end_of("active cancelled resubmission_requested submitted reinstated"), json!(["active", null]));
    assert_eq!(end_of("created submitted failed"), json!(["failed", null]));
    assert_eq!(end_of("active blocked active"), json!(["blocked", "impossible_step"]));
    assert_eq!(end_of("active suspended transferred"), json!(["active", "unknown_status"]));
}

#[test]
fn each_provider_s_pointers_start_at_its_object() {
    let ids = projection("ids", "");
    let at = "2026-01-01T00:00:00Z";
    let square = json!({"gift_card_activity": {"id": "it"}});
    let bodies = [
        ("paddle", json!({"event_id": "e", "event_type": "customer.updated", "occurred_at": at, "data": {"id": "it"}})),
        (
            "paypal",
            json!({"id": "e", "event_type": "CATALOG.PRODUCT.CREATED", "create_time": at, "resource": {"id": "it"}}),
        ),
        (
            "razorpay",
            json!({"event": "token.confirmed", "created_at": START, "payload": {"token": {"entity": {"id": "it"}}}}),
        ),
        (
            "square",
            json!({"event_id": "e", "type": "gift_card.activity.created", "created_at": at, "data": {"object": square}}),
        ),
    ];
    for (provider, body) in bodies {
        assert_eq!(
            columns(&rows_of(provider, &[body], &ids)[0], &["id", "in_doubt"]),
            json!(["it", false]),
            "{provider}"
        );
    }
}

#[test]
fn a_reduced_payload_gives_the_same_facts_and_an_erased_one_all_but_the_personal() {
    let fields = "
        customer_id = '/id'
        fields.email = '/email'
        fields.city = '/address/city'
        fields.tier = { at = '/metadata/tier', personal = false }
        fields.owner = { at = '/owner', personal = false }
        fields.balance = { at = '/balance', type = 'integer', personal = false }";
    let people = projection("reduced_people", fields);
    let object = json!({
        "email": "new@example.com", "address": null, "balance": -5, "phone": "unread",
        "metadata": {"tier": "gold", "pet": "private"}, "owner": {"name": "private"},
    });
    let event = customer("evt_1", "updated", 0, object, json!({"email": "old@example.com", "balance": 0}));
    let (stripe, body) = (provider_named("stripe"), event.to_string());
    let (context, versions, kept) = (Default::default(), [Options::default()], [people.definition()]);
    let facts_in = |body: &[u8]| project("stripe", &serde_json::from_slice(body).unwrap(), &people);

    let reduced = stripe.reduce(body.as_bytes(), &context, &versions, &kept).unwrap();
    assert!(!String::from_utf8_lossy(&reduced).contains("unread"));
    assert_eq!(facts_in(&reduced).facts, facts_in(body.as_bytes()).facts);

    let anonymous = stripe.anonymise(body.as_bytes(), &context, &versions, &kept);
    assert!(!["example.com", "private"].iter().any(|text| String::from_utf8_lossy(&anonymous).contains(text)));
    let row = &Run::of([&erased(&facts_in(&anonymous))]).rows()[0];
    assert_eq!(columns(row, &["customer_id", "email", "tier", "balance"]), json!(["cus_1", null, "gold", -5]));
}

#[test]
fn a_bad_definition_names_its_key_and_the_fix() {
    let many = |count, line: fn(usize) -> String| String::from_iter((0..count).map(line));
    let cases = [
        ("payments", String::new(), "", "reserved"),
        ("payouts", String::new(), "", "reserved"),
        ("My-Orders", String::new(), "", "small letters"),
        ("bad", "fields.state = '/state'".into(), "fields.state", "reserved"),
        ("bad", "fields.'a\"b' = '/a'".into(), "fields.a\"b", "small letters"),
        ("bad", "fields.email = 'email'".into(), "fields.email", "JSON pointer"),
        ("bad", "fields.sku = '/items/*/sku'".into(), "fields.sku", "/items/0/id"),
        ("bad", "fields.all = { at = '/a', type = 'json', index = true }".into(), "fields.all.index", "another field"),
        ("bad", "id = '/a~b'".into(), "id", "~0"),
        ("bad", "types = ['*.created']".into(), "types", "only at the end"),
        ("bad", "status = '/status'".into(), "status", "add `steps`"),
        ("bad", "steps.a = ['b']\nstatuses.x = 'c'".into(), "statuses.x", "use one of: a, b"),
        ("bad", "steps.a = ['b']\nrejections.r.to = ['c']".into(), "rejections.r", "a, b"),
        ("bad", "steps.a = ['Sent Out']".into(), "steps.a", "small letters"),
        ("bad", "steps.a = ['b']\nrows = 'events'".into(), "steps", "remove one"),
        ("bad", many(101, |n| format!("fields.f{n} = '/f'\n")), "fields", "at most 100"),
        ("bad", many(65, |n| format!("steps.s{n:02} = []\n")), "steps.s64", "at most 64"),
    ];
    for (name, toml, key, advice) in cases {
        let definition: ProjectionDefinition = toml::from_str(&toml).unwrap();
        let fault = Catalog::built_in().projection(name, definition).unwrap_err();
        assert!(fault.key == key && fault.advice.contains(advice), "{toml}: {fault}");
    }
}

#[test]
fn a_row_of_thousands_of_events_has_the_latest_of_each_value_in_any_order() {
    const COLUMNS: [(&str, u32); 3] = [("often", 2), ("seldom", 300), ("hardly", 2000)];
    let fields = COLUMNS.map(|(name, _)| format!("fields.{name} = {{ at = '/{name}', type = 'integer' }}\n"));
    let meters =
        projection("meters", &format!("types = ['meter.read']\nremoved_by = ['meter.removed']\n{}", fields.concat()));
    for seed in 0..3 {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut latest = json!({});
        let mut events = Vec::new();
        for second in 0..3000 {
            let mut data = json!({"id": "a"});
            let is_removal = second < 2000 && rng.random_ratio(1, 1500);
            for (name, one_in) in COLUMNS {
                if is_removal {
                    latest[name] = Value::Null;
                } else if rng.random_ratio(1, one_in) {
                    data[name] = json!(rng.random_ratio(4, 5).then_some(second));
                    latest[name] = data[name].clone();
                }
            }
            let event = generic(if is_removal { "meter.removed" } else { "meter.read" }, second, data);
            events.push(project("generic", &event, &meters));
        }
        let names = COLUMNS.map(|(name, _)| name);
        let mut run = Run::default();
        run.apply_batch(shuffled(&events, seed));
        assert_eq!(columns(&run.rows()[0], &names), columns(&latest, &names), "seed {seed}");
        assert_eq!(run.rows(), Run::at_once(&events).rows(), "seed {seed}");
    }
}
