//! Whole numbers as people and their JSON libraries write them: `1000`, `1000.0`, `1e3` or `"1000"`.

use rust_decimal::Decimal;
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::value::RawValue;

use crate::{Amount, Id, InvalidValue, Item, Text};

pub(super) struct Whole(pub Amount);

impl<'de> Deserialize<'de> for Whole {
    /// From the text, since a float would round a small fraction away.
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(input)?;
        Amount::from_decimal(json.get().trim_matches('"')).map(Self).map_err(D::Error::custom)
    }
}

pub(crate) fn count<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Amount>, D::Error> {
    Ok(Option::deserialize(input)?.map(|Whole(amount)| amount))
}

pub(crate) fn signed<'de, D: Deserializer<'de>>(input: D) -> Result<Option<i64>, D::Error> {
    let Some(json) = Option::<Box<RawValue>>::deserialize(input)? else { return Ok(None) };
    let number = number_in(json.get().trim_matches('"'));
    number.map(Some).ok_or_else(|| D::Error::custom("an amount must be a whole number between -2^63 and 2^63"))
}

impl Amount {
    /// Reads `1000`, `1000.0` or `1e3`. A fraction is refused.
    pub fn from_decimal(text: &str) -> Result<Self, InvalidValue> {
        number_in(text).ok_or(InvalidValue::Amount)?.try_into()
    }
}

fn number_in(text: &str) -> Option<i64> {
    if let Ok(number) = text.parse() {
        return Some(number);
    }
    let number = if text.contains(['e', 'E']) { Decimal::from_scientific(text) } else { Decimal::from_str_exact(text) };
    number.ok().filter(Decimal::is_integer)?.try_into().ok()
}

#[derive(Deserialize)]
pub(super) struct WrittenItem {
    price_id: Option<Id>,
    quantity: Option<Whole>,
    unit_amount: Option<Whole>,
    interval: Option<Text>,
    interval_count: Option<Whole>,
}

impl From<WrittenItem> for Item {
    fn from(item: WrittenItem) -> Self {
        let amount = |number: Option<Whole>| number.map(|Whole(amount)| amount);
        Self {
            price_id: item.price_id,
            quantity: amount(item.quantity),
            unit_amount: amount(item.unit_amount),
            interval: item.interval,
            interval_count: amount(item.interval_count),
        }
    }
}
