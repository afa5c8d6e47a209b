//! The values that facts are made of. Each is checked once, when it is made, so that everything
//! after decoding can store it, index it and print it without failing.

use std::{borrow::Cow, fmt, sync::Arc};

use chrono::{DateTime, Datelike, SecondsFormat, Utc};
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{Error, Visitor},
};
use serde_json::Value;

/// Why a value was refused. It never quotes the value, which may be personal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum InvalidValue {
    #[error("an id must have 1 to {} bytes and no control characters", Id::MAX_BYTES)]
    Id,
    #[error("it must be text of at most {} bytes", Text::MAX_BYTES)]
    Text,
    #[error("an amount must be a whole number from 0 to 2^63 - 1")]
    Amount,
    #[error("a currency must be a code of 3 to 5 letters")]
    Currency,
    #[error("a time must be RFC 3339 or Unix seconds, in the years 1970 to 9999")]
    Time,
    #[error("metadata must nest at most {} levels deep", Metadata::MAX_DEPTH)]
    Metadata,
    #[error("a flag must be true or false")]
    Boolean,
    #[error("it must be a list of the documented form")]
    List,
}

/// A provider's id for an event or an object. It is safe in a header, a log line and a terminal.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Id(Arc<str>);

impl Id {
    pub const MAX_BYTES: usize = 255;

    pub fn new(id: &str) -> Result<Self, InvalidValue> {
        if id.is_empty() || id.len() > Self::MAX_BYTES || has_control(id) {
            return Err(InvalidValue::Id);
        }
        Ok(Self(id.into()))
    }

    /// The id of something that has none of its own, from the SHA-256 of its bytes.
    pub fn from_sha256(digest: [u8; 32]) -> Self {
        let hex: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
        Self(format!("sha256:{hex}").into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Nearly every id is ASCII, which is faster to look through.
fn has_control(text: &str) -> bool {
    if text.is_ascii() { text.bytes().any(|byte| byte.is_ascii_control()) } else { text.contains(char::is_control) }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_str(FromText(Self::new))
    }
}

/// Makes a value straight from the parser's text, with no `String` in between.
struct FromText<T>(fn(&str) -> Result<T, InvalidValue>);

impl<T> Visitor<'_> for FromText<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        self.0(text).map_err(E::custom)
    }
}

/// Short text, such as a status or an order reference.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Text(Arc<str>);

impl Text {
    /// 500 characters of any script fit, and so does the result in a Postgres index.
    pub const MAX_BYTES: usize = 2000;

    pub fn new(text: &str) -> Result<Self, InvalidValue> {
        let text = without_nul(text);
        if text.len() > Self::MAX_BYTES {
            return Err(InvalidValue::Text);
        }
        Ok(Self(text.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_str(FromText(Self::new))
    }
}

/// Postgres refuses NUL in `text` and `jsonb`, and a buyer can type one.
fn without_nul(text: &str) -> Cow<'_, str> {
    if text.contains('\0') { text.replace('\0', "\u{FFFD}").into() } else { text.into() }
}

/// Money in the provider's minor units, or a count.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "i64")]
pub struct Amount(i64);

impl Amount {
    pub const ZERO: Self = Self(0);

    pub fn get(self) -> i64 {
        self.0
    }

    /// `self - other`, or zero if that is less.
    pub(crate) fn less(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0).max(0))
    }
}

impl TryFrom<i64> for Amount {
    type Error = InvalidValue;

    fn try_from(amount: i64) -> Result<Self, InvalidValue> {
        (amount >= 0).then_some(Self(amount)).ok_or(InvalidValue::Amount)
    }
}

impl TryFrom<i128> for Amount {
    type Error = InvalidValue;

    fn try_from(amount: i128) -> Result<Self, InvalidValue> {
        i64::try_from(amount).map_err(|_| InvalidValue::Amount)?.try_into()
    }
}

impl From<u8> for Amount {
    fn from(count: u8) -> Self {
        Self(count.into())
    }
}

impl From<Amount> for i128 {
    fn from(amount: Amount) -> Self {
        amount.0.into()
    }
}

/// A currency code in upper case. Stablecoins have more than ISO 4217's three letters.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Currency(Arc<str>);

impl Currency {
    /// Whether both are known, and are not the same.
    pub(crate) fn differ(one: Option<&Self>, other: Option<&Self>) -> bool {
        one.zip(other).is_some_and(|(one, other)| one != other)
    }

    /// Its decimals by ISO 4217. Some providers differ.
    pub fn iso_exponent(&self) -> u8 {
        match self.as_str() {
            "BIF" | "CLP" | "DJF" | "GNF" | "ISK" | "JPY" | "KMF" | "KRW" | "PYG" | "RWF" | "UGX" | "UYI" | "VND"
            | "VUV" | "XAF" | "XOF" | "XPF" => 0,
            "BHD" | "IQD" | "JOD" | "KWD" | "LYD" | "OMR" | "TND" => 3,
            "CLF" | "UYW" => 4,
            _ => 2,
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Currency {
    type Error = InvalidValue;

    fn try_from(code: String) -> Result<Self, InvalidValue> {
        if !(3..=5).contains(&code.len()) || !code.bytes().all(|byte| byte.is_ascii_alphabetic()) {
            return Err(InvalidValue::Currency);
        }
        Ok(Self(code.to_ascii_uppercase().into()))
    }
}

/// An instant, to the microsecond as Postgres keeps it. Reads RFC 3339 or Unix seconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Time(DateTime<Utc>);

impl Time {
    pub fn get(self) -> DateTime<Utc> {
        self.0
    }

    pub(crate) fn plus(self, span: chrono::TimeDelta) -> Option<Self> {
        self.0.checked_add_signed(span)?.try_into().ok()
    }

    /// A microsecond later, if there is such a time.
    pub(crate) fn next(self) -> Self {
        self.plus(chrono::TimeDelta::microseconds(1)).unwrap_or(self)
    }
}

impl TryFrom<DateTime<Utc>> for Time {
    type Error = InvalidValue;

    fn try_from(time: DateTime<Utc>) -> Result<Self, InvalidValue> {
        // This also turns a leap second, which Postgres cannot keep, into the second after it.
        let time = DateTime::from_timestamp_micros(time.timestamp_micros());
        time.filter(|time| (1970..=9999).contains(&time.year())).map(Self).ok_or(InvalidValue::Time)
    }
}

impl TryFrom<Value> for Time {
    type Error = InvalidValue;

    fn try_from(written: Value) -> Result<Self, InvalidValue> {
        let from_seconds = |seconds| DateTime::from_timestamp(seconds, 0);
        let time = match &written {
            Value::String(text) => text.parse().ok().or_else(|| from_seconds(text.parse().ok()?)),
            other => other.as_i64().and_then(from_seconds),
        };
        time.ok_or(InvalidValue::Time)?.try_into()
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.to_rfc3339_opts(SecondsFormat::AutoSi, true))
    }
}

/// One line of a subscription.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub price_id: Option<Id>,
    pub quantity: Option<Amount>,
    pub unit_amount: Option<Amount>,
    pub interval: Option<Text>,
    pub interval_count: Option<Amount>,
}

/// The merchant's own JSON on an object. It never takes part in ordering, and never enters the feed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Metadata(Arc<Value>);

impl Metadata {
    pub const MAX_DEPTH: usize = 32;

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key)
    }

    pub(crate) fn as_json(&self) -> &Value {
        &self.0
    }

    /// About what it takes in memory.
    pub(crate) fn bulk(&self) -> usize {
        bulk_of(&self.0)
    }

    /// The names of its fields, if it is an object.
    pub(crate) fn names(&self) -> Vec<String> {
        self.0.as_object().into_iter().flat_map(|fields| fields.keys().cloned()).collect()
    }

    pub(crate) fn fill_from(&mut self, other: &Self) {
        if let (Value::Object(fields), Value::Object(more)) = (Arc::make_mut(&mut self.0), &*other.0) {
            for (name, value) in more {
                fields.entry(name).or_insert_with(|| value.clone());
            }
        }
    }
}

impl TryFrom<Value> for Metadata {
    type Error = InvalidValue;

    fn try_from(value: Value) -> Result<Self, InvalidValue> {
        Ok(Self(Arc::new(storable(value, Self::MAX_DEPTH)?)))
    }
}

fn bulk_of(value: &Value) -> usize {
    32 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(bulk_of).sum(),
        // Even a small map takes a whole node.
        Value::Object(fields) => 600 + fields.iter().map(|(key, value)| 32 + key.len() + bulk_of(value)).sum::<usize>(),
        _ => 0,
    }
}

fn storable(value: Value, levels_left: usize) -> Result<Value, InvalidValue> {
    let nested = |value| storable(value, levels_left.checked_sub(1).ok_or(InvalidValue::Metadata)?);
    Ok(match value {
        Value::String(text) => without_nul(&text).into(),
        Value::Array(items) => items.into_iter().map(nested).collect::<Result<_, _>>()?,
        Value::Object(fields) => {
            let fields = fields.into_iter().map(|(key, value)| Ok((without_nul(&key).into_owned(), nested(value)?)));
            fields.collect::<Result<_, _>>()?
        }
        scalar => scalar,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json, to_value};

    use super::*;

    #[test]
    fn a_time_is_read_in_any_spelling_and_written_in_one() {
        let spellings = [
            json!(1_767_622_949),
            json!("1767622949"),
            json!("2026-01-05T14:22:29Z"),
            json!("2026-01-05t14:22:29.000z"),
            json!("2026-01-05 15:22:29+01:00"),
            json!("2026-01-05T14:22:29.0000004Z"),
        ];
        for written in spellings {
            let time: Time = from_value(written.clone()).unwrap();
            assert_eq!(to_value(time).unwrap(), "2026-01-05T14:22:29Z", "{written}");
        }
    }

    #[test]
    fn a_time_in_milliseconds_or_without_a_zone_is_refused() {
        for written in [json!(1_767_622_949_000_i64), json!("2026-01-05T14:22:29"), json!(-1), json!(1.5)] {
            assert_eq!(Time::try_from(written), Err(InvalidValue::Time));
        }
    }

    #[test]
    fn a_leap_second_is_the_second_after_it() {
        assert_eq!(Time::try_from(json!("2016-12-31T23:59:60.5Z")).unwrap().to_string(), "2017-01-01T00:00:00.500Z");
        assert_eq!(Time::try_from(json!("9999-12-31T23:59:60Z")), Err(InvalidValue::Time));
    }

    #[test]
    fn metadata_loses_nul_and_nothing_else() {
        let metadata: Metadata = from_value(json!({"a\0": ["b\0", 1], "path": "C:\\u0000"})).unwrap();
        assert_eq!(to_value(metadata).unwrap(), json!({"a\u{FFFD}": ["b\u{FFFD}", 1], "path": "C:\\u0000"}));
    }

    #[test]
    fn metadata_has_a_depth_limit() {
        let nest = |levels| (0..levels).fold(json!(1), |inner, _| json!([inner]));
        assert!(Metadata::try_from(nest(Metadata::MAX_DEPTH)).is_ok());
        assert_eq!(Metadata::try_from(nest(Metadata::MAX_DEPTH + 1)), Err(InvalidValue::Metadata));
    }
}
