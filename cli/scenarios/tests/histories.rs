//! Folds every scenario at every provider, and checks that it ends as its name promises.

#![allow(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

use std::collections::BTreeSet;

use chrono::{DateTime, TimeDelta, Utc};
use hookfold_core::{Catalog, Fold};
use hookfold_machines::derived::{Declarations, Entitlements, Sales};
use hookfold_providers::{CaptureMode, Options};
use hookfold_scenarios::{
    Error, InvalidOrder, Order,
    Scenario::{self, *},
    history,
};
use serde_json::{Value, json};
use strum::VariantArray;

const PROVIDERS: [&str; 8] = ["stripe", "adyen", "gocardless", "paddle", "paypal", "razorpay", "square", "generic"];

fn order() -> Order {
    let now = "2027-01-15T12:34:56.789Z".parse().unwrap();
    Order { reference: "order-1001".into(), amount: 1999, currency: "eur".into(), nonce: 7, now }
}

fn all() -> impl Iterator<Item = (&'static str, Scenario)> {
    PROVIDERS.into_iter().flat_map(|provider| Scenario::VARIANTS.iter().map(move |scenario| (provider, *scenario)))
}

fn bodies(provider: &str, scenario: Scenario, order: &Order) -> Vec<String> {
    history(scenario, provider, order).unwrap_or_else(|error| panic!("{provider} {scenario}: {error}")).bodies
}

fn sandbox() -> Options {
    Options { livemode: Some(false), capture: Some(CaptureMode::Immediate), ..Options::default() }
}

fn plan(provider: &str) -> Option<&'static str> {
    match provider {
        "stripe" | "generic" => Some("price_pro"),
        "paddle" => Some("pri_00000000000000000000000pro"),
        "paypal" => Some("P-000000000000000000000PRO"),
        "razorpay" => Some("plan_00000000000pro"),
        "square" => Some("PRICEPRO0000000000000000"),
        _ => None,
    }
}

/// Each row with its `table`. No event may be dead or rejected, and no row in doubt.
fn fold(provider: &str, options: Options, bodies: &[String], now: DateTime<Utc>) -> Vec<Value> {
    let sources = vec![provider.to_string()];
    let prices = Vec::from_iter(plan(provider).map(String::from));
    let declared = Declarations {
        sales: [("shop".into(), Sales { sources: sources.clone(), total_from: None })].into(),
        entitlements: [("pro".into(), Entitlements { sources, prices, grace: None })].into(),
    };
    let catalog = Catalog::built_in().declaring(declared).unwrap();
    let mut fold = Fold::of_source(&catalog, provider, catalog.provider_named(provider).unwrap(), options);
    for body in bodies {
        fold.apply(body).unwrap_or_else(|error| panic!("{error}: {body}"));
    }
    let folded = fold.finish_at(now.try_into().unwrap());
    assert!(folded.rejections.is_empty(), "{provider}: {:?}", folded.rejections);
    // Adyen's events about a saved card belong in no table.
    let is_expected = |reason: &String| provider == "adyen" && reason == "untracked_object";
    assert!(folded.ignored.keys().all(is_expected), "{provider}: {:?}", folded.ignored);
    let rows = folded.rows.iter().map(|row| {
        let mut columns = Value::from(row.columns());
        columns["table"] = row.kind().table().into();
        assert_eq!(columns["in_doubt"], false, "{provider}: {columns}");
        columns
    });
    rows.collect()
}

fn rows_in<'a>(rows: &'a [Value], table: &'a str) -> impl Iterator<Item = &'a Value> {
    rows.iter().filter(move |row| row["table"] == table)
}

/// The sales and the entitlements, as `promised` writes them.
fn outcome(rows: &[Value]) -> Vec<Value> {
    let pick = |row: &Value, names: &[&str]| Value::from_iter(names.iter().map(|name| row[name].clone()));
    let sales = rows_in(rows, "sales")
        .map(|row| pick(row, &["id", "state", "reason", "currency", "total", "amount_paid", "amount_returned"]));
    sales.chain(rows_in(rows, "entitlements").map(|row| pick(row, &["id", "state", "reason"]))).collect()
}

fn promised(provider: &str, scenario: Scenario, order: &Order, rows: &[Value]) -> Vec<Value> {
    let (id, all, currency) = (&order.reference, order.amount, order.currency.to_uppercase());
    let paid = |id: &str, returned: u64| json!([id, "paid", null, currency, all, all, returned]);
    let unpaid = |id: &str| json!([id, "open", "awaiting_payment", currency, all, 0, 0]);
    // Square's subscriptions have no reference.
    let customer = rows_in(rows, "subscriptions").next().filter(|_| provider == "square");
    let user = customer.map_or(json!(id), |row| row["customer_id"].clone());
    vec![match (provider, scenario) {
        // Adyen has no subscriptions, so each charge is a sale.
        ("adyen", Subscribed | Canceled) => paid(id, 0),
        ("adyen", Renewed) => return vec![paid(id, 0), paid(&format!("{id}-2"), 0)],
        ("adyen", FailedRenewal) => return vec![paid(id, 0), unpaid(&format!("{id}-2"))],
        // GoCardless tells no amounts, nor which payment a refund is of.
        ("gocardless", Paid | Refunded | PartiallyRefunded | DisputeWon) => {
            json!([id, "paid", null, null, null, null, 0])
        }
        ("gocardless", PaymentFailed) => json!([id, "open", "awaiting_payment", null, null, 0, 0]),
        ("gocardless", DisputeLost) => json!([id, "reversed", "chargeback", null, null, null, null]),

        (_, Paid | DisputeWon) => paid(id, 0),
        (_, PaymentFailed) => unpaid(id),
        (_, Refunded) => json!([id, "reversed", "refunded", currency, all, all, all]),
        (_, PartiallyRefunded) => paid(id, all / 2),
        (_, DisputeLost) => json!([id, "reversed", "chargeback", currency, all, all, all]),
        (_, Subscribed | Renewed) => json!([user, "active", "paid"]),
        (_, FailedRenewal) => json!([user, "grace", "payment_failed"]),
        (_, Canceled) => json!([user, "ended", "canceled"]),
    }]
}

fn check_all(order: &Order) {
    let mut faults = Vec::new();
    for (provider, scenario) in all() {
        let mut bodies = bodies(provider, scenario, order);
        assert!(bodies.iter().all(|body| !body.contains(['\n', '\r'])));
        let rows = fold(provider, sandbox(), &bodies, order.now);
        let (found, promised) = (outcome(&rows), promised(provider, scenario, order, &rows));
        if found != promised {
            faults.push(format!("{provider} {scenario}: {}, and not {}", json!(found), json!(promised)));
        }
        bodies.reverse();
        assert_eq!(fold(provider, sandbox(), &bodies, order.now), rows, "{provider} {scenario}, reversed");
    }
    assert!(faults.is_empty(), "{order:?}\n{}", faults.join("\n"));
}

#[test]
fn every_scenario_ends_as_promised_at_every_provider() {
    check_all(&order());
}

#[test]
fn they_do_so_at_midnight_and_at_the_ends_of_months() {
    let times = [
        "2027-01-01T00:00:00Z",
        "2027-01-31T23:59:59Z",
        "2027-02-28T12:00:00Z",
        "2027-03-01T00:00:03Z",
        "2027-03-03T12:00:00Z",
        "2027-03-29T12:00:00Z",
        "2027-03-31T12:00:00Z",
        "2027-05-31T00:30:00Z",
        "2028-02-29T12:00:00Z",
    ];
    for (nonce, now) in (0..).zip(times) {
        check_all(&Order { nonce, now: now.parse().unwrap(), ..order() });
    }
}

#[test]
fn they_do_so_for_any_amount_in_any_currency() {
    for (amount, currency) in [(2, "usd"), (1999, "JPY"), (1050, "KWD"), (999_999_999_999, "INR")] {
        check_all(&Order { amount, currency: currency.into(), ..order() });
    }
    for (amount, currency, written) in
        [(1999, "EUR", "19.99"), (5, "EUR", "0.05"), (1999, "JPY", "1999"), (1050, "KWD", "1.050")]
    {
        let bodies = bodies("paypal", Paid, &Order { amount, currency: currency.into(), ..order() });
        let capture: Value = serde_json::from_str(bodies.last().unwrap()).unwrap();
        assert_eq!(capture["resource"]["amount"], json!({"currency_code": currency, "value": written}));
    }
}

#[test]
fn a_reference_stays_text() {
    for reference in [r#"a", "b": "\ {{ amount }} {% if %} <'é'&>"#, "42", &"é".repeat(100)] {
        check_all(&Order { reference: reference.into(), ..order() });
    }
    // A sale's id would be a hash of this one.
    let order = Order { reference: "one\ntwo\t\u{1b}".into(), ..order() };
    for provider in PROVIDERS {
        let bodies = bodies(provider, Paid, &order);
        assert!(!bodies.concat().contains(char::is_control));
        let rows = fold(provider, sandbox(), &bodies, order.now);
        assert_eq!(rows_in(&rows, "payments").next().unwrap()["reference"], order.reference, "{provider}");
    }
}

#[test]
fn a_dispute_has_its_outcome_and_a_paid_month_lies_ahead() {
    let order = order();
    for (provider, scenario) in all() {
        let rows = fold(provider, sandbox(), &bodies(provider, scenario, &order), order.now);
        let column = |table, name| Vec::from_iter(rows_in(&rows, table).map(|row| row[name].as_str().unwrap()));
        match (provider, scenario) {
            (_, DisputeWon) => assert_eq!(column("disputes", "state"), ["won"], "{provider}"),
            (_, DisputeLost) => assert_eq!(column("disputes", "state"), ["lost"], "{provider}"),
            (_, PaymentFailed) => assert_eq!(column("payments", "state"), ["failed"], "{provider}"),
            (_, Refunded | PartiallyRefunded) => assert_eq!(column("refunds", "state"), ["succeeded"], "{provider}"),
            // They tell no periods.
            ("adyen" | "gocardless", _) => {}
            (_, Subscribed | Renewed) => {
                assert!(column("entitlements", "paid_through")[0].starts_with("2027-02-15"), "{provider} {scenario}");
            }
            _ => {}
        }
    }
}

#[test]
fn a_subscription_has_its_user_in_metadata_too() {
    let order = order();
    for provider in ["stripe", "gocardless", "paddle", "razorpay", "generic"] {
        let options = Options { reference_keys: [("subscription".into(), "user_id".into())].into(), ..sandbox() };
        let rows = fold(provider, options, &bodies(provider, Renewed, &order), order.now);
        assert_eq!(outcome(&rows), [json!(["order-1001", "active", "paid"])], "{provider}");
    }
}

#[test]
fn events_say_that_they_are_tests_where_they_can() {
    let order = order();
    for (provider, scenario) in all().filter(|(provider, _)| ["stripe", "adyen", "generic"].contains(provider)) {
        let options = Options { livemode: None, ..sandbox() };
        let rows = fold(provider, options, &bodies(provider, scenario, &order), order.now);
        assert_eq!(outcome(&rows)[0][0], "test:order-1001", "{provider} {scenario}");
    }
}

#[test]
fn events_are_oldest_first_and_end_now() {
    let places = [
        "/created",
        "/created_at",
        "/createdAt",
        "/create_time",
        "/occurred_at",
        "/events/0/created_at",
        "/notificationItems/0/NotificationRequestItem/eventDate",
    ];
    let time_of = |body: &String| {
        let body: Value = serde_json::from_str(body).unwrap();
        let time = places.iter().find_map(|place| body.pointer(place)).unwrap();
        time.as_i64().unwrap_or_else(|| DateTime::parse_from_rfc3339(time.as_str().unwrap()).unwrap().timestamp())
    };
    for (provider, scenario) in all() {
        let times = Vec::from_iter(bodies(provider, scenario, &order()).iter().map(time_of));
        assert!(times.is_sorted(), "{provider} {scenario}: {times:?}");
        assert_eq!(times.last(), Some(&order().now.timestamp()), "{provider} {scenario}");
    }
}

#[test]
fn two_runs_share_no_event_and_no_object() {
    let (one, other) = (order(), Order { reference: "order-1002".into(), nonce: 8, ..order() });
    for (provider, scenario) in all() {
        let runs = [&one, &other].map(|order| bodies(provider, scenario, order));
        assert_eq!(runs[0], bodies(provider, scenario, &one));
        let rows =
            |bodies: &[String]| Vec::from_iter(fold(provider, sandbox(), bodies, one.now).iter().map(Value::to_string));
        let apart = BTreeSet::from_iter(runs.iter().flat_map(|bodies| rows(bodies)));
        assert_eq!(BTreeSet::from_iter(rows(&runs.concat())), apart, "{provider} {scenario}");
    }
}

#[test]
fn every_exception_has_a_remark() {
    let order = order();
    for (provider, scenario) in all() {
        let history = history(scenario, provider, &order).unwrap();
        let rows = fold(provider, sandbox(), &history.bodies, order.now);
        let is_usual = outcome(&rows) == promised("generic", scenario, &order, &rows);
        assert!(is_usual || history.remark.is_some(), "{provider} {scenario}");
    }
}

#[test]
fn a_won_dispute_reverses_the_sale_meanwhile_only_where_a_remark_says_so() {
    let order = order();
    for provider in PROVIDERS {
        let history = history(DisputeWon, provider, &order).unwrap();
        let state_after = |count| {
            outcome(&fold(provider, sandbox(), &history.bodies[..count], order.now)).pop().map(|it| it[1].clone())
        };
        let was_reversed = (1..history.bodies.len()).any(|count| state_after(count) == Some(json!("reversed")));
        assert_eq!(was_reversed, history.remark.is_some_and(|remark| remark.contains("reversed")), "{provider}");
    }
}

#[test]
fn unfit_input_is_refused() {
    let refusal = |scenario, order| match history(scenario, "stripe", &order) {
        Err(Error::Order(invalid)) => invalid,
        other => panic!("{other:?}"),
    };
    for reference in ["", " \n"] {
        assert_eq!(refusal(Paid, Order { reference: reference.into(), ..order() }), InvalidOrder::EmptyReference);
    }
    assert_eq!(refusal(Paid, Order { reference: "x".repeat(201), ..order() }), InvalidOrder::LongReference);
    for amount in [0, 1_000_000_000_000, u64::MAX] {
        assert_eq!(refusal(Paid, Order { amount, ..order() }), InvalidOrder::Amount);
    }
    assert_eq!(refusal(PartiallyRefunded, Order { amount: 1, ..order() }), InvalidOrder::Indivisible);
    assert!(history(Refunded, "stripe", &Order { amount: 1, ..order() }).is_ok());
    for currency in ["", "eu", "euro", "€", "978"] {
        assert_eq!(refusal(Paid, Order { currency: currency.into(), ..order() }), InvalidOrder::Currency);
    }
    for now in [DateTime::<Utc>::MIN_UTC, DateTime::UNIX_EPOCH + TimeDelta::days(1), DateTime::<Utc>::MAX_UTC] {
        assert_eq!(refusal(Renewed, Order { now, ..order() }), InvalidOrder::Time);
    }
    let error = history(Paid, "custom", &order()).unwrap_err().to_string();
    assert_eq!(
        error,
        format!("there are no scenarios for the provider \"custom\"; use one of {}", PROVIDERS.join(", "))
    );
}
