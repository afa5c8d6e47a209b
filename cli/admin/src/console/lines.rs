//! An invoice's lines.

use hookfold_machines::Kind;
use hookfold_projections::Columns;
use maud::{Markup, html};
use serde_json::Value;

use super::{
    page,
    values::{link, money, text},
};

/// Stripe allows an invoice as many.
pub(super) const MAX_LINES: u16 = 250;

pub(super) fn section(invoice: &Columns, lines: &[Columns]) -> Markup {
    let day = |line: &Columns, column| text(line, column).split('T').next().unwrap_or_default().to_owned();
    let rows = html! {
        @for line in lines.iter().take(MAX_LINES.into()) {
            tr {
                td.lead {
                    @if let Some(quantity) = line.get("quantity").and_then(Value::as_i64) { (quantity) " × " }
                    span.id { (["price_id", "product_id", "id"].map(|it| text(line, it)).into_iter().find(|id| !id.is_empty()).unwrap_or("an item")) }
                    @if line.get("proration") == Some(&Value::Bool(true)) { " " span.badge { "proration" } }
                }
                @for column in ["amount", "discount", "tax"] {
                    td data-label=(column) {
                        @if let Some(amount) = line.get(column).and_then(Value::as_i64) { span.figure { (money(amount, invoice)) } }
                    }
                }
                td data-label="recurs" {
                    @if line.get("recurring") == Some(&Value::Bool(true)) {
                        span.figure { (day(line, "period_start")) " to " (day(line, "period_end")) } " "
                        (link(Kind::SUBSCRIPTION, text(invoice, "source"), text(line, "subscription_id")))
                    }
                }
            }
        }
    };
    html! {
        @if !lines.is_empty() {
            h2 { "Lines" }
            (page::table("Lines", &["item", "amount", "discount", "tax", "recurs"], rows))
            @if lines.len() > MAX_LINES.into() { p.hint { "These are the first " (MAX_LINES) ". The table invoice_lines has all." } }
        }
        @if invoice.get("lines_complete") == Some(&Value::Bool(false)) {
            p.notice { "Its events list only some of its lines. With an API key, the rest are fetched once it is final." }
        }
    }
}
