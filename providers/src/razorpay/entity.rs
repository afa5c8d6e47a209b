//! One of the entities in an event.

use hookfold_machines::{Id, Text, Time};
use serde::Deserialize;

use crate::{DecodeError, json, stamp::Stamp};

/// One of the entities in an event.
pub(super) struct Entity<'a> {
    pub place: String,
    pub json: &'a str,
    pub id: Id,
    pub status: Text,
    pub order_id: Option<Text>,
    /// The merchant's own, and not Razorpay's id for the order.
    pub own_reference: Option<Text>,
    /// The latest time that it holds.
    pub changed_at: Option<Time>,
    pub stamp: Stamp,
}

impl<'a> Entity<'a> {
    pub fn parse<T: Deserialize<'a>>(&self) -> Result<T, DecodeError> {
        json::parse(self.json, &self.place)
    }
}
