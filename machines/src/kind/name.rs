//! A kind as text: in tables, subjects, routes and stored facts.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use strum::{ParseError, VariantArray};

use super::{Kind, declared};

impl Kind {
    pub fn name(self) -> &'static str {
        self.description().name
    }

    pub fn table(self) -> &'static str {
        self.description().table
    }

    pub fn states(self) -> Vec<&'static str> {
        self.description().lifecycle.states.iter().map(|state| state.name).collect()
    }

    /// The columns of money that an event can state.
    pub fn amount_columns(self) -> Vec<&'static str> {
        self.description().own_columns().iter().filter(|column| column.is_amount()).map(|column| column.name).collect()
    }

    /// Each step from one state to another that its lifecycle allows.
    pub fn steps(self) -> Vec<(&'static str, &'static str)> {
        self.description().lifecycle.steps()
    }

    /// Unlike `parse`, it finds no declared kind.
    pub fn built_in(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name)
    }
}

impl VariantArray for Kind {
    const VARIANTS: &[Self] = Self::ALL;
}

impl FromStr for Kind {
    type Err = ParseError;

    fn from_str(name: &str) -> Result<Self, ParseError> {
        Self::built_in(name).or_else(|| declared::find(name)).ok_or(ParseError::VariantNotFound)
    }
}

impl TryFrom<&str> for Kind {
    type Error = ParseError;

    fn try_from(name: &str) -> Result<Self, ParseError> {
        name.parse()
    }
}

impl From<Kind> for &'static str {
    fn from(kind: Kind) -> Self {
        kind.name()
    }
}

impl From<&Kind> for &'static str {
    fn from(kind: &Kind) -> Self {
        kind.name()
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Kind {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let name = String::deserialize(input)?;
        name.parse().map_err(|_| D::Error::unknown_variant(&name, Self::NAMES))
    }
}
