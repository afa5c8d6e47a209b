//! What an event did to a row, in words and money.

use hookfold_engine::RowChange;
use hookfold_machines::{Kind, kind::ColumnType};
use hookfold_projections::Columns;
use maud::{Markup, html};
use serde_json::Value;

use super::values::{badge, cell, is_empty};

/// These follow from others, or say nothing of the entity.
const UNTOLD: [&str; 10] = [
    "state",
    "updated_at",
    "state_since",
    "provider_status",
    "in_doubt",
    "doubt",
    "exponent",
    "created_at",
    "fee_currency",
    "fee_exponent",
];

pub(super) fn tell(kind: Kind, change: Option<&RowChange>) -> Markup {
    let lines = change.map(|change| lines(kind, change)).unwrap_or_default();
    html! {
        @if lines.is_empty() { span.hint { "It changed nothing here." } }
        @for line in lines { div { (line) } }
    }
}

fn lines(kind: Kind, RowChange { before, after, .. }: &RowChange) -> Vec<Markup> {
    let empty = Columns::new();
    let is_first = before.is_none();
    let before = before.as_ref().unwrap_or(&empty);
    let mut lines = Vec::new();
    let state_in = |row: &Columns| row.get("state").and_then(Value::as_str).map(badge);
    if let Some(state) = state_in(after).filter(|_| before.get("state") != after.get("state")) {
        lines.push(html! { @if let Some(old) = state_in(before) { (old) " → " } (state) });
    }
    for column in kind.description().columns().filter(|column| !UNTOLD.contains(&column.name)) {
        let [old, new] = [before, after].map(|row| row.get(column.name).filter(|value| !is_empty(value)));
        // A new row's other columns are above, and would drown its story.
        let is_money =
            matches!(column.column_type, ColumnType::Money | ColumnType::SignedMoney) && new != Some(&0.into());
        if old == new || is_first && !is_money && kind.is_built_in() {
            continue;
        }
        lines.push(html! {
            span.hint { (column.name.replace('_', " ")) " " }
            @if old.is_some() { (cell(kind, before, column.name)) " → " }
            @if new.is_some() { (cell(kind, after, column.name)) } @else { "none" }
        });
    }
    lines
}
