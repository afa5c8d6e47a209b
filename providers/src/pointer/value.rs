//! Reads a sender's value as a column's type.

use chrono::{DateTime, NaiveDate, NaiveTime};
use hookfold_machines::{
    Amount, Currency, Id, InvalidValue, Item, Metadata, Text, Time,
    kind::{ColumnType, ColumnValue},
};
use rust_decimal::Decimal;
use serde_json::Value;

use super::Node;
use crate::money;

/// The end of the year 9999. A larger number is milliseconds.
const MAX_SECONDS: i64 = 253_402_300_799;

/// How a sender writes money.
#[derive(Clone, Copy)]
pub(crate) enum Units<'a> {
    Minor,
    /// Without a currency, no amount can be read.
    Major(Option<&'a Currency>),
}

/// `None` for a null, and for an empty string that cannot be text.
pub(crate) fn convert(value: &Node, to: ColumnType, units: Units) -> Result<Option<ColumnValue>, InvalidValue> {
    let holds_text = matches!(to, ColumnType::Text | ColumnType::LongText | ColumnType::Json);
    if value.is_null() || value.is_blank() && !holds_text {
        return Ok(None);
    }
    let json = |value: Value| value.try_into().map(ColumnValue::Json);
    let converted = match to {
        ColumnType::Id => ColumnValue::Id(id(value)?),
        ColumnType::Ids => ColumnValue::Ids(list(value, id)?.into()),
        ColumnType::Text => ColumnValue::Text(text(value)?),
        ColumnType::LongText => json(value.text().ok_or(InvalidValue::Text)?.into())?,
        ColumnType::Currency => ColumnValue::Currency(currency(value)?),
        ColumnType::Money => ColumnValue::Amount(amount(value, units)?.try_into()?),
        ColumnType::SignedMoney => ColumnValue::Signed(amount(value, units)?),
        ColumnType::Count | ColumnType::Exponent => ColumnValue::Amount(integer(value)?.try_into()?),
        ColumnType::Integer => json(integer(value)?.into())?,
        ColumnType::Number => json(decimal(value).and_then(number).ok_or(InvalidValue::Amount)?)?,
        ColumnType::Boolean => ColumnValue::Boolean(boolean(value).ok_or(InvalidValue::Boolean)?),
        ColumnType::Time => ColumnValue::Time(time(value).ok_or(InvalidValue::Time)?),
        ColumnType::Items => ColumnValue::Items(list(value, |it| item(it, units))?.into()),
        ColumnType::Json => ColumnValue::Json(metadata(value)?),
    };
    Ok(Some(converted))
}

pub(crate) fn metadata(value: &Node) -> Result<Metadata, InvalidValue> {
    serde_json::from_str::<Value>(value.json()).map_err(|_| InvalidValue::Metadata)?.try_into()
}

pub(crate) fn currency(value: &Node) -> Result<Currency, InvalidValue> {
    value.text().unwrap_or_default().into_owned().try_into()
}

pub(crate) fn boolean(value: &Node) -> Option<bool> {
    value.text()?.to_ascii_lowercase().parse().ok()
}

pub(crate) fn integer(value: &Node) -> Result<i64, InvalidValue> {
    decimal(value).and_then(whole).ok_or(InvalidValue::Amount)
}

fn id(value: &Node) -> Result<Id, InvalidValue> {
    Id::new(&value.text().unwrap_or_default())
}

fn text(value: &Node) -> Result<Text, InvalidValue> {
    Text::new(&value.text().ok_or(InvalidValue::Text)?)
}

/// Every amount that a pointer leads to is read here.
fn amount(value: &Node, units: Units) -> Result<i64, InvalidValue> {
    match units {
        Units::Minor => integer(value),
        Units::Major(currency) => {
            money::to_minor_units(decimal(value).ok_or(InvalidValue::Amount)?, currency.ok_or(InvalidValue::Currency)?)
        }
    }
}

fn list<T>(value: &Node, read: impl Fn(&Node) -> Result<T, InvalidValue>) -> Result<Vec<T>, InvalidValue> {
    if !value.json().starts_with('[') {
        return Err(InvalidValue::List);
    }
    value.children().iter().map(|(_, item)| read(item)).collect()
}

fn item(value: &Node, units: Units) -> Result<Item, InvalidValue> {
    if !value.json().starts_with('{') {
        return Err(InvalidValue::List);
    }
    let field = |pointer| value.find(pointer).filter(|field| !field.is_blank());
    let count = |field| Amount::try_from(integer(field)?);
    Ok(Item {
        price_id: field("/price_id").map(id).transpose()?,
        quantity: field("/quantity").map(count).transpose()?,
        unit_amount: field("/unit_amount").map(|field| Amount::try_from(amount(field, units)?)).transpose()?,
        interval: field("/interval").map(text).transpose()?,
        interval_count: field("/interval_count").map(count).transpose()?,
    })
}

/// From the text, since a float would round a small fraction away.
fn decimal(value: &Node) -> Option<Decimal> {
    let text = value.text()?;
    if text.contains(['e', 'E']) { Decimal::from_scientific(&text) } else { Decimal::from_str_exact(&text) }.ok()
}

fn whole(number: Decimal) -> Option<i64> {
    number.is_integer().then(|| number.try_into().ok())?
}

/// A row travels as JSON, so a fraction must come back from a float as it was written.
fn number(number: Decimal) -> Option<Value> {
    if number.is_integer() {
        return whole(number).map(Value::from);
    }
    let float: f64 = number.to_string().parse().ok()?;
    (Decimal::from_str_exact(&float.to_string()) == Ok(number)).then(|| float.into())
}

/// RFC 3339, a date, or Unix seconds or milliseconds.
pub(crate) fn time(value: &Node) -> Option<Time> {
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
