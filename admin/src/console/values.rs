//! A column's value, as a person wants to read it.

use chrono::{DateTime, Utc};
use hookfold_machines::Kind;
use hookfold_projections::{Columns, is_time};
use maud::{Markup, html};
use rust_decimal::Decimal;
use serde_json::Value;

use super::page::{path, with_query};

pub(super) fn text<'a>(row: &'a Columns, column: &str) -> &'a str {
    row.get(column).and_then(Value::as_str).unwrap_or_default()
}

pub(super) fn link(kind: Kind, source: &str, id: &str) -> Markup {
    html! { a.id href=(path([kind.table(), source, id])) { (id) } }
}

pub(super) fn cell(row: &Columns, column: &str) -> Markup {
    let source = text(row, "source");
    match (column, row.get(column).unwrap_or(&Value::Null)) {
        (_, Value::Null) => html! {},
        ("payment_id", Value::String(id)) => link(Kind::Payment, source, id),
        ("subscription_id", Value::String(id)) => link(Kind::Subscription, source, id),
        ("payment_ids", Value::Array(ids)) => {
            html! { @for id in ids.iter().filter_map(Value::as_str) { (link(Kind::Payment, source, id)) " " } }
        }
        ("customer_id" | "reference", Value::String(id)) => {
            html! { a.id href=(with_query("/search", [("q", &**id)])) { (id) } }
        }
        (_, Value::Number(number)) if column.contains("amount") => {
            html! { span.figure { (money(number.as_i64().unwrap_or_default(), row)) } }
        }
        (_, Value::String(text)) if is_time(column) => text.parse().map_or_else(|_| html! { (text) }, time),
        (_, Value::String(text)) => html! { (text) },
        (_, Value::Bool(holds)) => html! { (if *holds { "yes" } else { "no" }) },
        (_, other) => html! { code { (other) } },
    }
}

pub(super) fn state(row: &Columns) -> Markup {
    html! {
        (badge(Some(text(row, "state")).filter(|state| !state.is_empty()).unwrap_or("unknown")))
        @if row.get("in_doubt") == Some(&Value::Bool(true)) { " " span.badge.warn { "in doubt" } }
    }
}

/// For a state or an outcome. The colour only repeats the word.
pub(super) fn badge(word: &str) -> Markup {
    let tone = match word {
        "captured" | "succeeded" | "paid" | "active" | "won" | "applied" => "good",
        "failed" | "lost" | "unpaid" | "uncollectible" | "rejected" | "dead" => "bad",
        "past_due" | "late" | "unknown" => "warn",
        _ => "plain",
    };
    html! { span class={ "badge " (tone) } { (word) } }
}

pub(super) fn time(at: DateTime<Utc>) -> Markup {
    html! { time datetime=(at.to_rfc3339()) { (at.format("%F %T")) } }
}

/// The decimals are the provider's, which for a few currencies are not ISO's.
fn money(minor: i64, row: &Columns) -> String {
    let exponent = row.get("exponent").and_then(Value::as_u64).and_then(|it| it.try_into().ok());
    match exponent.and_then(|exponent| Decimal::try_new(minor, exponent).ok()) {
        Some(amount) => format!("{amount} {}", text(row, "currency")),
        None => format!("{minor} minor units"),
    }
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
            (7, "", None, "7 minor units"),
        ];
        for (minor, currency, exponent, expected) in cases {
            let row = [("currency".into(), currency.into()), ("exponent".into(), exponent.into())];
            assert_eq!(money(minor, &row.into_iter().collect()), expected);
        }
    }
}
