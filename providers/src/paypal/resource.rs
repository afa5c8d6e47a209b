//! An event's resource, and the fields that all resources have.

use hookfold_machines::{Common, Coverage, Occasion, Text, Time};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;

use crate::{DecodeError, json, stamp::Stamp};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Head {
    pub status: Option<Text>,
    pub state: Option<Text>,
    pub create_time: Option<Time>,
    pub update_time: Option<Time>,
    #[serde(deserialize_with = "json::unless_blank")]
    pub custom_id: Option<Text>,
    #[serde(deserialize_with = "unless_object")]
    pub custom: Option<Text>,
    #[serde(deserialize_with = "json::unless_blank")]
    pub invoice_id: Option<Text>,
    #[serde(deserialize_with = "json::unless_blank")]
    pub invoice_number: Option<Text>,
}

/// On an old invoice, `custom` is an amount.
pub(super) fn unless_object<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Text>, D::Error> {
    match Value::deserialize(input)? {
        Value::Object(_) => Ok(None),
        Value::Number(number) => Text::new(&number.to_string()).map(Some).map_err(D::Error::custom),
        other => json::unless_blank(other).map_err(D::Error::custom),
    }
}

pub(super) struct Resource<'a> {
    pub event_type: &'a str,
    /// Where it is in the body.
    pub place: &'static str,
    pub json: &'a str,
    pub status: Option<Text>,
    pub updated_at: Option<Time>,
    pub stamp: Stamp,
}

impl<'a> Resource<'a> {
    pub fn parse<T: Deserialize<'a>>(&self) -> Result<T, DecodeError> {
        json::parse(self.json, self.place)
    }

    /// A payment inside an order, at its own time.
    pub fn inner<'b>(&self, json: &'b str, place: &'static str) -> Result<Resource<'b>, DecodeError> {
        let head: Head = json::parse(json, place)?;
        let at = head.update_time.or(head.create_time).unwrap_or(self.stamp.at);
        let mut inner = Resource { place, ..head.into_resource("", json, at, Occasion::Implied) };
        inner.stamp.coverage = Coverage::Part { cleared: Vec::new() };
        Ok(inner)
    }

    /// In capitals, as the second generation writes it.
    pub fn status_name(&self) -> String {
        self.status.as_ref().map(|status| status.as_str().to_ascii_uppercase()).unwrap_or_default()
    }
}

impl Head {
    pub fn into_resource<'a>(self, event_type: &'a str, json: &'a str, at: Time, occasion: Occasion) -> Resource<'a> {
        let reference = self.custom_id.or(self.custom).or(self.invoice_id).or(self.invoice_number);
        let common = Common { reference, created_at: self.create_time, ..Common::default() };
        let stamp = Stamp::whole(at, occasion, common);
        Resource {
            event_type,
            place: "resource",
            json,
            status: self.status.or(self.state),
            updated_at: self.update_time,
            stamp,
        }
    }
}
