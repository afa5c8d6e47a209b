//! A column's value, as a person wants to read it.

use chrono::{DateTime, Utc};
use hookfold_machines::{
    Kind, counted,
    kind::{ColumnType, Link},
};
use hookfold_projections::Columns;
use maud::{Markup, html};
use rust_decimal::Decimal;
use serde_json::{Map, Value};

use super::page::{path, with_query};

pub(super) fn text<'a>(row: &'a Columns, column: &str) -> &'a str {
    row.get(column).and_then(Value::as_str).unwrap_or_default()
}

pub(super) fn link(kind: Kind, source: &str, id: &str) -> Markup {
    html! { a.id href=(path([kind.table(), source, id])) { (id) } }
}

pub(super) fn cell(kind: Kind, row: &Columns, name: &str) -> Markup {
    let column = kind.description().column(name);
    let column_type = column.map(|column| column.column_type);
    let column_link = column.and_then(|column| column.link);
    let source = text(row, "source");
    match (row.get(name).unwrap_or(&Value::Null), column_link.and_then(Link::target).map(Kind::from)) {
        (Value::Null, _) => html! {},
        (Value::String(id), Some(target)) => link(target, source, id),
        (Value::Array(ids), Some(target)) => {
            html! { @for id in ids.iter().filter_map(Value::as_str) { (link(target, source, id)) " " } }
        }
        (Value::String(id), _) if column_link == Some(Link::Customer) || name == "reference" => {
            html! { a.id href=(with_query("/search", [("q", &**id)])) { (id) } }
        }
        (Value::Number(number), _) if kind == Kind::PAYMENT && name == "fee" => {
            let unit = ["currency", "exponent"].map(|key| (key.into(), row.get(&format!("fee_{key}")).cloned().into()));
            html! { span.figure { (money(number.as_i64().unwrap_or_default(), &Columns::from_iter(unit))) } }
        }
        (Value::Number(number), _) if matches!(column_type, Some(ColumnType::Money | ColumnType::SignedMoney)) => {
            html! { span.figure { (money(number.as_i64().unwrap_or_default(), row)) } }
        }
        (Value::String(text), _) if column_type == Some(ColumnType::Time) => {
            text.parse().map_or_else(|_| html! { (text) }, time)
        }
        (Value::Array(items), _)
            if column_type == Some(ColumnType::Items) || (kind, name) == (Kind::CHECKOUT, "line_items") =>
        {
            html! { @for it in items { div { (item(it, row)) } } }
        }
        (value, _) if is_empty(value) => html! { span.hint { "none" } },
        (Value::Object(pairs), _) => {
            let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
            html! { @for (key, value) in pairs { div { span.hint { (key) " " } (plain(value)) } } }
        }
        (Value::String(text), _) => html! { (text) },
        (Value::Bool(holds), _) => html! { (if *holds { "yes" } else { "no" }) },
        (other, _) => html! { code { (other) } },
    }
}

pub(super) fn is_empty(value: &Value) -> bool {
    value.is_null() || value.as_object().is_some_and(Map::is_empty) || value.as_array().is_some_and(Vec::is_empty)
}

pub(super) fn state(row: &Columns) -> Markup {
    html! {
        @if let Some(state) = row.get("state") { (badge(state.as_str().unwrap_or("unknown"))) }
        @if row.get("in_doubt") == Some(&Value::Bool(true)) { " " span.badge.warn { "in doubt" } }
        @match text(row, "dispute_state") {
            "" => {}
            state @ ("won" | "closed") => { " " span.badge { "dispute " (state) } }
            state => { " " span.badge.bad { "dispute " (state.replace('_', " ")) } }
        }
        @if row.get("livemode") == Some(&Value::Bool(false)) { " " span.badge.test { "test mode" } }
    }
}

/// For a state or an outcome. The colour only repeats the word.
pub(super) fn badge(word: &str) -> Markup {
    let tone = match word {
        "captured" | "succeeded" | "paid" | "active" | "won" | "taken" => "good",
        "failed" | "lost" | "unpaid" | "uncollectible" | "rejected" | "dead" | "no success on record" => "bad",
        "failing, and being retried" | "past_due" | "held" | "grace" | "unknown" => "warn",
        _ => "plain",
    };
    html! { span class={ "badge " (tone) } { (word) } }
}

pub(super) fn time(at: DateTime<Utc>) -> Markup {
    html! { time datetime=(at.to_rfc3339()) { span { (at.format("%F")) } " " span { (at.format("%T UTC")) } } }
}

/// One line of a subscription or a checkout.
fn item(item: &Value, row: &Columns) -> Markup {
    let number = |key| item.get(key).and_then(Value::as_i64);
    let word = |key| item.get(key).and_then(Value::as_str);
    html! {
        @if let Some(quantity) = number("quantity") { (quantity) " × " }
        span.id { (word("price_id").unwrap_or("a price")) }
        @if let Some(amount) = number("unit_amount") { " at " (money(amount, row)) }
        @match (word("interval"), number("interval_count")) {
            (Some(interval), Some(count @ 2..)) => { " every " (count) " " (interval) "s" }
            (Some(interval), _) => { " a " (interval) }
            (None, _) => {}
        }
    }
}

/// The decimals are the provider's, which for a few currencies are not ISO's.
pub(super) fn money(minor: i64, row: &Columns) -> String {
    let exponent = row.get("exponent").and_then(Value::as_u64).and_then(|it| it.try_into().ok());
    match exponent.and_then(|exponent| Decimal::try_new(minor, exponent).ok()) {
        Some(amount) => format!("{amount} {}", text(row, "currency")),
        None => {
            format!("{minor} minor units of {}", row.get("currency").and_then(Value::as_str).unwrap_or("no currency"))
        }
    }
}

/// The time since then, in its largest unit.
pub(super) fn age(since: DateTime<Utc>) -> String {
    let age = Utc::now() - since;
    let units = [(age.num_days(), "day"), (age.num_hours(), "hour"), (age.num_minutes(), "minute")];
    let (count, unit) = units.into_iter().find(|(count, _)| *count > 0).unwrap_or((age.num_seconds().max(0), "second"));
    counted(count, unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn money_has_its_currencys_decimals_and_is_exact() {
        let cases = [
            (4900, "EUR", Some(2), "49.00 EUR"),
            (5, "EUR", Some(2), "0.05 EUR"),
            (500, "JPY", Some(0), "500 JPY"),
            (1234, "KWD", Some(3), "1.234 KWD"),
            (i64::MAX, "USD", Some(2), "92233720368547758.07 USD"),
            (7, "XYZ", None, "7 minor units of XYZ"),
        ];
        for (minor, currency, exponent, expected) in cases {
            let row = [("currency".into(), currency.into()), ("exponent".into(), exponent.into())];
            assert_eq!(money(minor, &row.into_iter().collect()), expected);
        }
    }
}
