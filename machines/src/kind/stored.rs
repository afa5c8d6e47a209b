//! An image as JSON, with its columns by name, so that a kind can gain columns and still read its old facts:
//!
//! ```json
//! {"claim": "pending", "status": "requires_action", "values": {"refund": {"amount": 500}}}
//! ```

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{DeserializeOwned, DeserializeSeed, Error, IgnoredAny, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{
    ColumnType, ColumnValue, Image, Kind, Values,
    values::ValueType,
    whole::{self, Whole, WrittenItem},
};
use crate::{Currency, Id, Item, Metadata, Text, Time, evidence::Evidence};

#[derive(Serialize, Deserialize)]
struct StoredImage<'a> {
    claim: Option<Cow<'a, str>>,
    status: Option<Text>,
    values: UnderKind<'a>,
    #[serde(default, skip_serializing_if = "Evidence::is_empty")]
    evidence: Evidence,
}

impl Serialize for Image {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let stored = StoredImage {
            claim: self.claim.map(|claim| claim.name.into()),
            status: self.provider_status.clone(),
            values: UnderKind(Cow::Borrowed(&self.values)),
            evidence: self.evidence,
        };
        stored.serialize(output)
    }
}

impl<'de> Deserialize<'de> for Image {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let StoredImage { claim, status, values, evidence } = StoredImage::deserialize(input)?;
        let image = Self::from_parts(claim.as_deref(), status.as_ref(), values.0.into_owned(), evidence);
        image.ok_or_else(|| D::Error::custom("its lifecycle has no such input"))
    }
}

impl Image {
    /// `None` if its lifecycle has no such input. A declared kind may have lost it since, and then the status is unknown.
    pub(crate) fn from_parts(
        claim: Option<&str>,
        status: Option<&Text>,
        values: Values,
        evidence: Evidence,
    ) -> Option<Self> {
        let image = Self { evidence, ..Self::claiming(claim, status, values) };
        (claim.is_none() || image.claim.is_some() || image.kind().is_declared()).then_some(image)
    }
}

/// The kind comes first, since it says how to read the values.
struct UnderKind<'a>(Cow<'a, Values>);

impl Serialize for UnderKind<'_> {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_map([(self.0.kind(), WithoutNulls(&self.0))])
    }
}

struct WithoutNulls<'a>(&'a Values);

impl Serialize for WithoutNulls<'_> {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_map(self.0.iter().filter_map(|(column, value)| Some((column.name, value?))))
    }
}

/// For `#[serde(with)]`, on values that stand in no image.
pub(crate) mod under_kind {
    use super::*;

    pub fn serialize<S: Serializer>(values: &Values, output: S) -> Result<S::Ok, S::Error> {
        UnderKind(Cow::Borrowed(values)).serialize(output)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Values, D::Error> {
        Ok(UnderKind::deserialize(input)?.0.into_owned())
    }
}

impl<'de> Deserialize<'de> for UnderKind<'_> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(KindThenValues).map(|values| Self(Cow::Owned(values)))
    }
}

struct KindThenValues;

impl<'de> Visitor<'de> for KindThenValues {
    type Value = Values;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a kind and its values")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Values, M::Error> {
        let kind = map.next_key()?.ok_or_else(|| M::Error::missing_field("kind"))?;
        map.next_value_seed(ValuesOf(kind))
    }
}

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
            *cell = if kind.is_declared() {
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
