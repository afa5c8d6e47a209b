//! A JSON object, cut into its fields in the one pass over the body. Reading it then costs only the fields that are read.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{DeserializeOwned, IgnoredAny, MapAccess, SeqAccess, Visitor, value::MapDeserializer},
    forward_to_deserialize_any,
};
use serde_json::value::RawValue;

use crate::{DecodeError, json};

/// Any other JSON value reads as an object with no fields.
#[derive(Clone, Default)]
pub(crate) struct Fields<'a>(Vec<(Cow<'a, str>, &'a RawValue)>);

/// Borrowed, unless it has an escape.
#[derive(Deserialize)]
pub(crate) struct Name<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl<'a> Fields<'a> {
    pub fn get(&self, name: &str) -> Option<&'a RawValue> {
        self.0.iter().rfind(|(known, _)| known == name).map(|(_, value)| *value)
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(known, _)| known != name);
    }

    pub fn set(&mut self, name: Cow<'a, str>, value: &'a RawValue) {
        self.remove(&name);
        self.0.push((name, value));
    }

    pub fn iter(&self) -> impl Iterator<Item = (Cow<'a, str>, &'a RawValue)> {
        self.0.iter().cloned()
    }

    /// As [`json::parse`].
    pub fn parse<T: DeserializeOwned>(&self, place: &str) -> Result<T, DecodeError> {
        // Only the text can tell the path to a fault.
        T::deserialize(self).or_else(|_| json::parse(&serde_json::to_string(self).unwrap_or_default(), place))
    }
}

impl Serialize for Fields<'_> {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_map(self.iter())
    }
}

impl<'de> Deserializer<'de> for &'de Fields<'_> {
    type Error = serde_json::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> serde_json::Result<V::Value> {
        visitor.visit_map(MapDeserializer::new(self.0.iter().map(|(name, value)| (&**name, *value))))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        wanted: &'static [&str],
        visitor: V,
    ) -> serde_json::Result<V::Value> {
        let fields = self.0.iter().map(|(name, value)| (&**name, *value));
        visitor.visit_map(MapDeserializer::new(fields.filter(|(name, _)| wanted.contains(name))))
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Fields<'a> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Cutter)
    }
}

struct Cutter;

macro_rules! has_no_fields {
    ($($visit:ident($($value:ty)?))+) => {
        $(fn $visit<E>(self $(, _: $value)?) -> Result<Self::Value, E> {
            Ok(Fields::default())
        })+
    };
}

impl<'de> Visitor<'de> for Cutter {
    type Value = Fields<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut fields = Vec::new();
        while let Some((Name(name), value)) = map.next_entry()? {
            fields.push((name, value));
        }
        Ok(Fields(fields))
    }

    fn visit_seq<S: SeqAccess<'de>>(self, items: S) -> Result<Self::Value, S::Error> {
        IgnoredAny.visit_seq(items).map(|_| Fields::default())
    }

    has_no_fields! { visit_unit() visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64) visit_str(&str) }
}
