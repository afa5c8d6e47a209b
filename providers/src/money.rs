//! Amounts that are not written as JSON integers.

use hookfold_machines::{Amount, Currency, InvalidValue};
use rust_decimal::Decimal;
use serde::Deserialize;
use serde_json::Value;

/// A whole number, with or without quotes.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Quoted(pub Amount);

impl TryFrom<Value> for Quoted {
    type Error = InvalidValue;

    fn try_from(value: Value) -> Result<Self, InvalidValue> {
        QuotedSigned::try_from(value)?.0.try_into().map(Self)
    }
}

/// The same, where it may be negative.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct QuotedSigned(pub i64);

impl TryFrom<Value> for QuotedSigned {
    type Error = InvalidValue;

    fn try_from(value: Value) -> Result<Self, InvalidValue> {
        value.as_i64().or_else(|| value.as_str()?.parse().ok()).map(Self).ok_or(InvalidValue::Amount)
    }
}

/// `"12.30"` as 1230 cents. What would need rounding is refused.
pub(crate) fn from_major_units(decimal: &str, currency: &Currency) -> Result<i64, InvalidValue> {
    to_minor_units(Decimal::from_str_exact(decimal).map_err(|_| InvalidValue::Amount)?, currency)
}

pub(crate) fn to_minor_units(major: Decimal, currency: &Currency) -> Result<i64, InvalidValue> {
    let minor = major.checked_mul(Decimal::from(10_i64.pow(currency.iso_exponent().into())));
    minor.filter(Decimal::is_integer).and_then(|minor| minor.try_into().ok()).ok_or(InvalidValue::Amount)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn major_units_are_scaled_exactly_or_refused() {
        let cases = [
            ("0.29", "USD", Some(29)),
            (".5", "USD", Some(50)),
            ("19.990", "EUR", Some(1999)),
            ("500", "JPY", Some(500)),
            ("500", "HUF", Some(50_000)),
            ("1.234", "KWD", Some(1234)),
            ("92233720368547758.07", "USD", Some(i64::MAX)),
            ("92233720368547758.08", "USD", None),
            ("1.005", "USD", None),
            ("1,50", "EUR", None),
            ("-1", "USD", Some(-100)),
            ("", "USD", None),
        ];
        for (decimal, currency, expected) in cases {
            let minor = from_major_units(decimal, &currency.to_owned().try_into().unwrap());
            assert_eq!(minor.ok(), expected, "{decimal} {currency}");
        }
    }
}
