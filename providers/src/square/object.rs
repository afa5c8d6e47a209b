//! An event's object, and the amounts in it.

use hookfold_machines::{Amount, Currency, Id, Text};
use serde::Deserialize;

use crate::{DecodeError, json, stamp::Stamp};

pub(super) struct Object<'a> {
    pub place: String,
    pub json: &'a str,
    pub id: Id,
    pub status: Text,
    pub stamp: Stamp,
}

impl<'a> Object<'a> {
    pub fn parse<T: Deserialize<'a>>(&self) -> Result<T, DecodeError> {
        json::parse(self.json, &self.place)
    }
}

#[derive(Default, Deserialize)]
pub(super) struct Money {
    pub amount: Option<Amount>,
    pub currency: Option<Currency>,
}
