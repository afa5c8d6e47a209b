//! Reads a sender's value as a column's type.

use chrono::{DateTime, NaiveDate, NaiveTime};
use hookfold_machines::{
    Id, Metadata, Text, Time,
    kind::{Column, ColumnType, Values},
};
use rust_decimal::Decimal;
use serde_json::Value;

use super::pointer::Node;

/// Of a text or of JSON, without an index.
const MAX_BYTES: usize = 64 << 10;
/// The end of the year 9999. A larger number is milliseconds.
const MAX_SECONDS: i64 = 253_402_300_799;

/// What an event says of one column.
#[derive(PartialEq)]
pub(super) enum Reading {
    Stated,
    Cleared,
    Unfit,
}

pub(super) fn read_into(values: &mut Values, column: &Column, value: &Node) -> Reading {
    let holds_text = matches!(column.column_type, ColumnType::Text | ColumnType::LongText | ColumnType::Json);
    if value.is_null() || value.json() == "\"\"" && !holds_text {
        return Reading::Cleared;
    }
    convert(values, column, value).map_or(Reading::Unfit, |()| Reading::Stated)
}

fn convert(values: &mut Values, column: &Column, value: &Node) -> Option<()> {
    let name = column.name;
    let json = |value: Value| Metadata::try_from(value).ok();
    if value.json().len() > MAX_BYTES {
        return None;
    }
    match column.column_type {
        ColumnType::Id => values.set_named(name, Id::new(&value.text()?).ok()?),
        ColumnType::Text => values.set_named(name, Text::new(&value.text()?).ok()?),
        ColumnType::LongText => values.set_named(name, json(value.text()?.into())?),
        ColumnType::Integer => values.set_named(name, json(integer(decimal(value)?)?.into())?),
        ColumnType::Number => values.set_named(name, json(number(decimal(value)?)?)?),
        ColumnType::Boolean => values.set_named(name, value.text()?.to_ascii_lowercase().parse::<bool>().ok()?),
        ColumnType::Time => values.set_named(name, time(value)?),
        _ => values.set_named(name, json(serde_json::from_str(value.json()).ok()?)?),
    }
    Some(())
}

/// From the text, since a float would round a small fraction away.
fn decimal(value: &Node) -> Option<Decimal> {
    let text = value.text()?;
    if text.contains(['e', 'E']) { Decimal::from_scientific(&text) } else { Decimal::from_str_exact(&text) }.ok()
}

fn integer(number: Decimal) -> Option<i64> {
    number.is_integer().then(|| number.try_into().ok())?
}

/// A row travels as JSON, so a fraction must come back from a float as it was written.
fn number(number: Decimal) -> Option<Value> {
    if number.is_integer() {
        return integer(number).map(Value::from);
    }
    let float: f64 = number.to_string().parse().ok()?;
    (Decimal::from_str_exact(&float.to_string()) == Ok(number)).then(|| float.into())
}

/// RFC 3339, a date, or Unix seconds or milliseconds.
pub(super) fn time(value: &Node) -> Option<Time> {
    let text = value.text()?;
    let time = match text.parse::<i64>() {
        Ok(millis) if millis > MAX_SECONDS => DateTime::from_timestamp_millis(millis),
        Ok(seconds) => DateTime::from_timestamp(seconds, 0),
        Err(_) => {
            text.parse().or_else(|_| text.parse().map(|day: NaiveDate| day.and_time(NaiveTime::MIN).and_utc())).ok()
        }
    };
    time?.try_into().ok()
}
