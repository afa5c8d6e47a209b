//! A JSON object, cut into its fields in the one pass over the body. Reading it then costs only the fields that are read.
//!
//! serde_json's `RawValue` passes over a value twice. So the pass only notes the names, which it borrows from the text,
//! and a value is what lies between two of them.
//!
//! The parser is serde_json. sonic-rs is faster only if it is compiled for one processor, and simd-json refuses some
//! bodies that serde_json takes.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{
        DeserializeOwned, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor, value::BorrowedStrDeserializer,
    },
    forward_to_deserialize_any,
};
use serde_json::{Value, value::RawValue};

use crate::{DecodeError, json};

/// An object of Stripe's has up to 80.
const USUAL_FIELDS: usize = 48;

/// Each name with its value's JSON.
#[derive(Clone, Default)]
pub(crate) struct Fields<'a>(Vec<(Cow<'a, str>, &'a str)>);

/// The names of an object's fields. Any other JSON value has none.
///
/// A name with an escape is a copy, which says nothing of its place. So that one comes with its value.
#[derive(Default)]
pub(crate) struct Names<'a>(Vec<(Cow<'a, str>, Option<&'a RawValue>)>);

/// Borrowed, unless it has an escape.
#[derive(Deserialize)]
pub(crate) struct Name<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl<'a> Names<'a> {
    /// `json` is the whole text that they were read from.
    pub fn within(self, json: &'a str) -> Fields<'a> {
        let start_of = |name: &str| name.as_ptr().addr().checked_sub(json.as_ptr().addr());
        let value_between = |name: &str, next: Option<&str>| {
            let from = start_of(name)? + name.len() + 1;
            let to = next.map_or(Some(json.len()), |next| start_of(next)?.checked_sub(1))?;
            let text = json.get(from..to)?.trim_ascii().strip_prefix(':')?.trim_ascii_start();
            if next.is_some() { text.strip_suffix(',').map(str::trim_ascii_end) } else { first_value_in(text) }
        };
        let mut fields = Vec::with_capacity(self.0.len());
        let mut names = self.0.into_iter().peekable();
        while let Some((name, value)) = names.next() {
            let next = names.peek().filter(|(_, value)| value.is_none()).map(|(next, _)| &**next);
            let value = value.map(RawValue::get).or_else(|| value_between(&name, next));
            fields.push((name, value.unwrap_or_default()));
        }
        Fields(fields)
    }
}

fn first_value_in(text: &str) -> Option<&str> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    text.get(..values.byte_offset())
}

impl<'a> Fields<'a> {
    /// `None` unless it is an object.
    pub fn of(json: &'a str) -> Option<Self> {
        let names = json.trim_ascii_start().starts_with('{').then(|| serde_json::from_str::<Names>(json))?;
        Some(names.ok()?.within(json))
    }

    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.0.iter().rfind(|(known, _)| known == name).map(|(_, value)| *value)
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(known, _)| known != name);
    }

    pub fn set(&mut self, name: Cow<'a, str>, value: &'a str) {
        self.remove(&name);
        self.0.push((name, value));
    }

    pub fn iter(&self) -> impl Iterator<Item = (Cow<'a, str>, &'a str)> {
        self.0.iter().cloned()
    }

    /// As [`json::parse`].
    pub fn parse<T: DeserializeOwned>(&self, place: &str) -> Result<T, DecodeError> {
        // Only the text can tell the path to a fault.
        T::deserialize(self).or_else(|_| json::parse(&self.to_json(), place))
    }

    pub fn to_json(&self) -> String {
        let fields = self.iter().map(|(name, value)| format!("{}:{value}", Value::from(name)));
        format!("{{{}}}", Vec::from_iter(fields).join(","))
    }
}

impl<'de> Deserializer<'de> for &'de Fields<'_> {
    type Error = serde_json::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> serde_json::Result<V::Value> {
        visitor.visit_map(Entries { fields: self.0.iter().map(|(name, value)| (&**name, *value)), value: "" })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        wanted: &'static [&str],
        visitor: V,
    ) -> serde_json::Result<V::Value> {
        let fields = self.0.iter().map(|(name, value)| (&**name, *value));
        visitor.visit_map(Entries { fields: fields.filter(|(name, _)| wanted.contains(name)), value: "" })
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

struct Entries<'a, I> {
    fields: I,
    /// That of the name which was given last.
    value: &'a str,
}

impl<'de, I: Iterator<Item = (&'de str, &'de str)>> MapAccess<'de> for Entries<'de, I> {
    type Error = serde_json::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> serde_json::Result<Option<K::Value>> {
        let Some((name, value)) = self.fields.next() else { return Ok(None) };
        self.value = value;
        seed.deserialize(BorrowedStrDeserializer::new(name)).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> serde_json::Result<V::Value> {
        seed.deserialize(&mut serde_json::Deserializer::from_str(self.value))
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Names<'a> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(NamesVisitor)
    }
}

struct NamesVisitor;

macro_rules! has_no_fields {
    ($($visit:ident($($value:ty)?))+) => {
        $(fn $visit<E>(self $(, _: $value)?) -> Result<Self::Value, E> {
            Ok(Names::default())
        })+
    };
}

impl<'de> Visitor<'de> for NamesVisitor {
    type Value = Names<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut names = Vec::with_capacity(USUAL_FIELDS);
        while let Some(Name(name)) = map.next_key()? {
            let value = match name {
                Cow::Borrowed(_) => map.next_value().map(|IgnoredAny| None)?,
                Cow::Owned(_) => Some(map.next_value()?),
            };
            names.push((name, value));
        }
        Ok(Names(names))
    }

    fn visit_seq<S: SeqAccess<'de>>(self, items: S) -> Result<Self::Value, S::Error> {
        IgnoredAny.visit_seq(items).map(|_| Names::default())
    }

    has_no_fields! { visit_unit() visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64) visit_str(&str) }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

    use super::*;

    const BLANKS: [&str; 4] = ["", " ", "\r\n", "\t \n"];
    const NAMES: [&str; 7] = ["", "a", "é", ",", ":", r#"q\""#, r"\u0061"];
    const VALUES: [&str; 12] = [
        "null",
        "true",
        "-1.5e3",
        "1e999",
        "0",
        r#""""#,
        r#"", \"a\": ""#,
        r#""\ud800""#,
        "[]",
        "[1 , [{}]]",
        "{ }",
        r#"{"a": {"b": ","} }"#,
    ];

    fn object(dice: &mut StdRng) -> String {
        let count = dice.random_range(0..5);
        let mut pick = |from: &[&'static str]| *from.choose(dice).unwrap();
        let mut field = |_| {
            let [a, b, c, d] = [(); 4].map(|()| pick(&BLANKS));
            format!("{a}\"{}\"{b}:{c}{}{d}", pick(&NAMES), pick(&VALUES))
        };
        format!(" {{{}}} ", Vec::from_iter((0..count).map(&mut field)).join(","))
    }

    #[test]
    fn it_cuts_and_refuses_as_serde_json_does() {
        let mut dice = StdRng::seed_from_u64(27);
        let mut refused = 0;
        for _ in 0..5000 {
            let mut json = object(&mut dice);
            let place = dice.random_range(0..3 * json.len());
            if place < json.len() && json.is_char_boundary(place) {
                json.remove(place);
            }
            let expected = serde_json::from_str::<BTreeMap<String, &RawValue>>(&json).ok();
            let expected =
                expected.map(|it| BTreeMap::from_iter(it.into_iter().map(|(name, value)| (name, value.get()))));
            let cut =
                Fields::of(&json).map(|it| BTreeMap::from_iter(it.iter().map(|(name, value)| (name.into(), value))));
            assert_eq!(cut, expected, "{json}");
            refused += usize::from(cut.is_none());
        }
        assert!((500..2000).contains(&refused), "{refused} were refused");
    }
}
