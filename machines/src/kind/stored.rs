//! A kind's values as JSON, by name, so that a kind can gain columns and still read its old facts.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{DeserializeOwned, DeserializeSeed, Error, IgnoredAny, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{
    ColumnType, ColumnValue, Kind, Values,
    values::ValueType,
    whole::{self, Whole, WrittenItem},
};
use crate::{Currency, Id, Item, Metadata, Text, Time};

/// Reads a JSON object as the values of one kind. Names that are not among its stated columns are passed over.
#[derive(Debug, Clone, Copy)]
pub struct ValuesOf(Kind);

impl ValuesOf {
    pub fn new(kind: Kind) -> Self {
        Self(kind)
    }
}

/// As [`ValuesOf`], but it starts from these values.
pub(crate) struct ValuesOver(pub Values);

impl<'de> DeserializeSeed<'de> for ValuesOf {
    type Value = Values;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Values, D::Error> {
        ValuesOver(Values::empty(self.0)).deserialize(input)
    }
}

impl<'de> DeserializeSeed<'de> for ValuesOver {
    type Value = Values;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Values, D::Error> {
        input.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for ValuesOver {
    type Value = Values;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Values, M::Error> {
        let Self(mut values) = self;
        let kind = values.kind();
        let mut seen = Vec::new();
        while let Some(name) = map.next_key::<String>()? {
            let Some((column, cell)) = values.iter_mut().find(|(column, _)| column.name == name && column.is_stated())
            else {
                map.next_value::<IgnoredAny>()?;
                continue;
            };
            if seen.contains(&column.name) {
                return Err(M::Error::duplicate_field(column.name));
            }
            seen.push(column.name);
            *cell = if kind.is_projection() {
                // The field may have been dropped since, and added again with another type.
                let json: Box<RawValue> = map.next_value()?;
                CellOf(column.column_type).deserialize(&*json).unwrap_or_default()
            } else {
                map.next_value_seed(CellOf(column.column_type))?
            };
        }
        Ok(values)
    }
}

struct CellOf(ColumnType);

impl<'de> DeserializeSeed<'de> for CellOf {
    type Value = Option<ColumnValue>;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Self::Value, D::Error> {
        match self.0 {
            ColumnType::Id => cell::<Id, D>(input),
            ColumnType::Ids => cell::<Vec<Id>, D>(input),
            ColumnType::Text => cell::<Text, D>(input),
            ColumnType::Currency => cell::<Currency, D>(input),
            ColumnType::Money | ColumnType::Count | ColumnType::Exponent => {
                Ok(Option::deserialize(input)?.map(|Whole(amount)| amount.wrap()))
            }
            ColumnType::SignedMoney => Ok(whole::signed(input)?.map(i64::wrap)),
            ColumnType::Boolean => cell::<bool, D>(input),
            ColumnType::Time => cell::<Time, D>(input),
            ColumnType::Items => {
                let items = Option::<Vec<WrittenItem>>::deserialize(input)?;
                Ok(items.map(|items| Vec::from_iter(items.into_iter().map(Item::from)).wrap()))
            }
            ColumnType::Json | ColumnType::LongText | ColumnType::Integer | ColumnType::Number => {
                cell::<Metadata, D>(input)
            }
        }
    }
}

fn cell<'de, T: ValueType + DeserializeOwned, D: Deserializer<'de>>(input: D) -> Result<Option<ColumnValue>, D::Error> {
    Ok(Option::<T>::deserialize(input)?.map(T::wrap))
}

/// The values that differ from those of `base`, or from none.
pub(crate) struct Differing<'a> {
    values: &'a Values,
    base: Option<&'a Values>,
}

impl Values {
    pub(crate) fn differing_from<'a>(&'a self, base: Option<&'a Self>) -> Differing<'a> {
        Differing { values: self, base }
    }
}

impl Serialize for Differing<'_> {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let mut base = self.base.into_iter().flat_map(Values::iter).map(|(_, value)| value);
        let differing = self.values.iter().filter(|(_, value)| *value != base.next().flatten());
        output.collect_map(differing.map(|(column, value)| (column.name, value)))
    }
}
