use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use serde_json::Value;

use super::{Month, Year, catalog::share};
use crate::{
    calendar::{DAY, HOUR, Period, date},
    stripe::ApiVersion,
};

/// Each seed in acacia and in basil.
static YEARS: LazyLock<Vec<[Year; 2]>> = LazyLock::new(|| {
    (0..5).map(|seed| [ApiVersion::Acacia, ApiVersion::Basil].map(|version| Year::generate(seed, version))).collect()
});

fn years() -> impl Iterator<Item = &'static Year> {
    YEARS.iter().flatten()
}

/// For tests that follow fields which only acacia has.
fn acacia_years() -> impl Iterator<Item = &'static Year> {
    YEARS.iter().map(|[acacia, _]| acacia)
}

fn data<'a>(year: &'a Year, event_type: &'a str) -> impl Iterator<Item = &'a Value> {
    year.events.iter().filter(move |event| event["type"] == event_type).map(|event| &event["data"])
}

fn objects<'a>(year: &'a Year, event_type: &'a str) -> impl Iterator<Item = &'a Value> {
    data(year, event_type).map(|data| &data["object"])
}

fn int(value: &Value) -> i64 {
    value.as_i64().unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn sum<'a>(values: impl IntoIterator<Item = &'a Value>, field: &str) -> i64 {
    values.into_iter().map(|value| int(&value[field])).sum()
}

fn lines<'a>(year: &'a Year, invoice: &'a Value) -> &'a [Value] {
    year.invoice_lines.get(text(&invoice["id"])).map_or(list(&invoice["lines"]["data"]), Vec::as_slice)
}

#[test]
fn the_seed_alone_decides_the_story() {
    assert!(Year::generate(0, ApiVersion::Basil) == YEARS[0][1]);
    assert_ne!(YEARS[0][0].months, YEARS[1][0].months);
    for [acacia, basil] in YEARS.iter() {
        assert_eq!(acacia.months, basil.months);
        assert_eq!(acacia.payouts, basil.payouts);
    }
}

#[test]
fn time_orders_the_events_of_each_object() {
    for year in years() {
        assert!(year.events.len() < 4000);
        assert!(year.events.is_sorted_by_key(|event| int(&event["created"])));
        let (mut ids, mut seconds) = (BTreeSet::new(), BTreeSet::new());
        for event in &year.events {
            let created = int(&event["created"]);
            assert!(ids.insert(text(&event["id"])));
            assert!(seconds.insert((text(&event["data"]["object"]["id"]), created)), "{event}");
            assert!((3 * HOUR..21 * HOUR).contains(&(created % DAY)), "{event}");
        }
    }
}

#[test]
fn lines_add_up_to_totals() {
    for (year, invoice) in years().flat_map(|year| objects(year, "invoice.created").map(move |each| (year, each))) {
        let lines = lines(year, invoice);
        let discounts = sum(lines.iter().flat_map(|line| list(&line["discount_amounts"])), "amount");
        let taxes = lines.iter().flat_map(|line| list(&line["taxes"]).iter().chain(list(&line["tax_amounts"])));
        let added = taxes.clone().filter(|tax| tax["inclusive"] == false || tax["tax_behavior"] == "exclusive");
        assert_eq!(invoice["lines"]["total_count"], lines.len());
        assert_eq!(invoice["subtotal"], sum(lines, "amount"));
        assert_eq!(invoice["total"], sum(lines, "amount") - discounts + sum(added, "amount"));
        assert_eq!(invoice["total_excluding_tax"], int(&invoice["total"]) - sum(taxes, "amount"));
    }
}

#[test]
fn customer_balances_carry_from_invoice_to_invoice() {
    for year in years() {
        let mut balances = BTreeMap::new();
        for invoice in objects(year, "invoice.finalized") {
            let ending = int(&invoice["ending_balance"]);
            let starting = balances.insert(text(&invoice["customer"]), ending).unwrap_or(0);
            assert_eq!(invoice["starting_balance"], starting);
            assert_eq!(invoice["amount_due"], int(&invoice["total"]) + starting - ending);
        }
    }
}

#[test]
fn every_seat_change_is_invoiced_to_the_second() {
    for year in acacia_years() {
        let lines: Vec<_> = objects(year, "invoice.paid").flat_map(|invoice| lines(year, invoice)).collect();
        for event in year.events.iter().filter(|event| event["data"]["previous_attributes"]["quantity"].is_i64()) {
            let (subscription, previous) = (&event["data"]["object"], &event["data"]["previous_attributes"]);
            let prorations = lines.iter().filter(|line| {
                line["subscription"] == subscription["id"] && line["period"]["start"] == event["created"]
            });
            let quantities: Vec<_> = prorations.map(|line| &line["quantity"]).collect();
            assert_eq!(quantities, [&subscription["quantity"], &previous["quantity"]]);
        }
    }
}

#[test]
fn payouts_add_up_and_hold_every_charge_of_the_year() {
    for year in years() {
        let mut paid_out = BTreeSet::new();
        for payout in &year.payouts {
            let (own, others) = year.balance_transactions[&payout.id].split_first().unwrap();
            assert!(payout.amount > 0);
            assert_eq!(own["amount"], -payout.amount);
            assert_eq!(sum(others, "net"), payout.amount);
            assert_eq!(sum(others, "fee"), payout.fees);
            assert_eq!(others.iter().filter(|other| other["type"] == "charge").count(), payout.payment_ids.len());
            assert!(payout.payment_ids.iter().all(|id| paid_out.insert(id.as_str())));
        }
        for charge in objects(year, "charge.succeeded").filter(|each| int(&each["created"]) < Period::month(12).end) {
            assert!(paid_out.contains(text(&charge["payment_intent"])), "{charge}");
        }
    }
}

#[test]
fn each_month_has_the_money_of_its_balance_transactions() {
    for year in years() {
        for (index, month) in (0..).zip(&year.months) {
            let transactions = year.balance_transactions.values().flatten().filter(|each| {
                Period::month(index / 2 + 1).contains(int(&each["created"]))
                    && text(&each["currency"]).eq_ignore_ascii_case(month.currency)
                    && each["type"] != "payout"
            });
            assert_eq!(sum(transactions.clone(), "amount"), month.net);
            assert_eq!(sum(transactions, "fee"), month.fees);
        }
    }
}

#[test]
fn moves_lead_from_one_month_to_the_next() {
    for year in years() {
        assert_eq!(year.months.len(), 24);
        let mut mrr = BTreeMap::new();
        for month in &year.months {
            let before = mrr.insert(month.currency, month.mrr).unwrap_or(0);
            let gained = month.new + month.reactivated + month.expansion;
            assert_eq!(before + gained - month.contraction - month.churned, month.mrr);
        }
        let total = |figure: fn(&Month) -> i64| year.months.iter().map(figure).sum::<i64>();
        assert!(total(|month| month.expansion) > 0);
        assert!(total(|month| month.contraction) > 0);
        assert!(total(|month| month.churned) > 0);
        assert!(total(|month| month.reactivated) > 0);
        assert_eq!(total(|month| month.failed_invoices), 4);
        assert_eq!(total(|month| month.recovered_invoices), 2);
    }
}

#[test]
fn halves_round_away_from_zero() {
    assert_eq!([5, 6, 17, 18, -6].map(|amount| share(amount, 1, 12)), [0, 1, 1, 2, -1]);
}

#[test]
fn an_anchor_on_the_31st_returns_after_short_months() {
    for year in acacia_years() {
        let anchored = objects(year, "customer.subscription.updated")
            .filter(|each| date(int(&each["billing_cycle_anchor"])).to_string() == "2025-01-31")
            .map(|each| date(int(&each["current_period_start"])).to_string());
        assert_eq!(anchored.take(3).collect::<Vec<_>>(), ["2025-02-28", "2025-03-31", "2025-04-30"]);
    }
}

#[test]
fn every_seed_has_every_kind_of_subscription() {
    for year in acacia_years() {
        let has = |event: &str, pointer: &str, value: Value| {
            let found =
                data(year, &format!("customer.subscription.{event}")).any(|each| each.pointer(pointer) == Some(&value));
            assert!(found, "no {event} with {pointer} = {value}");
        };
        assert_eq!(objects(year, "customer.subscription.created").count(), 40);
        has("created", "/object/plan/amount", 1999.into());
        has("created", "/object/plan/tiers_mode", "graduated".into());
        has("created", "/object/plan/interval", "year".into());
        has("created", "/object/items/data/1/plan/usage_type", "metered".into());
        has("created", "/object/discount/coupon/percent_off", 100.0.into());
        has("created", "/object/discount/coupon/percent_off", Value::Null);
        has("created", "/object/default_tax_rates/0/inclusive", true.into());
        has("created", "/object/default_tax_rates/0/inclusive", false.into());
        has("updated", "/previous_attributes/discount/coupon/duration", "repeating".into());
        has("updated", "/previous_attributes/status", "trialing".into());
        has("updated", "/previous_attributes/status", "past_due".into());
        has("updated", "/previous_attributes/plan/interval", "month".into());
        for behavior in ["void", "keep_as_draft", "mark_uncollectible"] {
            has("updated", "/previous_attributes/pause_collection/behavior", behavior.into());
        }
        has("deleted", "/object/default_payment_method", Value::Null);
        has("deleted", "/object/cancel_at_period_end", true.into());
        has("deleted", "/object/cancellation_details/reason", "payment_failed".into());
    }
}

#[test]
fn every_seed_has_every_kind_of_invoice_and_return() {
    for year in acacia_years() {
        let has_proration = |reason: &str, test: fn(&Value) -> bool| {
            let invoices = objects(year, "invoice.paid").filter(|invoice| invoice["billing_reason"] == reason);
            invoices.flat_map(|invoice| lines(year, invoice)).any(|line| line["proration"] == true && test(line))
        };
        assert!(has_proration("subscription_create", |_| true));
        for reason in ["subscription_update", "subscription_cycle"] {
            assert!(has_proration(reason, |line| line["price"]["unit_amount"].is_null()));
            assert!(has_proration(reason, |line| line["plan"]["interval"] == "year"));
            assert!(has_proration(reason, |line| text(&line["description"]).contains("% off")));
        }

        let has = |event_type, test: fn(&Value) -> bool| objects(year, event_type).any(test);
        assert!(has("invoice.paid", |invoice| int(&invoice["total"]) < 0));
        assert!(has("invoice.paid", |invoice| invoice["lines"]["data"][0]["description"] == "Set-up fee"));
        assert!(has("invoice.paid", |invoice| {
            list(&invoice["lines"]["data"]).iter().filter(|line| line["proration"] == true).count() == 4
        }));
        assert!(has("invoice.paid", |invoice| {
            invoice["lines"]["has_more"] == true
                && list(&invoice["lines"]["data"]).iter().all(|line| line["plan"].is_null())
        }));
        assert!(has("invoice.voided", |_| true));
        assert!(has("invoice.marked_uncollectible", |invoice| invoice["attempt_count"] == 0));
        assert!(has("charge.refunded", |charge| charge["refunded"] == true));
        assert!(has("charge.refunded", |charge| charge["refunded"] == false));
        assert!(has("charge.dispute.closed", |dispute| dispute["status"] == "won"));
        assert!(has("charge.dispute.closed", |dispute| dispute["status"] == "lost"));
    }
}
